"""The training loop: first the encoders with a contrastive loss, then the decoder against the discriminators."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neuralreg.brainshift.generator import Generator
from neuralreg.brainshift.weights import SHIPPED, load_generator, read_tensors, write_tensors
from neuralreg.errors import InputError
from neuralreg.fields.optimisers import OrthogonalAdam
from neuralreg.io.atomic import atomic_write
from neuralreg.research.simulation.random_source import RandomSource
from neuralreg.research.training.curves import COLUMNS, CURVES, HISTORY, write_curves
from neuralreg.research.training.datasets import Dataset, load_datasets
from neuralreg.research.training.examples import ReplayBuffer
from neuralreg.research.training.gan import GAN
from neuralreg.research.training.losses import contrastive_loss
from neuralreg.research.training.plan import Plan
from neuralreg.results.destination import check_outputs
from neuralreg.runtime.devices import choose_device
from neuralreg.settings import parse_device

WEIGHTS, CHECKPOINT, PLAN = "weights.npz", "checkpoint.npz", "plan.json"
_BATCH = 2
_VALIDATION_BATCHES = 20
_STEPS_PER_CHECKPOINT = 500
_ENCODER_RATE, _DECODER_RATE = 6e-3, 6e-3
_FINE_TUNING_PACE = 0.1
_ENCODER_DEGREES, _DECODER_DEGREES = 12, 4
"""The encoders also serve the search for the pose, where the images are still turned against each other."""


def train(plan: Plan, folder: Path, device: str = "auto", say: Callable[[str], None] = print) -> Path:
    """Train into `folder`, or resume from its checkpoint, and return the path of the best weights."""
    chosen = torch.device(choose_device(parse_device(device)))
    described = json.dumps(asdict(plan), default=str, indent=2)
    if (folder / PLAN).exists() and (folder / PLAN).read_text() != described:
        raise InputError(f"output folder {folder}: it holds a training with other options; choose another folder")
    names = WEIGHTS, CHECKPOINT, HISTORY, CURVES
    check_outputs(folder, names, names if (folder / PLAN).exists() else (), overwrite=True)
    trainer = Trainer(plan, folder, chosen)
    datasets = load_datasets(plan, str(chosen), say)
    with atomic_write(folder / PLAN) as scratch:
        scratch.write_text(described)
    trainer.run(*datasets, say)
    return folder / WEIGHTS


class Trainer:
    """Carries out a `plan` on a `device`, from the checkpoint in `folder` if there is one."""

    def __init__(self, plan: Plan, folder: Path, device: torch.device) -> None:
        self._plan, self._folder, self._device = plan, folder, device
        start = plan.weights or (SHIPPED if plan.pairs else None)
        self._is_started = start is not None
        with torch.random.fork_rng([]):
            torch.manual_seed(plan.seed)
            self._gan = GAN(load_generator(start, device) if start else Generator()).to(device)
        generator = self._gan.generator
        judges = [self._gan.discriminators[name] for name in plan.discriminators.names]
        parts = {
            "encoders": [*generator.mr_encoder.parameters(), *generator.us_encoder.parameters()],
            "decoder": list(generator.decoder.parameters()),
            "discriminators": [each for judge in judges for each in judge.parameters()],
        }
        self._optimisers = {name: OrthogonalAdam(parameters, (0.9, 0.98)) for name, parameters in parts.items()}
        self._pace = _FINE_TUNING_PACE if plan.pairs else 1
        self._history = np.zeros((0, len(COLUMNS)))
        if (folder / CHECKPOINT).exists():
            self._resume(read_tensors(folder / CHECKPOINT, "checkpoint"))

    def run(self, training: Dataset, validation: Dataset, say: Callable[[str], None]) -> None:
        """Learn from `training`, choose the weights by `validation`, and tell `say` of each checkpoint."""
        plan, step = self._plan, int(self._history[-1, 0]) if len(self._history) else 0
        while step < plan.steps:
            is_contrastive = step < plan.contrastive_steps
            first, end = (0, plan.contrastive_steps) if is_contrastive else (plan.contrastive_steps, plan.steps)
            stop = min(step + _STEPS_PER_CHECKPOINT, end)
            # Seeded by the step, so that a resumed training sees what an unbroken one would.
            buffer = ReplayBuffer(training.draw, RandomSource(plan.seed, step))
            random = torch.Generator().manual_seed(step)
            terms = defaultdict(list)
            self._gan.train()
            if self._is_started:  # two examples are too few to normalise by, once a whole training's statistics exist
                self._gan.generator.eval()
            for done in range(step - first, stop - first):
                pace = self._pace * min(1, (done + 1) / 30, 1.5 * (1 - done / (end - first)))
                found = (
                    self._contrastive_step(buffer, pace, random)
                    if is_contrastive
                    else self._adversarial_step(buffer, pace)
                )
                for name, value in found.items():
                    terms[name].append(value.detach())
            step = stop
            row = {name: float(torch.stack(values).mean()) for name, values in terms.items()}
            row = {"step": step, **row, **self._validate(validation, is_contrastive=is_contrastive)}
            self._save(row)
            say(", ".join(f"{name} {value:.5g}" for name, value in row.items()))

    def _contrastive_step(self, buffer: ReplayBuffer, pace: float, random: torch.Generator) -> dict[str, Tensor]:
        batch = buffer.batch(_BATCH, _ENCODER_DEGREES, self._device)
        with self._precision():
            loss = contrastive_loss(self._gan.generator, batch, random)
        self._optimisers["encoders"].descend(loss, pace * _ENCODER_RATE)
        return {"contrastive": loss}

    def _adversarial_step(self, buffer: ReplayBuffer, pace: float) -> dict[str, Tensor]:
        batch = buffer.batch(_BATCH, _DECODER_DEGREES, self._device)
        with self._precision():
            terms = self._gan.loss_terms(batch, self._plan)
        decoder, judges = self._optimisers["decoder"], self._optimisers["discriminators"]
        # Both gradients come from one pass, so both are taken before either side moves.
        gradients = decoder.gradients(_total(terms.generator), keep_graph=True)
        if terms.discriminators:
            judges.descend(_total(terms.discriminators), self._plan.discriminator_pace * pace * _DECODER_RATE)
        decoder.step(gradients, pace * _DECODER_RATE)
        return terms.generator | terms.discriminators

    @torch.no_grad()
    def _validate(self, dataset: Dataset, *, is_contrastive: bool) -> dict[str, float]:
        self._gan.eval()
        buffer, random = ReplayBuffer(dataset.draw, RandomSource(0)), torch.Generator().manual_seed(0)
        batches = (
            buffer.batch(_BATCH, _DECODER_DEGREES, self._device)
            for _ in range(min(_VALIDATION_BATCHES, self._plan.steps))
        )
        if is_contrastive:
            losses = [float(contrastive_loss(self._gan.generator, batch, random)) for batch in batches]
            return {"validation_contrastive": float(np.mean(losses))}
        return {"validation_error_mm": float(np.mean([self._gan.error_mm(batch) for batch in batches]))}

    def _save(self, row: dict[str, float]) -> None:
        if not np.isfinite(list(row.values())).all():
            raise FloatingPointError("the training diverged; the last checkpoint is kept")
        measure = list(row)[-1]
        if not np.any(self._history[:, COLUMNS.index(measure)] <= row[measure]):
            write_tensors(self._folder / WEIGHTS, self._gan.generator.state_dict())
        self._history = np.vstack([self._history, [row.get(name, np.nan) for name in COLUMNS]])
        history = {
            "history": torch.tensor(np.nan_to_num(self._history)),
            "used": torch.tensor(np.isfinite(self._history)),
        }
        write_tensors(self._folder / CHECKPOINT, self._state() | history)
        write_curves(self._history, self._folder)

    def _resume(self, saved: dict[str, Tensor]) -> None:
        try:
            for name, tensor in self._state().items():
                tensor.copy_(saved[name])
            self._history = saved["history"].where(saved["used"], torch.nan).numpy()
        except (KeyError, RuntimeError):
            raise InputError(
                f"checkpoint {self._folder / CHECKPOINT}: it does not fit; choose another folder"
            ) from None

    def _state(self) -> dict[str, Tensor]:
        moments = {
            f"{part}.{name}": each
            for part, optimiser in self._optimisers.items()
            for name, each in optimiser.state().items()
        }
        return {**self._gan.state_dict(), **{f"optimiser.{name}": each for name, each in moments.items()}}

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._plan.mixed_precision)


def _total(terms: dict[str, Tensor]) -> Tensor:
    return torch.stack(list(terms.values())).sum()
