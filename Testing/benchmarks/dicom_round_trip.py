"""Time a 512 × 512 × 200 planning export with 50 structures in and out, and check the carried volumes."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from contourpy import contour_generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample
from neuralreg.geometry.transforms import map_points
from neuralreg.io.dicom.structures import read_structures
from neuralreg.results.result import Result

sys.path.append(str(Path(__file__).parents[1]))
from backend import clinic

SIZE = np.array([512, 512, 200])
FINE_VOXELS = 3e6


def traced(depth, grid, level=0):
    """The contours at which a [k, j, i] array crosses a level."""
    lines = (
        (k, line)
        for k, plane in enumerate(depth)
        for line in contour_generator(z=np.pad(plane, 1, constant_values=-1e3)).lines(level)
    )
    return [grid.to_world(np.insert(line[:-1] - 1, 2, k, axis=1)) for k, line in lines if len(line) > 12]


def drawn_structures(ct):
    """A body, a skin, the lungs and the bones from thresholds, and 46 ellipsoids of 3 to 50 mm radius."""
    grid, values = Grid.of(ct), ndimage.gaussian_filter(sitk.GetArrayFromImage(ct).astype(np.float32), (0, 1.5, 1.5))
    body = ndimage.binary_fill_holes(values > -400, axes=(1, 2))
    depth = ndimage.gaussian_filter(body.astype(np.float32), (0, 4, 4)) - 0.5
    outline = traced(depth, grid)
    shapes = {"Body": outline, "Skin": outline + traced(depth, grid, 0.35), "Bones": traced(values, grid, 150)}
    shapes["Lungs"] = traced(np.where(body, -400 - values, -100), grid)
    random, inside = np.random.default_rng(0), grid.points_mm(depth > 0.49, stride=8)
    planes = grid.to_world(np.outer(range(SIZE[2]), [0, 0, 1]))[:, 2]
    for number, radius in enumerate(np.geomspace(3, 50, 46)):
        (x, y, z), height = random.choice(inside), radius * random.uniform(0.7, 2)
        cuts = planes[np.abs(planes - z) < height]
        radii = radius * np.sqrt(1 - ((cuts - z) / height) ** 2)
        shapes[f"Organ {number}"] = [
            clinic.circle(x, y, *each, int(12 + 4 * each[1])) for each in zip(cuts, radii, strict=True)
        ]
    return {name: (random.integers(0, 256, 3).tolist(), contours) for name, contours in shapes.items()}


def write_exports(folder, pair):
    """Two planning exports of one patient, each with a CT and a dose. The moving one has the structures."""
    for side, image in zip(("fixed", "moving"), map(sitk.ReadImage, pair), strict=True):
        image, tags = sitk.DICOMOrient(image, "LPS"), clinic.study()
        box = Grid.of(image).with_size(SIZE)
        grid = Grid(box.size, box.spacing_mm.round(3), box.origin_mm.round(2), np.eye(3))
        ct = resample(sitk.Cast(image, sitk.sitkInt16), grid, fill=-1000)
        clinic.store_scan(folder / side, grid, sitk.GetArrayFromImage(ct), tags)
        dose_grid = Grid.around(grid.corners_mm().round(), 2.5, np.eye(3), 0)
        radius_mm = np.linalg.norm(clinic.centres(dose_grid) - grid.corners_mm().mean(0) + (60, 0, 0), axis=-1)
        gray = 24 / (1 + np.exp((radius_mm - 30) / 3).clip(0, 1e9)) + 6 * np.exp(-radius_mm / 50)
        clinic.store_dose(folder / side / "RD.dcm", dose_grid, gray, tags, plan=f"1.2.{len(side)}")
    clinic.store_structures(folder / "moving" / "RS.dcm", drawn_structures(ct), tags)


def run(label, command, folder):
    """Wall seconds and CPU seconds."""
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "neuralreg", *command.split(), "--overwrite"]
    _, status, usage = os.wait4(subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
    seconds = np.array([time.perf_counter() - start, usage.ru_utime + usage.ru_stime])
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{label:22}{seconds[0]:6.1f} s, {seconds[1]:6.1f} s of CPU, {gigabytes:.2f} GB", flush=True)
    if status:
        sys.exit(f"neuralreg {command} ended with status {os.waitstatus_to_exitcode(status)}")
    return seconds


def fine_grid(corners_mm, direction):
    spacing_mm = (np.ptp(corners_mm, axis=0).prod() / FINE_VOXELS) ** (1 / 3)
    return Grid.around(corners_mm, spacing_mm, direction, 2 * spacing_mm)


def volume_errors(folder):
    """For each structure, its written volume over that of a fine mask of it, carried by ITK, less 1."""
    result, errors = Result.of(folder / "result"), {}
    # Askew, so that the voxels do not line up with the slices.
    askew = Rotation.from_rotvec([0.05, 0.07, 0.03]).as_matrix()
    sets = read_structures(folder / "moving" / "RS.dcm"), read_structures(folder / "RS.dcm", grid=result.grid("fixed"))
    for before, after in zip(*(each.structures for each in sets), strict=True):
        mask = before.region.mask_on(fine_grid(before.region.corners_mm(), askew)).image()
        corners_mm = map_points(result.moving_to_fixed, before.region.corners_mm())
        grid = fine_grid(np.concatenate([corners_mm, after.region.corners_mm()]), askew.T)
        like = grid.place(sitk.Image(grid.size, sitk.sitkUInt8))
        carried = sitk.GetArrayFromImage(sitk.Resample(mask, like, result.fixed_to_moving, sitk.sitkNearestNeighbor))
        k = result.grid("fixed").to_index(grid.points_mm(carried > 0))[:, 2]
        wanted_mm3 = np.sum((k > -0.5) & (k < SIZE[2] - 0.5)) * grid.spacing_mm.prod()
        errors[before.name] = after.region.volume_mm3 / wanted_mm3 - 1
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pair", nargs=2, help="a fixed and a moving CT, which are enlarged")
    parser.add_argument("folder", type=Path, help="where the exports are made, or found from an earlier run")
    parser.add_argument("--volumes", action="store_true", help="compare each volume with that of a fine mask")
    arguments = parser.parse_args()
    folder, scans = arguments.folder, "--fixed-dicom fixed"
    if not (folder / "moving" / "RS.dcm").exists():
        # In another process, because a child's peak memory starts from its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write_exports, (folder, arguments.pair))
    registration = run("register", "register fixed moving -o result", folder)
    both = run("50 structures", f"apply result moving/RS.dcm -o RS.dcm {scans}", folder)
    both += run("the series", f"apply result moving -o series {scans}", folder)
    print("Both took {:.2f} times the registration's time, and {:.2f} times its CPU.".format(*both / registration))
    run("a dose", f"apply result moving/RD.dcm -o RD.dcm --grid fixed/RD.dcm {scans}", folder)
    run(
        "a sum",
        f"accumulate result moving/RD.dcm --fixed-dose fixed/RD.dcm --grid fixed/RD.dcm -o sum.dcm {scans}",
        folder,
    )
    run("a registration object", f"export result --dicom-registration REG.dcm {scans} --moving-dicom moving", folder)
    if arguments.volumes:
        errors = volume_errors(folder)
        worst = sorted(errors, key=lambda name: -abs(errors[name]))[:5]
        print("Furthest from a fine mask's volume:", ", ".join(f"{name} {errors[name]:+.2%}" for name in worst))


if __name__ == "__main__":
    main()
