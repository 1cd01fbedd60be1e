"""Time `neuralreg register` or `brainshift` against the Slicer logic on the same two files, and print the ratio.

    python Testing/benchmarks/slicer_overhead.py FIXED MOVING [--repeats N] [--preset P]
    python Testing/benchmarks/slicer_overhead.py MR US --brainshift [--repeats N]

The logic's time runs from the call, with both volumes in the scene, until every output node exists.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import slicer

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from standins import application

VERDICT_FAILED = 3


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def time_command(first: str, second: str, preset: str, brainshift: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(sys.executable).with_name("neuralreg")
        engine = ["brainshift"] if brainshift else ["register", "--preset", preset]
        command = [program, *engine, first, second, "-o", Path(folder) / "result"]

        def run() -> None:
            finished = subprocess.run(command, capture_output=True, text=True)
            if finished.returncode not in (0, VERDICT_FAILED):
                sys.exit(finished.stderr)

        return seconds(run)


def time_logic(first: str, second: str, preset: str, brainshift: bool) -> float:
    from INRRegistration import INRRegistrationLogic
    from MRUSBrainShift import MRUSBrainShiftLogic

    slicer.mrmlScene.Clear()
    volumes = [slicer.util.loadVolume(path, {}) for path in (first, second)]
    if brainshift:
        return seconds(lambda: MRUSBrainShiftLogic().register(*volumes))
    return seconds(lambda: INRRegistrationLogic().register(*volumes, preset=preset))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", metavar="FIXED_OR_MR")
    parser.add_argument("second", metavar="MOVING_OR_US")
    parser.add_argument("--brainshift", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    application.start()

    case = options.first, options.second, options.preset, options.brainshift
    pairs = [(time_command(*case), time_logic(*case)) for _ in range(options.repeats)]
    for command_s, logic_s in pairs:
        print(f"command {command_s:.2f} s, Slicer logic {logic_s:.2f} s")
    command_s, logic_s = map(statistics.median, zip(*pairs, strict=True))
    print(f"ratio of the medians: {logic_s / command_s:.2f}")


if __name__ == "__main__":
    main()
