"""`neuralreg demo`."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import numpy as np
import SimpleITK as sitk
import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import print_outcome, progress_bar
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.results.destination import check_destination
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.workflows.brain_shift import correct_brain_shift
from neuralreg.workflows.pair import register


class Phantom(StrEnum):
    BREATHING = "breathing"
    BRAINSHIFT = "brainshift"


@options.with_settings(Settings, "preset", "seed", "device")
def run(
    case: Annotated[
        Phantom, typer.Argument(case_sensitive=False, help="Which phantom to generate.")
    ] = Phantom.BREATHING,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Keep the result in this folder.")] = None,
    *,
    settings: Settings,
    overwrite: options.Overwrite = False,
) -> None:
    """Register a generated phantom whose true motion is known, and print the true error."""
    if output:
        check_destination(output, overwrite=overwrite)
    true_transform: Callable[[np.ndarray], np.ndarray]
    with progress_bar() as on_progress:
        if case is Phantom.BREATHING:
            chest = breathing_phantom()
            result = register(chest.fixed, chest.moving, settings=settings, on_progress=on_progress)
            place, region, true_transform = "lungs", chest.fixed_mask, chest.fixed_to_moving
        else:
            head, shift_settings = brain_shift_phantom(), BrainShiftSettings(seed=settings.seed, device=settings.device)
            result = correct_brain_shift(head.mr, head.us, settings=shift_settings, on_progress=on_progress)
            place, region, true_transform = "sweep", head.us, head.us_to_mr
        if output:
            result.save(output, overwrite)
    points = Grid.of(region).points_mm(sitk.GetArrayViewFromImage(region) > 0, stride=3)
    before, after = (
        np.linalg.norm(mapped - true_transform(points), axis=1).mean()
        for mapped in (points, map_points(result.fixed_to_moving, points))
    )
    typer.echo(f"True error in the {place}: {before:.2f} mm before, {after:.2f} mm after.")
    print_outcome(result)
