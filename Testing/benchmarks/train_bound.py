"""Train the error bound's network on generated scans, whose true motion is known.

`observe` registers them, and keeps the evidence and the error at some points of each. `train` learns from that.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from faults import FAULTS
from generated_scans import generated_case
from pair_list import fit_parts
from processes import in_processes

from neuralreg import InputError, Settings
from neuralreg.inr.bound.evidence import evidence_of
from neuralreg.inr.bound.model import log_error
from neuralreg.preparation.profiles import AROUND_LUNGS, GENERAL, LUNGS
from neuralreg.research.simulation.random_source import RandomSource

PROFILES = [LUNGS, GENERAL, LUNGS, GENERAL, AROUND_LUNGS]
POINTS_PER_RUN = 1200
MOST_UNITS = 20
"""Beyond this a fit is simply lost, and nothing in it tells how far."""
QUANTILE, WIDTH, STEPS = 0.9, 32, 1500


def observe(seed, folder, device):
    random, profile, fault = RandomSource(seed), PROFILES[seed % len(PROFILES)], list(FAULTS)[seed % len(FAULTS)]
    if (folder / f"{seed}.npz").exists():
        return f"{seed}: kept"
    case = FAULTS[fault](generated_case(random, is_airy=profile is LUNGS), random)
    preset = "fast" if random.chance(0.25) else "default"
    settings = Settings(preset=preset, seed=seed, region="body", prealign=fault in ("posed", "mirrored"))
    try:
        inputs = {"fixed": case.fixed, "moving": case.moving, **case.masks}
        deformation, (part,) = fit_parts(inputs, settings, device, profile)
    except InputError as error:
        return f"{seed} {fault}: refused: {error}"
    evidence, errors_mm = evidence_of(part), case.errors_mm(deformation.fixed_to_moving())["dense"]
    points = evidence.rows.new_tensor(case.partners["dense"][0])
    kept = part.estimated.sample_nearest(points)[0].nonzero()[:POINTS_PER_RUN, 0].cpu().numpy()
    rows = evidence.cells.scattered(evidence.rows.T).sample(points[kept]).T.half().cpu().numpy()
    np.savez_compressed(folder / f"{seed}.npz", rows=rows, errors=errors_mm[kept] / evidence.unit_mm, fault=fault)
    return f"{seed} {fault}, {profile.name}: {errors_mm.mean():.1f} mm"


def train(folder, without=None):
    """The layers. `without` names a fault that is left out."""
    runs = [run for run in map(np.load, sorted(folder.glob("*.npz"))) if run["fault"] != without]
    rows, errors = (torch.tensor(np.concatenate([run[name] for run in runs])).float() for name in ("rows", "errors"))
    mean, deviation, wanted = rows.mean(0), rows.std(0) + 1e-3, (errors.clamp(max=MOST_UNITS) + 0.1).log()
    generator, sizes = torch.Generator().manual_seed(0), [rows.shape[1], WIDTH, WIDTH, 1]
    layers = [
        (torch.randn(inputs + 1, outputs, generator=generator) / inputs**0.5).requires_grad_()
        for inputs, outputs in pairwise(sizes)
    ]
    optimiser = torch.optim.AdamW(layers, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=STEPS)
    for _ in range(STEPS):
        chosen = torch.randint(len(rows), (512,), generator=generator)
        # Real scans differ from these, so no single measure may be trusted exactly.
        inputs = (rows[chosen] - mean) / deviation + 0.3 * torch.randn(512, len(mean), generator=generator)
        misses = wanted[chosen] - log_error(layers, inputs)
        optimiser.zero_grad()
        (misses.relu() - (1 - QUANTILE) * misses).mean().backward()
        optimiser.step()
        schedule.step()
    first, *others = (layer.detach() for layer in layers)
    weights = first[:-1] / deviation[:, None]
    return [torch.cat([weights, first[-1:] - mean @ weights]), *others]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["observe", "train"])
    parser.add_argument("folder", type=Path, help="of the observations")
    parser.add_argument("--runs", type=int, default=78)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--weights", type=Path, help="a folder for weights.npz, and one file without each fault")
    arguments = parser.parse_args()
    if arguments.step == "observe":
        arguments.folder.mkdir(exist_ok=True)
        jobs = [(seed, arguments.folder, arguments.device) for seed in range(arguments.runs)]
        for line in in_processes(observe, jobs, arguments.processes):
            print(line, flush=True)
    else:
        for fault in [None, *list(FAULTS)[1:]]:
            name = f"without-{fault}" if fault else "weights"
            np.savez(arguments.weights / name, *(layer.numpy() for layer in train(arguments.folder, fault)))
