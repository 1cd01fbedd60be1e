"""Run neuralreg and its peers as whole commands on the pairs of a `pairs.json` folder, one after the other."""

import argparse
import fnmatch
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pair_list import read_pairs

GREEDY_ITERATIONS = {"greedy": "100x60x30", "greedy-short": "100x40x5"}


def command_for(tool, pair, output):
    files = pair.files
    if "=" in tool:
        words = shlex.split(tool.partition("=")[2])
        return [word.format(pair=pair.name, output=output, **files) for word in words]
    if tool in GREEDY_ITERATIONS:
        mask = [files["fixed_mask"]] if "fixed_mask" in files else []
        script = Path(__file__).with_name("run_greedy.py")
        return [sys.executable, script, GREEDY_ITERATIONS[tool], files["fixed"], files["moving"], output, *mask]
    preset, _, variant = tool.partition("-")
    command = [sys.executable, "-m", "neuralreg", "register", files["fixed"], files["moving"], "-o", output]
    for side in ("fixed", "moving"):
        if f"{side}_mask" in files and variant != "unmasked":
            command += [f"--{side}-mask", files[f"{side}_mask"]]
    return [*command, "--preset", preset]


def run(tool, pair):
    """Mean errors for each landmark set, seconds, CPU seconds, and peak memory in GB."""
    with tempfile.TemporaryDirectory() as scratch:
        output, start = Path(scratch, "out"), time.perf_counter()
        process = subprocess.Popen(command_for(tool, pair, output), stdout=subprocess.DEVNULL)
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        errors = pair.errors_mm(sitk.ReadTransform(output / "transform.h5"))
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return [*(each.mean() for each in errors.values()), seconds, usage.ru_utime + usage.ru_stime, gigabytes]


def print_rows(label, sets, rows):
    *_, reference_seconds, _, _ = list(rows.values())[-1]
    for tool, (*errors, seconds, cpu_seconds, gigabytes) in rows.items():
        scores = ", ".join(f"{name} {error:.3f} mm" for name, error in zip(sets, errors, strict=True))
        speed = f"{seconds:.1f} s ({reference_seconds / seconds:.1f}×), {cpu_seconds:.1f} CPU s, {gigabytes:.2f} GB"
        print(f"{label:14}{tool.partition('=')[0]:18}{scores}, {speed}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pairs", default="*", help="a pattern of pair names, such as 'dirlab*'")
    parser.add_argument(
        "--tools",
        nargs="+",
        default=["default", "greedy"],
        help="a preset, PRESET-unmasked, greedy, greedy-short, or NAME=COMMAND with {pair}, {fixed}, {moving} and "
        "{output}; speeds are ratios to the last tool",
    )
    arguments = parser.parse_args()
    groups = {}
    for name, pair in read_pairs(arguments.folder).items():
        if fnmatch.fnmatch(name, arguments.pairs) and pair.kind != "brainshift":
            rows = {tool: run(tool, pair) for tool in arguments.tools}
            print_rows(name, pair.landmarks, rows)
            groups.setdefault((pair.kind, tuple(pair.landmarks)), []).append(rows)
    for (kind, sets), group in groups.items():
        means = {tool: np.mean([rows[tool] for rows in group], 0) for tool in arguments.tools}
        print_rows(f"{kind} mean", sets, means)


if __name__ == "__main__":
    main()
