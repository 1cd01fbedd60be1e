"""How well guides mend a result: mending.py DATA WORK slab|sweep|structures|start PAIR...

Each base registration is made once and kept in WORK.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pair_list import read_pairs
from scipy.spatial.transform import Rotation

import neuralreg
from neuralreg.geometry.grid import Grid, apply_affine
from neuralreg.geometry.transforms import map_points

DRAWS = 6
CLICK_MM = 1 / 1.6
"""The deviation along each axis that puts a guide 1 mm off on average."""


class Case:
    def __init__(self, pair, folder):
        self.pair, self.folder = pair, folder
        self.fixed, self.moving = (sitk.ReadImage(pair.files[side]) for side in ("fixed", "moving"))
        self.fixed_mm, self.moving_mm = pair.landmarks.get("dense", pair.landmarks["expert"])

    def run(self, guides=(), **inputs):
        """`guides` are the fixed and the moving points."""
        lists = [neuralreg.Landmarks(each) for each in guides] or [None, None]
        if self.pair.kind != "brainshift":
            return neuralreg.register(self.fixed, self.moving, fixed_guides=lists[0], moving_guides=lists[1], **inputs)
        mask = None if "refine" in inputs else self.pair.files.get("moving_mask")
        return neuralreg.correct_brain_shift(
            self.moving, self.fixed, mr_mask=mask, us_guides=lists[0], mr_guides=lists[1], **inputs
        )

    def base(self):
        if not self.folder.exists():
            self.run().save(self.folder, report=False)
        return neuralreg.load_result(self.folder, self.fixed, self.moving)

    def errors_mm(self, result):
        return np.linalg.norm(map_points(result.fixed_to_moving, self.fixed_mm) - self.moving_mm, axis=1)


def show(name, rows):
    """The mean and the range over the draws of each figure."""
    print(name)
    for key in rows[0]:
        values = [row[key] for row in rows]
        print(f"  {key}: {np.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})", flush=True)


def draws(case, among, count, click_mm):
    base, rows = case.base(), []
    before_mm, bound_mm = case.errors_mm(base), base.error_bound_at(case.fixed_mm)
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        chosen = random.choice(np.flatnonzero(among), count, replace=False)
        guides = case.fixed_mm[chosen], case.moving_mm[chosen] + random.normal(0, click_mm, (count, 3))
        start = time.process_time()
        result = case.run(guides, refine=base)
        seconds, after_mm, others = time.process_time() - start, case.errors_mm(result), among.copy()
        others[chosen], points, new_mm = False, result.record["guides"]["points"], result.error_bound_at(case.fixed_mm)
        row = {"worst guide, mm from its click": max(each["after_mm"] for each in points)}
        row["guides, mm from the truth"] = after_mm[chosen].mean()
        for name, which in (("others", others), ("rest", ~among)):
            for when, errors, bounds in (("before", before_mm, bound_mm), ("after", after_mm, new_mm)):
                if which.any():
                    row[f"{name} {when}, mm"] = errors[which].mean()
                    row[f"{name} {when}, bound in mm"] = np.nanmean(bounds[which])
                    row[f"{name} {when}, share within it"] = np.mean(~(errors > bounds)[which])
        qc = result.record["qc"]
        row |= {"guides named": sum(bool(each["finding"]) for each in points), "folded": qc["folded_share"]}
        rows.append(row | {"inverse error, mm": qc["inverse_error_mm"], "CPU seconds": seconds})
    show(case.folder.name, rows)


def slab(case):
    """A 4DCT sorting artefact: 20 mm of the moving scan, a quarter of the way up the lungs, show the other phase."""
    level_mm, grid = np.quantile(case.moving_mm[:, 2], 0.25), Grid.of(case.moving)
    heights_mm = grid.points_mm(np.ones(grid.shape, bool))[:, 2].reshape(grid.shape)
    voxels = map(sitk.GetArrayFromImage, (case.fixed, case.moving))
    case.moving = grid.image(np.where(np.abs(heights_mm - level_mm) < 10, *voxels))
    draws(case, np.abs(case.moving_mm[:, 2] - level_mm) < 10, 8, CLICK_MM)


def sweep(case):
    """Four of the experts' landmarks guide, and the others measure."""
    draws(case, np.ones(len(case.fixed_mm), bool), 4, 0)


def structures(case):
    """Balls that no image shows, so that the fit knows nothing of them."""
    base, rows = case.base(), {"shrunk to half": [], "grown threefold": [], "rigid": []}

    def ball(image, centre_mm, radius_mm):
        grid = Grid.of(image)
        distances_mm = np.linalg.norm(grid.points_mm(np.ones(grid.shape, bool)) - centre_mm, axis=1)
        return grid.image((distances_mm < radius_mm).reshape(grid.shape).astype(np.uint8))

    for seed in range(DRAWS):
        at = np.random.default_rng(seed).integers(len(case.fixed_mm))
        for name, radius_mm, ratio in (("shrunk to half", 15, 0.5), ("grown threefold", 25, 3)):
            fixed = ball(case.fixed, case.fixed_mm[at] + 3, radius_mm * ratio ** (1 / 3))
            moving, start = ball(case.moving, case.moving_mm[at], radius_mm), time.process_time()
            record = case.run(refine=base, fixed_guide_structures=fixed, moving_guide_structures=moving).record
            row = {key: value for key, value in record["guides"]["structures"][0].items() if key != "name"}
            rows[name].append(row | {"folded": record["qc"]["folded_share"], "CPU s": time.process_time() - start})
        record = case.run(refine=base, moving_rigid=ball(case.moving, case.moving_mm[at], 20)).record
        row = {key: value for key, value in record["guides"]["rigid"][0].items() if key != "position_mm"}
        rows["rigid"].append(row | {"folded": record["qc"]["folded_share"]})
    for name, own in rows.items():
        show(f"{case.pair.name}, {name}", own)


def start(case):
    """The moving image is turned at random and put 300 mm away. Three landmarks guide."""
    original, original_mm, rows = case.moving, case.moving_mm, []
    mask = case.pair.files.get("moving_mask")
    for seed in range(2):
        random, motion = np.random.default_rng(seed), np.eye(4)
        motion[:3, :3], motion[:3, 3] = Rotation.random(random_state=seed).as_matrix(), 300 / 3**0.5
        case.moving, case.moving_mm = (
            Grid.of(original).moved(motion).place(original[:]),
            apply_affine(motion, original_mm),
        )
        if mask:
            image = sitk.ReadImage(mask)
            case.pair.files["moving_mask"] = Grid.of(image).moved(motion).place(image)
        chosen = random.choice(len(original_mm), 3, replace=False)
        result = case.run((case.fixed_mm[chosen], case.moving_mm[chosen] + random.normal(0, CLICK_MM, (3, 3))))
        rows.append({"others, mm": np.delete(case.errors_mm(result), chosen).mean(), "ok": result.verdict == "ok"})
    show(f"{case.pair.name}, from anywhere", rows)


if __name__ == "__main__":
    tasks = {each.__name__: each for each in (slab, sweep, structures, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("pairs", nargs="+")
    arguments = parser.parse_args()
    pairs = read_pairs(arguments.data)
    for name in arguments.pairs:
        tasks[arguments.task](Case(pairs[name], arguments.work / (name + "-slab" * (arguments.task == "slab"))))
