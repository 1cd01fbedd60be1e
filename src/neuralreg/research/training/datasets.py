"""What is trained on and what is held out, split by patient."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from neuralreg.brainshift.features import MaskedImage
from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.io.images import load_image
from neuralreg.preparation.scans import Source
from neuralreg.preparation.sweeps import prepare_mr, prepare_sweep
from neuralreg.quality.verdict import Verdict
from neuralreg.research.simulation.anatomy import Head
from neuralreg.research.simulation.pairs import AlignedPair, simulate_pair, start_of_cube_in
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.simulation.sweep_template import SweepTemplate
from neuralreg.research.training.examples import CUBE_VOXELS
from neuralreg.research.training.plan import Plan
from neuralreg.settings import BrainShiftSettings
from neuralreg.workflows.brain_shift import correct_brain_shift

_HELD_OUT_SHARE = 0.15
_REAL_MR_SHARE, _REAL_SWEEP_SHARE = 0.3, 0.25
_IMAGE_NAME = re.compile(r"(.+)\.(nii\.gz|nii|nrrd|nhdr|mha|mhd|mnc)", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    heads: list[Head] = field(default_factory=list)
    real_heads: list[Head] = field(default_factory=list)
    templates: list[SweepTemplate] = field(default_factory=list)
    pairs: list[AlignedPair] = field(default_factory=list)

    def draw(self, rng: RandomSource) -> AlignedPair:
        if self.pairs and (not self.heads or rng.chance(0.5)):
            pair = rng.choice(self.pairs)
            return pair.cropped(start_of_cube_in(pair.us_mask, CUBE_VOXELS, rng), CUBE_VOXELS)
        if rng.chance(_REAL_SWEEP_SHARE):
            return simulate_pair(rng.choice(self.heads), rng.choice(self.templates), CUBE_VOXELS, rng, real_sweep=True)
        heads = self.real_heads if self.real_heads and rng.chance(_REAL_MR_SHARE) else self.heads
        return simulate_pair(rng.choice(heads), rng.choice(self.templates), CUBE_VOXELS, rng)


def load_datasets(plan: Plan, device: str, say: Callable[[str], None]) -> tuple[Dataset, Dataset]:
    """Load the `plan`'s training and validation sets. Real pairs are aligned on `device`, and `say` hears of each."""
    head_files, sweep_files = (
        split(image_files(folder)) if folder else ([], []) for folder in (plan.heads, plan.sweeps)
    )
    patients = _well_aligned_patients(plan.pairs, plan.weights, device, say) if plan.pairs else []
    if plan.pairs and not patients:
        raise InputError(f"training folder {plan.pairs}: no pair in it aligns with the verdict ok; give other pairs")
    if not head_files[1] and len(patients) < 2:
        raise InputError(
            "training: one patient must be held out; give two heads, or two patients who align with confidence"
        )
    datasets: list[Dataset] = []
    for heads, sweeps, pairs in zip(head_files, sweep_files, split(patients), strict=True):
        role = "Held out" if datasets else "Training on"
        say(f"{role}: {len(heads)} heads, {len(sweeps)} sweeps, {len(pairs)} patients.")
        datasets.append(
            Dataset(
                [load_head(path) for path in heads],
                _real_heads(plan.real_mr, say) if plan.real_mr and not datasets else [],
                [load_template(path) for path in sweeps] or [SweepTemplate.plain()],
                list(itertools.chain(*pairs)),
            )
        )
    return datasets[0], datasets[1]


def split[Patient](patients: Sequence[Patient]) -> tuple[list[Patient], list[Patient]]:
    """Split the `patients` for training and validation. The last are held out: at least one of two or more."""
    kept = len(patients) - max(round(_HELD_OUT_SHARE * len(patients)), len(patients) > 1)
    return list(patients[:kept]), list(patients[kept:])


def image_files(folder: Path) -> list[Path]:
    """List the images in `folder` by name, or raise `InputError` if there are none."""
    files = sorted(path for path in folder.glob("[!.]*") if _IMAGE_NAME.fullmatch(path.name))
    if not files:
        raise InputError(f"training folder {folder}: it holds no image; check the path")
    return files


def load_head(path: Path) -> Head:
    return Head.from_labels(load_image(path, "head label map"))


def load_template(path: Path) -> SweepTemplate:
    return SweepTemplate.from_sweep(prepare_sweep(Source("US", load_image(path, "US image"))))


def _real_heads(folder: Path, say: Callable[[str], None]) -> list[Head]:
    subjects: dict[str, dict[str, sitk.Image]] = {}
    for path in image_files(folder):
        *words, kind = re.split("[-_]", _IMAGE_NAME.sub(r"\1", path.name).lower())
        subjects.setdefault("-".join(words), {})[kind] = load_image(path, "training MR")
    heads = []
    for subject, images in subjects.items():
        t1_kind = min((kind for kind in images if kind.startswith("t1")), default=None)
        if t1_kind is None:
            raise InputError(f"training MR {subject}: it has no T1; name that file SUBJECT_T1")
        t1 = images.pop(t1_kind)
        tumour = next((image for kind, image in images.items() if kind.startswith("seg")), None)
        aligned = {
            kind: image for kind, image in images.items() if image is not tumour and Grid.of(image).matches(Grid.of(t1))
        }
        say(f"Real MR {subject}: using {', '.join([t1_kind, *aligned])}, which share one grid.")
        heads.append(Head.from_mr(t1, list(aligned.values()), tumour))
    return heads


def _well_aligned_patients(
    parent: Path, weights: Path | None, device: str, say: Callable[[str], None]
) -> list[list[AlignedPair]]:
    """Each patient's pairs that the starting weights align with the verdict `ok`, in that alignment."""
    folders = sorted(path for path in parent.glob("[!.]*") if path.is_dir())
    if not folders:
        raise InputError(f"training folder {parent}: it holds no patient's folder; check the path")
    patients = []
    for folder in folders:
        mrs, sweeps = (
            [path for path in image_files(folder) if path.name.lower().startswith(kind)] for kind in ("mr", "us")
        )
        if not (mrs and sweeps):
            raise InputError(f"patient folder {folder}: it lacks an MR or a sweep; name them mr* and us*")
        pairs = []
        for mr, us in itertools.product(mrs, sweeps):
            result = correct_brain_shift(mr, us, weights=weights, settings=BrainShiftSettings(device=device))
            say(f"{folder.name}: {mr.name} with {us.name} is {result.verdict}.")
            if result.verdict == Verdict.OK:
                pairs.append(_aligned_pair(mr, us, result.fixed_to_moving))
        patients += [pairs] if pairs else []
    return patients


def _aligned_pair(mr_path: Path, us_path: Path, us_to_mr: sitk.Transform) -> AlignedPair:
    sweep = prepare_sweep(Source("US", load_image(us_path, "US image")))
    grid = Grid.of(sweep.region).padded(np.full(3, 16))
    corners_mm = map_points(us_to_mr, grid.corners_mm())
    mr = prepare_mr(Source("MR", load_image(mr_path, "MR image")), sweep, corners_mm).through(us_to_mr, grid)
    both = (MaskedImage.of(scan, torch.device("cpu")) for scan in (mr, sweep.through(sitk.Transform(), grid)))
    return AlignedPair(*(volume.values[0] for each in both for volume in (each.image, each.mask)))
