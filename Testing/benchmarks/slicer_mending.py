"""The time from Refine to the drawn result: Slicer --python-script slicer_mending.py RESULT FIXED MOVING POINTS POINTS

The two point files, fixed and then moving, hold the guides. Both modules must be on Slicer's module path.
"""

import sys
import time

import slicer

from neuralreg.io.landmarks import load_landmarks
from neuralreg.results.folder import read_record
from neuralreg_slicer.conversion.markups import add_markups


def run(folder, fixed, moving, *points):
    module = "MRUSBrainShift" if read_record(folder)["engine"] == "brainshift" else "INRRegistration"
    slicer.util.selectModule(module)
    widget = slicer.util.getModuleWidget(module)
    result = widget.logic.open_result(
        folder, fixed=slicer.util.loadVolume(fixed), moving=slicer.util.loadVolume(moving)
    )
    for side, path in zip(("fixed", "moving"), points, strict=True):
        result.set(f"{side}_guides", add_markups(load_landmarks(path, side), side, side))
    box = widget.panel.result_box.guide_box
    for _ in range(4):
        slicer.app.processEvents()
        start, start_cpu = time.perf_counter(), time.process_time()
        box.refine_button.click()
        slicer.app.processEvents()
        slicer.util.forceRenderAllViews()
        assert len(widget.logic.results()) == 2, box.status_label.text
        print(
            f"Refine: {time.perf_counter() - start:.2f} s, {time.process_time() - start_cpu:.2f} s of CPU", flush=True
        )
        box.undo_button.click()


if __name__ == "__main__":
    try:
        run(*sys.argv[1:])
    finally:
        slicer.app.exit()
