"""The logic and the panel of the MRUSBrainShift module."""

import sys
from pathlib import Path

# In a source checkout the shared packages lie in src/. Once built, they lie beside this package.
SOURCE_FOLDER = Path(__file__).resolve().parents[2] / "src"
if (SOURCE_FOLDER / "neuralreg_slicer").is_dir() and str(SOURCE_FOLDER) not in sys.path:
    sys.path.insert(0, str(SOURCE_FOLDER))
