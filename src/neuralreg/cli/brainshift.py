"""`neuralreg brainshift`."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import conclude, progress_bar
from neuralreg.results import folder as result_folder
from neuralreg.settings import BrainShiftSettings
from neuralreg.workflows.brain_shift import correct_brain_shift


def run(
    mr: Annotated[Path, typer.Argument(help="The preoperative MR. It moves.")],
    us: Annotated[Path, typer.Argument(help="The ultrasound sweep, 0 or NaN outside its fan. It stays in place.")],
    output: options.Output,
    mr_mask: options.Mask = None,
    us_mask: options.Mask = None,
    mr_exclude: options.Exclude = None,
    us_exclude: options.Exclude = None,
    landmarks: Annotated[Path | None, typer.Option(help="An MNI .tag file: MR first, then ultrasound.")] = None,
    mr_landmarks: options.Points = None,
    us_landmarks: options.Points = None,
    landmark_space: options.LandmarkSpace = None,
    mr_labels: options.Labels = None,
    us_labels: options.Labels = None,
    structure: options.Structures = None,
    mr_series: options.Series = None,
    us_series: options.Series = None,
    initial: options.Initial = None,
    earlier_us: Annotated[Path | None, typer.Option(help="For a sweep after resection began: an earlier one.")] = None,
    earlier_result: Annotated[Path | None, typer.Option(help="That earlier sweep's result folder.")] = None,
    weights: options.Weights = None,
    rigid_only: Annotated[bool, typer.Option("--rigid-only", help="Deliver a plain linear transform.")] = False,
    seed: options.Seed = BrainShiftSettings.seed,
    device: options.Device = BrainShiftSettings.device,
    label: options.Label = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Correct brain shift: align MR with the intraoperative ultrasound US."""
    settings, structures = BrainShiftSettings(rigid_only, seed, device), options.parse_structures(structure)
    inputs = [mr, us, mr_mask, us_mask, mr_exclude, us_exclude, mr_labels, us_labels, *structures.values()]
    inputs += [landmarks, mr_landmarks, us_landmarks, initial, earlier_us]
    inputs += [earlier_result / result_folder.RECORD] if earlier_result else []
    result_folder.check_destination(output, inputs, overwrite=overwrite, landmarks=bool(landmarks or mr_landmarks))
    with progress_bar() as on_progress:
        result = correct_brain_shift(
            mr,
            us,
            mr_mask=mr_mask,
            us_mask=us_mask,
            mr_exclude=mr_exclude,
            us_exclude=us_exclude,
            landmarks=landmarks,
            mr_landmarks=mr_landmarks,
            us_landmarks=us_landmarks,
            landmark_space=landmark_space,
            mr_labels=mr_labels,
            us_labels=us_labels,
            structures=structures,
            mr_series=mr_series,
            us_series=us_series,
            initial=initial,
            earlier_us=earlier_us,
            earlier_result=earlier_result,
            weights=weights,
            settings=settings,
            on_progress=on_progress,
        )
        result.labelled(label).save(output, overwrite)
    conclude(result)
