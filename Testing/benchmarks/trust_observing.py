"""Registering one of the `trust_runs`, and keeping all that its bound and verdict follow from."""

import json

import numpy as np
import torch
from pair_list import fit_parts

from neuralreg import InputError, Settings
from neuralreg.fields.volume import subsampled
from neuralreg.inr.assessment import measure_part
from neuralreg.inr.bound.evidence import evidence_of
from neuralreg.inr.bound.suspicions import Suspicions, added_mm
from neuralreg.quality.measuring import measure_transform, sample_points

MAP_VOXELS = 60_000


def observe(run, folder, device, seed):
    """Writes a file with the facts of the run, and with the evidence at each landmark and on a coarse map."""
    path = folder / f"{run.name}.npz"
    if path.exists():
        return f"{run.name}: kept"
    case = run.case(seed)
    try:
        deformation, parts = fit_parts({"fixed": case.fixed, "moving": case.moving, **case.masks}, Settings(), device)
    except InputError as error:
        return f"{run.name}: refused: {error}"
    transform, outer = deformation.fixed_to_moving(), parts[0].estimated
    stride = round((outer.values.numel() / MAP_VOXELS) ** (1 / 3))
    coarse = outer.strided(subsampled(outer.values, stride), stride)
    places = {name: outer.values.new_tensor(fixed) for name, (fixed, _) in case.partners.items()}
    suspicions = Suspicions.of(parts)
    arrays = _evidence_at(places | {"map": coarse.centres().view(-1, 3)}, parts, deformation, suspicions)
    errors_mm = case.errors_mm(transform)

    scales = [part.fit.scale for part in parts]
    with torch.no_grad():
        measured = [measure_part(part, deformation, np.eye(4)) for part in parts]
    facts = {
        **{name: getattr(run, name) for name in ("name", "patient", "fault", "is_warped")},
        "entry": run.pair.entry,
        "dice": run.pair.dice(transform) if run.pair.labels and not run.is_warped else None,
        "parts": [
            {"profile": part.fit.profile.name, "scale": vars(scale), "measured": own}
            for part, scale, own in zip(parts, scales, measured, strict=True)
        ],
        "transform": measure_transform(deformation, sample_points(outer), min(each.voxel_mm for each in scales)),
        "breaks": suspicions.sharpest,
        "linear": deformation.linear.tolist(),
        "map": {"size": coarse.grid.size, "spacing_mm": coarse.grid.spacing_mm.tolist()},
    }
    np.savez(path, facts=json.dumps(facts), **arrays, **{f"{name}.errors": each for name, each in errors_mm.items()})
    scores = [f"{name} {each.mean():.2f} mm" for name, each in errors_mm.items()]
    return f"{run.name}: " + ", ".join(scores + ([f"Dice {facts['dice']:.3f}"] if facts["dice"] else []))


def _evidence_at(places, parts, deformation, suspicions):
    """For each named set of points, and each part: which points it holds, and their rows, unit and suspicions."""
    arrays = {}
    for index, part in enumerate(parts):
        evidence = evidence_of(part)
        rows = evidence.cells.scattered(evidence.rows.T)
        for name, points in places.items():
            held = (part.estimated.sample_nearest(points)[0] > 0).nonzero()[:, 0]
            found = {"held": held, "rows": rows.sample(points[held]).T.half()}
            found |= {
                "added": added_mm(part, deformation, points[held]),
                "factor": suspicions.factors(points[held]),
            }
            found["unit"] = torch.tensor(evidence.unit_mm)
            arrays |= {f"{name}.{index}.{key}": each.cpu().numpy() for key, each in found.items()}
    return arrays
