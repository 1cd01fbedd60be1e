"""Runs each feature on the CPU and on the stand-in for a GPU, and prints their differences as JSON."""

import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from backend.helpers import BAREST, LUNGS_ONLY, cropped_head, mapped
from backend.test_training import label_map
from neuralreg import Cancelled
from neuralreg.brainshift.weights import read_tensors
from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.research.simulation.anatomy import Head
from neuralreg.research.simulation.sweep_template import SweepTemplate
from neuralreg.research.training import trainer
from neuralreg.research.training.datasets import Dataset
from neuralreg.research.training.plan import Plan
from neuralreg.workflows import brain_shift as correction
from neuralreg.workflows import later_sweep, loading
from neuralreg.workflows import pair as registration
from neuralreg.workflows.series import run
from standins import graphics_card


def answers(device, folder):
    for module in loading, run:
        module.choose_device = lambda _: device
    chest, head = breathing_phantom(spacing_mm=7.0), brain_shift_phantom()
    in_chest, in_head, brief = chest.fixed_landmarks, head.us_landmarks.points_mm, replace(BAREST, steps=15)

    plain = registration.register(chest.fixed, chest.moving, settings=replace(brief, prealign=True, region="body"))
    assert plain.record["device"] == device
    yield "pair", mapped(plain.fixed_to_moving, in_chest.points_mm)
    rigid = registration.register(chest.fixed, chest.moving, settings=replace(brief, model="rigid"))
    yield "rigid", mapped(rigid.fixed_to_moving, in_chest.points_mm)
    others = replace(brief, similarity="nmi", regulariser="bending")
    continued = registration.register(chest.fixed, chest.moving, settings=others, initial=plain.fixed_to_moving)
    yield "other settings", mapped(continued.fixed_to_moving, in_chest.points_mm)

    frames, long_enough = [chest.fixed, chest.moving, chest.moving], replace(LUNGS_ONLY, steps=60)
    series = run.register_series(frames, folder / "series", points=in_chest, settings=long_enough, report=False)
    assert json.loads((series.frames[2].folder / "result.json").read_text())["started_from_frame"] == 1
    yield "series", series.tracks.points_mm

    mr, us = cropped_head(head)
    first = correction.correct_brain_shift(mr, us)
    assert first.record["device"] == device
    yield "sweep", mapped(first.fixed_to_moving, in_head)
    later = correction.correct_brain_shift(mr, us, earlier_us=us, earlier_result=first)
    yield "later sweep", mapped(later.fixed_to_moving, in_head)

    dataset = Dataset([Head.from_labels(label_map(0))], templates=[SweepTemplate.plain()])
    plan = Plan(heads=folder, contrastive_steps=1, adversarial_steps=1)
    trainer.Trainer(plan, folder / "training", torch.device(device)).run(dataset, dataset, lambda _: None)
    yield "training", read_tensors(folder / "training/weights.npz", "")["us_encoder.layers.4.weight"].numpy()


def waits_for_each_step(card):
    chest, counts = breathing_phantom(spacing_mm=7.0), []

    def note(progress):
        counts.extend([card.waits] * (progress.stage == "Fitting"))
        if progress.stage == "Building the transform":
            raise Cancelled

    with suppress(Cancelled):
        registration.register(chest.fixed, chest.moving, settings=replace(BAREST, steps=30), on_progress=note)
    return np.median(np.diff(counts))


if __name__ == "__main__":
    later_sweep._RECIPE, trainer._VALIDATION_BATCHES = replace(later_sweep._RECIPE, searched_steps=5), 1
    on_cpu = dict(answers("cpu", Path(sys.argv[1], "cpu")))
    with graphics_card.Card() as card:
        on_card = answers(graphics_card.NAME, Path(sys.argv[1], "card"))
        differences = {name: float(np.abs(answer - on_cpu[name]).mean()) for name, answer in on_card}
        print(json.dumps({"differences": differences, "waits": waits_for_each_step(card)}))
