"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from neuralreg.errors import InputError
from neuralreg.settings import Preset, Region, Similarity

Output = Annotated[Path, typer.Option("--output", "-o", help="The result folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")]
PresetOption = Annotated[Preset, typer.Option(case_sensitive=False, help="Speed against accuracy.")]
RegionOption = Annotated[
    Region, typer.Option(case_sensitive=False, help="What to register in an image without a mask.")
]
SimilarityOption = Annotated[Similarity, typer.Option(case_sensitive=False, help="ncc for one modality, nmi for two.")]
Prealign = Annotated[bool, typer.Option(help="Search for a rigid alignment first.")]
Steps = Annotated[int | None, typer.Option(help="Optimiser steps, in place of the preset's.")]
Weights = Annotated[Path | None, typer.Option(help="Weights from `neuralreg train`.")]
Seed = Annotated[int, typer.Option(help="The same seed on the same machine gives the same result.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Initial = Annotated[Path | None, typer.Option(help="An ITK transform from fixed to moving points to start from.")]
Mask = Annotated[Path | None, typer.Option(help="The region to register, on any grid.")]
Exclude = Annotated[Path | None, typer.Option(help="A region to leave out, on any grid.")]
Points = Annotated[Path | None, typer.Option(help="Points that measure the error. They never steer the fit.")]
Labels = Annotated[Path | None, typer.Option(help="A label map that measures Dice and surface distance.")]
Structures = Annotated[
    list[str] | None,
    typer.Option("--structure", metavar="NAME=MASK", help="A structure on the moving image to report on. Repeatable."),
]
Label = Annotated[str | None, typer.Option(help="A case label for the report and result.json, which name no file.")]
Series = Annotated[str | None, typer.Option(help="Which series to take from a DICOM folder that holds several.")]
LandmarkSpace = Annotated[
    str | None, typer.Option(help="lps, ras, voxel0 or voxel1, for point files that do not state their space.")
]


def parse_structures(entries: list[str] | None) -> dict[str, Path]:
    """Named by the user, because a file's name often names the patient."""
    structures = {}
    for entry in entries or []:
        name, _, path = entry.partition("=")
        if not name or not path or name in structures:
            raise InputError(f"--structure: got {entry!r}; give NAME=MASK, with a different name for each")
        structures[name] = Path(path)
    return structures
