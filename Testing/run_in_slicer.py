"""Run the manual's walk-throughs in a desktop Slicer, through its real buttons. Exits 0 only if all of them pass.

It needs only Python's standard library. Slicer must have PyTorch, and its own settings are left alone.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from walkthroughs import NAMES

TESTING = Path(__file__).resolve().parent
MODULES = [TESTING.parent / name for name in ("INRRegistration", "MRUSBrainShift")]
LIMIT_PER_WALKTHROUGH_S = 900


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slicer", type=program_at, help="the Slicer program, or Slicer.app on a Mac")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", action="append", choices=NAMES, help="run this walk-through; may be repeated")
    choice.add_argument("--screenshots", action="store_true", help="retake the manual's pictures instead")
    options = parser.parse_args()
    names = ["screenshots"] if options.screenshots else list(dict.fromkeys(options.only or NAMES))

    folder = Path(tempfile.mkdtemp(prefix="walkthroughs-"))
    status, outcomes = run_slicer(options.slicer, names, folder)
    passed = [outcome["name"] for outcome in outcomes if not outcome["problems"]]
    if unfinished := [name for name in names if name not in (outcome["name"] for outcome in outcomes)]:
        print(f"Not finished: {', '.join(unfinished)}.")
    if status:
        print(f"Slicer ended with status {status}.")
    print(f"{len(passed)} of {len(names)} passed.")
    if status or passed != names:
        sys.exit(f"Slicer's output, and a picture of each failure, are in {folder}")
    shutil.rmtree(folder, ignore_errors=True)


def program_at(text):
    path = Path(text)
    if not (program := shutil.which(str(path / "Contents/MacOS/Slicer") if path.suffix == ".app" else text)):
        raise argparse.ArgumentTypeError(f"{text} is no program. Give the path of Slicer, Slicer.exe or Slicer.app.")
    return str(Path(program).absolute())


def run_slicer(program, names, folder):
    """Print each outcome as it arrives. Returns Slicer's exit status and the outcomes."""
    command = [program, "--no-splash", "--disable-settings", "--ignore-slicerrc", "--additional-module-paths"]
    command += [*map(str, MODULES), "--python-script", str(TESTING / "walkthroughs/start.py")]
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        if not shutil.which("xvfb-run"):
            sys.exit("There is no display. Install xvfb, or run this on a desktop.")
        command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1920x1200x24", *command]
    request = {"names": names, "folder": str(folder), "testing": str(TESTING)}
    environment = {**os.environ, "NEURALREG_WALKTHROUGHS": json.dumps(request)}
    environment.pop("PYTHONPATH", None)  # it is meant for this Python, not for Slicer's
    with (folder / "output.txt").open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT, start_new_session=True
        )
    outcomes, deadline = [], time.monotonic() + LIMIT_PER_WALKTHROUGH_S
    try:
        while time.monotonic() < deadline:
            status = process.poll()  # before reading, so that the last outcome is not missed
            while (path := folder / f"outcome-{len(outcomes)}.json").exists():
                outcomes.append(json.loads(path.read_text(encoding="utf-8")))
                print_outcome(**outcomes[-1])
                deadline = time.monotonic() + LIMIT_PER_WALKTHROUGH_S
            if status is not None:
                return status, outcomes
            time.sleep(0.2)
        print(f"Slicer reported nothing for {LIMIT_PER_WALKTHROUGH_S} s, and is being stopped.")
    finally:
        stop(process)
    return process.wait(), outcomes


def print_outcome(name, seconds, problems, warnings):
    print(f"{'FAILED' if problems else 'passed'}  {name} ({seconds:.0f} s)", flush=True)
    for text in (*problems, *warnings):
        print("    " + text.encode("ascii", "replace").decode().strip().replace("\n", "\n    "), flush=True)


def stop(process):
    """Slicer's program is a launcher, so its children must end with it."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        os.killpg(process.pid, signal.SIGTERM)


if __name__ == "__main__":
    main()
