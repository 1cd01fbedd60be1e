"""RT Dose, in one file or in a file for each plane."""

import os
from pathlib import Path

import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.io.dicom.folder import choose, images_at, volumes_among
from neuralreg.io.dicom.stacking import read_slices


def read_dose(path: str | os.PathLike[str], series: str | None = None) -> sitk.Image:
    """Read a dose as float32 in Gy. A relative dose keeps its values, and says so in its notes.

    Args:
        path: An RT Dose file, or a folder, whose scans are passed over.
        series: Picks one of a folder's doses, as for `load_image`.
    """
    slices, unreadable = images_at(Path(path))
    doses = volumes_among([each for each in slices if each.is_dose])
    if not doses:
        raise InputError("it holds no RT Dose; give the dose that the planning system exported")
    return read_slices(choose(doses, series, "--series, or give its file").slices, unreadable)
