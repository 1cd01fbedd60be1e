"""`neuralreg demo`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import SimpleITK as sitk
import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import conclude, progress_bar
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import map_points
from neuralreg.registration import register
from neuralreg.settings import Settings


def run(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Keep the result in this folder.")] = None,
    preset: options.PresetOption = Settings.preset,
    seed: options.Seed = Settings.seed,
    device: options.Device = Settings.device,
    overwrite: options.Overwrite = False,
) -> None:
    """Register a generated breathing chest whose true motion is known, and print the true error."""
    from neuralreg.phantoms.breathing import breathing_phantom

    settings = Settings(preset=preset, seed=seed, device=device)
    if output:
        options.check_result_destination(output, [], overwrite=overwrite)
    with progress_bar() as on_progress:
        phantom = breathing_phantom()
        result = register(phantom.fixed, phantom.moving, settings=settings, on_progress=on_progress)
        if output:
            result.save(output, overwrite)
    points = Grid.of(phantom.fixed_mask).points_mm(sitk.GetArrayViewFromImage(phantom.fixed_mask) > 0)[::11]
    truth = phantom.fixed_to_moving(points)
    before, after = (
        np.linalg.norm(mapped - truth, axis=1).mean() for mapped in (points, map_points(result.fixed_to_moving, points))
    )
    typer.echo(f"True error in the lungs: {before:.2f} mm before, {after:.2f} mm after.")
    conclude(result)
