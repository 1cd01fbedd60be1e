"""`neuralreg train`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.research.training.plan import Discriminators, LossSet, Plan
from neuralreg.settings import BrainShiftSettings


@options.with_settings(BrainShiftSettings, "seed", "device")
def run(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for weights, checkpoints and curves.")],
    heads: Annotated[Path | None, typer.Option(help="Whole-head label maps, in FreeSurfer's numbering.")] = None,
    real_mr: Annotated[Path | None, typer.Option(help="Real MRs: SUBJECT_T1, other contrasts, SUBJECT_seg.")] = None,
    sweeps: Annotated[Path | None, typer.Option(help="Real sweeps, without their MRs.")] = None,
    pairs: Annotated[Path | None, typer.Option(help="Your own pairs: a folder a patient, with mr* and us*.")] = None,
    weights: Annotated[Path | None, typer.Option(help="Starting weights. With --pairs, the shipped ones.")] = None,
    contrastive_steps: Annotated[int, typer.Option(help="Steps for the encoders.")] = Plan.contrastive_steps,
    adversarial_steps: Annotated[int, typer.Option(help="Steps for the decoder.")] = Plan.adversarial_steps,
    loss_set: Annotated[LossSet, typer.Option(case_sensitive=False, help="As in the paper.")] = Plan.loss_set,
    adversarial_weight: Annotated[float, typer.Option(help="The Bayesian term has 1.")] = Plan.adversarial_weight,
    discriminator_pace: Annotated[float, typer.Option(help="The generator's is 1.")] = Plan.discriminator_pace,
    mixed_precision: Annotated[bool, typer.Option(help="Faster on hardware with bfloat16.")] = Plan.mixed_precision,
    discriminators: Annotated[
        Discriminators, typer.Option(case_sensitive=False, help="Which take part, for an ablation.")
    ] = Plan.discriminators,
    *,
    settings: BrainShiftSettings,
) -> None:
    """Train the brain-shift generator. The same command resumes an interrupted training."""
    plan = Plan(
        heads,
        real_mr,
        sweeps,
        pairs,
        weights,
        contrastive_steps,
        adversarial_steps,
        loss_set,
        adversarial_weight,
        discriminator_pace,
        mixed_precision,
        settings.seed,
        discriminators,
    )
    from neuralreg.research.training.trainer import train  # imports torch

    typer.echo(f"The best weights are in {train(plan, output, settings.device, typer.echo)}.")
