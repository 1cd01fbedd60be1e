"""Print the CPU time of each thing that a reviewer does, on a result folder in a real MRML scene.

    python Testing/benchmarks/slicer_review.py RESULT FIXED MOVING [--profile WORD]

The result needs landmarks. For brain shift the ultrasound is FIXED. Three slice views are resliced after every action,
but not drawn: drawing is the graphics card's work. The panel is the stand-ins'.
"""

import argparse
import cProfile
import pstats
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from standins import application
from standins.views import SliceView

DRAG_STEPS = 20


class Bench:
    def __init__(self, profiled):
        self.profiled = profiled
        self.views = [SliceView(name) for name in ("Red", "Green", "Yellow")]
        self.views[1].node.SetOrientationToCoronal()
        self.views[2].node.SetOrientationToSagittal()

    def settle(self):
        slicer.app.processEvents()
        for view in self.views:
            if port := view.logic.GetImageDataConnection():
                port.GetProducer().Update()

    @contextmanager
    def timing(self, action, repeats=1):
        profile = cProfile.Profile(time.process_time)
        if is_profiled := self.profiled and self.profiled in action:
            profile.enable()
        start = time.process_time()
        yield
        self.settle()
        profile.disable()
        print(f"{action:44}{1000 * (time.process_time() - start) / repeats:8.0f} ms", flush=True)
        if is_profiled:
            pstats.Stats(profile).sort_stats("cumulative").print_stats(30)


def time_run_ends(bench, result, folder):
    """What Slicer itself does before the worker starts and after it ends."""
    from neuralreg_slicer.running.inputs import PairInputs
    from neuralreg_slicer.running.pair import OUTPUT_FOLDER, PairRun

    run = PairRun(
        PairInputs({side: result.get(side) for side in ("fixed", "moving")}, result.engine),
        module_name=result.module_name,
    )
    with tempfile.TemporaryDirectory() as name:
        for volume in map(result.get, ("fixed", "moving")):
            volume.GetImageData().Modified()  # as if newly loaded
        with bench.timing("start a run"):
            run.prepare(Path(name))
        (output := Path(name, OUTPUT_FOLDER)).mkdir()
        for path in Path(folder).iterdir():
            if path.suffix == ".nrrd":  # the worker does not compress
                sitk.WriteImage(sitk.ReadImage(path), output / path.name)
            else:
                (output / path.name).write_bytes(path.read_bytes())
        with bench.timing("collect a run"):
            run.collect(Path(name), None)


def time_views(bench, result):
    from neuralreg_slicer.review import screen, views

    offered = [view for view in views.View if views.is_offered(result, view)]
    for visit in ("first", "again"):
        for view in offered:
            for before in (False, True) if view in views.COMPARISONS else (False,):
                with bench.timing(f"{view}{', before' if before else ''} ({visit})"):
                    screen.show(result, view, before)


def time_drag(bench, result, box, action):
    from standins.pythonqt import unwrap

    unwrap(box.landmark_box.table).cellClicked.emit(0, 0)
    view, markups = bench.views[0], result.get("fixed_landmarks")
    start = np.array(view.node.GetSliceToRAS().MultiplyPoint((0, 0, 0, 1))[:3])
    points = slicer.util.arrayFromMarkupsControlPoints(markups)
    view.render()
    view.mouse(start, "LeftButtonPress")
    with bench.timing(action, DRAG_STEPS):
        for step in range(DRAG_STEPS):
            view.mouse(start + np.array([step % 5 + 1, 0, 0]))
            bench.settle()
    view.mouse(start, "LeftButtonRelease")
    if np.array_equal(points, slicer.util.arrayFromMarkupsControlPoints(markups)):
        sys.exit("No landmark was dragged.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("result", "fixed", "moving"):
        parser.add_argument(name, metavar=name.upper())
    parser.add_argument("--profile", metavar="WORD", help="also profile the actions that have this in their name")
    options = parser.parse_args()
    application.start()
    bench, widget = Bench(options.profile), application.open_panel("INRRegistration")
    logic, box = widget.logic, widget.panel.result_box
    fixed, moving = (slicer.util.loadVolume(path, {}) for path in (options.fixed, options.moving))

    with bench.timing("open the folder"):
        result = logic.open_result(options.result, fixed=fixed, moving=moving)
    time_views(bench, result)
    box.decision_box.reviewer_edit.text = "Benchmark"
    with bench.timing("accept"):
        box.decision_box.accept_button.click()
    with bench.timing("check whether the decision is stale"):
        logic.review(result)
    box.view_box.after_button.click()
    time_drag(bench, result, box, f"drag one of {box.landmark_box.table.rowCount} pairs, a step")
    with bench.timing("follow"):
        logic.follow(result, [moving, result.get("moving_landmarks")])
    with bench.timing("undo following"):
        logic.undo_follow(result)
    with tempfile.TemporaryDirectory() as folder, bench.timing("export the report"):
        logic.export_report(result, Path(folder, "report.html"))
    with bench.timing("leave the review"):
        box.view_box.leave_button.click()
    time_run_ends(bench, result, options.result)
    application.close_panel(widget)


if __name__ == "__main__":
    main()
