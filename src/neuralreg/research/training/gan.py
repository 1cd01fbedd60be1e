"""The generator and its two discriminators, and their losses."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from neuralreg.brainshift.discriminators import Discriminator
from neuralreg.brainshift.generator import CELL_STRIDE, Generator, network_input
from neuralreg.brainshift.posterior import Posterior
from neuralreg.fields.volume import subsampled
from neuralreg.research.training import losses
from neuralreg.research.training.examples import TrainingBatch, warp
from neuralreg.research.training.plan import LossSet, Plan


class LossTerms(NamedTuple):
    """Named, weighted loss terms."""

    generator: dict[str, Tensor]
    discriminators: dict[str, Tensor]


class GAN(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator
        self.discriminators = nn.ModuleDict({name: Discriminator() for name in ("d1", "d2")})

    def register(self, batch: TrainingBatch) -> tuple[Posterior, Tensor, Tensor]:
        """Give the posterior for a `batch`, and its ultrasound and MR features. The encoders are frozen."""
        with torch.no_grad():
            us = self.generator.us_encoder.eval()(batch.us, batch.us_mask)
            mr = self.generator.mr_encoder.eval()(batch.mr, batch.mr_mask)
        return self.generator.decoder(us, mr), us, mr

    def loss_terms(self, batch: TrainingBatch, plan: Plan) -> LossTerms:
        """Compute both sides' losses on a `batch`, with the loss set and weights of the `plan`."""
        posterior, us_features, mr_features = self.register(batch)
        us, mr = (network_input(*each)[:, :1] for each in ((batch.us, batch.us_mask), (batch.mr, batch.mr_mask)))
        # Real and fake pass through one resampler and one mask, so that neither gives itself away.
        registered, aligned, plausible = (
            warp(mr, shift) * batch.us_mask for shift in (posterior.mean_mm, batch.truth_mm, batch.prior_draw_mm)
        )
        is_bayesian, inside = plan.loss_set is LossSet.BAYESIAN, subsampled(batch.us_mask, CELL_STRIDE)
        terms = LossTerms({}, {})
        examples = {"d1": (us, [aligned, registered, plausible]), "d2": (mr * batch.us_mask, [plausible, registered])}
        for name in plan.discriminators.names:
            source, images = examples[name]
            # In one batch, or batch normalisation would erase the difference between them.
            scores = self.discriminators[name](source.repeat(len(images), 1, 1, 1, 1), torch.cat(images))
            real, fake, *misaligned = scores.chunk(len(images))
            weight = plan.adversarial_weight if is_bayesian else 1
            terms.generator[f"fooling_{name}"] = weight * losses.generator_adversarial_loss(fake, inside)
            terms.discriminators[name] = losses.discriminator_loss(real, fake, inside)
            if misaligned:
                errors_mm = (batch.prior_draw_mm - batch.truth_mm).norm(dim=1, keepdim=True)
                terms.discriminators[name] += losses.misalignment_loss(misaligned[0], errors_mm, inside)
            if is_bayesian:
                with torch.autocast(us.device.type, enabled=False):
                    informations = [
                        losses.mutual_information(source, each, batch.us_mask) for each in (registered, images[0])
                    ]
                terms.discriminators[f"information_{name}"] = losses.discriminator_information_loss(fake, *informations)
                if name == "d1":
                    terms.generator["information"] = 1 - informations[0].mean()
        if is_bayesian:
            with torch.autocast(us.device.type, enabled=False):
                terms.generator["bayesian"] = losses.bayesian_loss(posterior, us_features, mr_features, batch)
        return terms

    @torch.no_grad()
    def error_mm(self, batch: TrainingBatch) -> float:
        """Measure the mean distance between the decoded and the true displacement within a `batch`'s sweeps."""
        errors = (self.register(batch)[0].mean_mm - batch.truth_mm).norm(dim=1, keepdim=True)
        return float(errors[subsampled(batch.us_mask, CELL_STRIDE) > 0].mean())
