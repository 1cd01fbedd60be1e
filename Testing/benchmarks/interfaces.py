"""Time one feature through the command line, Python and the Slicer logic, on the same files.

Python's time includes saving, and from the second repeat no import. The logic's runs from the call, with the volumes in
the scene, until every output node exists; it writes no report.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import neuralreg
from standins import application


def by_command(feature, files, settings, output):
    options = [word for name, value in settings.items() for word in (f"--{name}", value)]
    command = [sys.executable, "-m", "neuralreg", feature, *files, "-o", output, *options]
    return lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def in_python(feature, files, settings, output):
    return {
        "register": lambda: neuralreg.register(*files, settings=neuralreg.Settings(**settings)).save(output),
        "brainshift": lambda: neuralreg.correct_brain_shift(*files).save(output),
        "series": lambda: neuralreg.register_series(files, output, settings=neuralreg.Settings(**settings)),
    }[feature]


def in_slicer(feature, files, settings, output):
    from INRRegistration import INRRegistrationLogic
    from MRUSBrainShift import MRUSBrainShiftLogic

    slicer.mrmlScene.Clear()
    volumes = [slicer.util.loadVolume(path, {}) for path in files]
    if feature != "series":
        logic = MRUSBrainShiftLogic() if feature == "brainshift" else INRRegistrationLogic()
        return lambda: logic.register(*volumes, **settings)
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode")
    for number, volume in enumerate(volumes):
        sequence.SetDataNodeAtValue(volume, str(number))
        slicer.mrmlScene.RemoveNode(volume)
    return lambda: INRRegistrationLogic().register_series(sequence, **settings)


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("feature", choices=["register", "brainshift", "series"])
    parser.add_argument("files", nargs="+", help="as the command takes them")
    parser.add_argument("--preset")
    parser.add_argument("--similarity")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--save-scene", action="store_true", help="time that too")
    options = parser.parse_args()
    application.start()

    settings = {name: value for name in ("preset", "similarity") if (value := getattr(options, name))}
    times = {by_command: [], in_python: [], in_slicer: []}
    for _ in range(options.repeats):
        for prepare, found in times.items():
            with tempfile.TemporaryDirectory() as scratch:
                found.append(seconds(prepare(options.feature, options.files, settings, Path(scratch, "result"))))
    print(", ".join(f"{prepare.__name__} {statistics.median(found):.1f} s" for prepare, found in times.items()))
    if options.save_scene:
        with tempfile.TemporaryDirectory() as scratch:
            scene = Path(scratch, "scene.mrb")
            saving_s = seconds(lambda: slicer.util.saveScene(str(scene)))
            print(f"saving the scene {saving_s:.1f} s, {scene.stat().st_size / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
