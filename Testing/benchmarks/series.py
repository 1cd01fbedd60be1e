"""Series against separate runs, carried labels, and the paper's Table 4 on the peristalsis phantom."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import neuralreg
from neuralreg.geometry.transforms import map_points
from neuralreg.io.landmarks import load_landmarks
from neuralreg.phantoms.peristalsis import peristalsis_phantom

TABLE_4_SECONDS = (1, 5, 10, 15)


def command(*words):
    subprocess.run([sys.executable, "-m", "neuralreg", *words], stdout=subprocess.DEVNULL, check=True)


def cpu_seconds():
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def lung(arguments, scratch):
    """A folder of phaseNN.nii.gz, with phaseNN-expert.csv for the first phase and some others."""
    phases = sorted(arguments.folder.glob("phase*.nii.gz"))
    tables = {n: path.with_name(path.name.replace(".nii.gz", "-expert.csv")) for n, path in enumerate(phases)}
    points = {n: load_landmarks(path, "points").points_mm for n, path in tables.items() if path.exists()}
    start = points.pop(0)

    def separately(register):
        return lambda output: [register(phases[n], output / f"frame-{n:03d}") for n in range(1, len(phases))]

    runs = {
        "commands, separate": separately(lambda moving, output: command("register", phases[0], moving, "-o", output)),
        "command, series": lambda output: command("series", *phases, "-o", output),
        "Python, separate": separately(lambda moving, output: neuralreg.register(phases[0], moving).save(output)),
        "Python, series": lambda output: neuralreg.register_series(phases, output),
    }
    print("before:", {n: round(np.linalg.norm(start - truth, axis=1).mean().item(), 2) for n, truth in points.items()})
    for name, run in runs.items():
        began, began_cpu = time.perf_counter(), cpu_seconds()
        run(scratch / name)
        seconds, cpu, errors = time.perf_counter() - began, cpu_seconds() - began_cpu, []
        for n, truth in points.items():
            mapped = map_points(sitk.ReadTransform(scratch / name / f"frame-{n:03d}" / "transform.h5"), start)
            errors.append(f"frame {n} {np.linalg.norm(mapped - truth, axis=1).mean():.3f} mm")
        print(f"{name:20}{seconds:5.1f} s, {cpu:5.1f} CPU s, {', '.join(errors)}", flush=True)


def heart(arguments, scratch):
    """A folder for each patient, with ED.nii.gz, ES.nii.gz and their ED-labels.nii.gz and ES-labels.nii.gz."""
    means = []
    for patient in sorted(arguments.folder.iterdir()):
        frames = [patient / "ED.nii.gz", patient / "ES.nii.gz"]
        first, truth = (sitk.ReadImage(patient / f"{phase}-labels.nii.gz") for phase in ("ED", "ES"))
        frame = neuralreg.register_series(frames, scratch / patient.name, labels=first).frames[1]
        truth, *others = map(sitk.GetArrayFromImage, (truth, first, sitk.ReadImage(frame.folder / "labels.nrrd")))
        dice = np.array([[_dice(truth == n, each == n) for n in np.unique(truth)[1:]] for each in others])
        means.append(dice.mean(1))
        print(patient.name, frame.verdict, "Dice before", dice[0].round(3), "after", dice[1].round(3), flush=True)
    print("mean Dice before and after:", np.mean(means, 0).round(3))


def _dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def phantom(arguments, scratch):
    """A discrepancy is the mean ± SD over the loops, as in Table 4."""
    bowel = peristalsis_phantom()
    truth = bowel.true_points_mm
    print("motion:", [np.linalg.norm(truth[at] - truth[0], axis=1).mean().round(2).item() for at in TABLE_4_SECONDS])
    for name, cycle_consistent in ("single INR", False), ("cycle-consistent", True):
        settings = neuralreg.Settings(cycle_consistent=cycle_consistent)
        series = neuralreg.register_series(
            bowel.frames, scratch / name, points=bowel.centrelines, seeds=arguments.seeds, settings=settings
        )
        tracks = series.tracks
        errors = np.linalg.norm(tracks.seed_points_mm - truth, axis=-1)
        for at in TABLE_4_SECONDS:
            loops = [tracks.discrepancy_mm[at, bowel.segments == loop].mean() for loop in np.unique(bowel.segments)]
            discrepancy = f"discrepancy {np.mean(loops):.2f} ± {np.std(loops):.2f} mm"
            print(f"{name:18}{at:3} s: error {errors[:, at].mean():.2f} mm, {discrepancy}, {series.frames[at].verdict}")
        covered = np.mean(errors[0, 1:] <= tracks.error_bound_mm[1:])
        print(f"{name:18}Fig. 9: r = {tracks.uncertainty_correlation:.2f}; the bound covers {covered:.0%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    experiments = parser.add_subparsers(required=True)
    for run in lung, heart, phantom:
        experiment = experiments.add_parser(run.__name__, help=run.__doc__)
        experiment.set_defaults(run=run)
        if run is phantom:
            experiment.add_argument("--seeds", type=int, default=5)
        else:
            experiment.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.run(arguments, Path(scratch))


if __name__ == "__main__":
    main()
