"""`neuralreg register`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import conclude, progress_bar
from neuralreg.results.folder import check_destination
from neuralreg.settings import Settings
from neuralreg.workflows.pair import register


def run(
    fixed: Annotated[Path, typer.Argument(help="The image that stays in place.")],
    moving: Annotated[Path, typer.Argument(help="The image that is aligned with it.")],
    output: options.Output,
    fixed_mask: options.Mask = None,
    moving_mask: options.Mask = None,
    fixed_exclude: options.Exclude = None,
    moving_exclude: options.Exclude = None,
    fixed_landmarks: options.Points = None,
    moving_landmarks: options.Points = None,
    landmark_space: options.LandmarkSpace = None,
    fixed_labels: options.Labels = None,
    moving_labels: options.Labels = None,
    structure: options.Structures = None,
    fixed_series: options.Series = None,
    moving_series: options.Series = None,
    initial: options.Initial = None,
    preset: options.PresetOption = Settings.preset,
    region: options.RegionOption = Settings.region,
    similarity: options.SimilarityOption = Settings.similarity,
    prealign: options.Prealign = Settings.prealign,
    steps: options.Steps = Settings.steps,
    seed: options.Seed = Settings.seed,
    device: options.Device = Settings.device,
    label: options.Label = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Align MOVING with FIXED, and write the transform, the warped image and the uncertainty."""
    settings = Settings(preset, similarity, region, prealign, seed, device, steps)
    structures = options.parse_structures(structure)
    masks = fixed_mask, moving_mask, fixed_exclude, moving_exclude, fixed_labels, moving_labels, *structures.values()
    inputs = fixed, moving, *masks, fixed_landmarks, moving_landmarks, initial
    check_destination(output, inputs, overwrite=overwrite, landmarks=bool(fixed_landmarks))
    with progress_bar() as on_progress:
        result = register(
            fixed,
            moving,
            fixed_mask=fixed_mask,
            moving_mask=moving_mask,
            fixed_exclude=fixed_exclude,
            moving_exclude=moving_exclude,
            fixed_landmarks=fixed_landmarks,
            moving_landmarks=moving_landmarks,
            landmark_space=landmark_space,
            fixed_labels=fixed_labels,
            moving_labels=moving_labels,
            structures=structures,
            fixed_series=fixed_series,
            moving_series=moving_series,
            initial=initial,
            settings=settings,
            on_progress=on_progress,
        )
        result.labelled(label).save(output, overwrite)
    conclude(result)
