"""How well lungs, bone, heart and diaphragm line up in chest pairs, for each region. The masks only measure."""

import argparse
import fnmatch

import numpy as np
import SimpleITK as sitk
from pair_list import read_pairs
from scipy import ndimage

from neuralreg import Settings, register
from neuralreg.preparation.morphology import convex_hull

DOME_DEPTH_MM = 30


def soft_tissue(pair):
    """The fixed image, and masks of the diaphragm's domes and of the mediastinum. Slices must be axial."""
    fixed = sitk.ReadImage(pair.files["fixed"], sitk.sitkFloat32)
    voxels, lungs = sitk.GetArrayFromImage(fixed), sitk.GetArrayFromImage(sitk.ReadImage(pair.files["fixed_mask"])) > 0
    up, hull = int(np.sign(fixed.GetDirection()[8])), convex_hull(lungs)
    depths = range(1, round(DOME_DEPTH_MM / fixed.GetSpacing()[2]) + 1)
    below_lung = np.any([np.roll(lungs, -up * depth, 0) for depth in depths], 0)
    lower_half = up * (np.arange(len(lungs)) - np.flatnonzero(lungs.any((1, 2))).mean()) < 0
    scanned = ndimage.binary_erosion(np.ptp(voxels, (1, 2)) > 0, iterations=2)[:, None, None] & ~lungs
    dome = scanned & below_lung & lower_half[:, None, None] & ndimage.binary_erosion(hull.any(0), iterations=8)
    return fixed, dome, scanned & ~dome & ndimage.binary_erosion(hull, iterations=5)


def scores(pair, transform, fixed, *masks):
    moving = sitk.ReadImage(pair.files["moving"], sitk.sitkFloat32)
    misfit = np.abs(sitk.GetArrayFromImage(fixed - sitk.Resample(moving, fixed, transform, sitk.sitkLinear, -1000)))
    errors = [each.mean() for each in pair.errors_mm(transform).values()]
    return [*errors, pair.bone_dice(transform), *(misfit[mask].mean() for mask in masks)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pairs", default="dirlab*", help="a pattern of pair names")
    parser.add_argument("--regions", nargs="+", default=["auto", "lungs", "body"])
    arguments = parser.parse_args()
    print("Columns: each landmark set's error in mm, bone Dice, and the mean misfit in HU at the domes and the heart")
    rows = {region: [] for region in ("unregistered", *arguments.regions)}
    for name, pair in read_pairs(arguments.folder).items():
        if fnmatch.fnmatch(name, arguments.pairs):
            places = soft_tissue(pair)
            for region, own in rows.items():
                transform, note = sitk.Transform(), ""
                if region != "unregistered":
                    result = register(pair.files["fixed"], pair.files["moving"], settings=Settings(region=region))
                    transform, note = (
                        result.fixed_to_moving,
                        f"{result.verdict}, {result.record['qc']['folded_share']} folded",
                    )
                own.append(scores(pair, transform, *places))
                print(f"{name:10}{region:14}{np.round(own[-1], 3)} {note}", flush=True)
    for region, own in rows.items():
        print(f"{'mean':10}{region:14}{np.mean(own, 0).round(3)}")
