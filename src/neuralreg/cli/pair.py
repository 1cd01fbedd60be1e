"""`neuralreg register` and `neuralreg brainshift`, whose options are their engine's inputs and settings."""

from collections.abc import Callable
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from neuralreg.cli import options
from neuralreg.cli.terminal import print_outcome, progress_bar
from neuralreg.engines import Engine
from neuralreg.errors import InputError
from neuralreg.inputs import Input, Kind
from neuralreg.io.dicom.objects import object_kind
from neuralreg.io.masks import structure_sources
from neuralreg.results.destination import check_destination
from neuralreg.results.folder import RECORD
from neuralreg.workflows.entry_points import ENTRY_POINTS


def command_for(engine: Engine) -> Callable[..., None]:
    def run(
        output: options.Output,
        settings: Any,
        label: Annotated[str | None, typer.Option(help="A case label for the report, which names no file.")] = None,
        overwrite: options.Overwrite = False,
        **inputs: Any,
    ) -> None:
        files = []
        for keyword, each in engine.keywords.items():
            if each.kind is Kind.STRUCTURES:
                inputs[keyword] = _named_paths(inputs[keyword] or [])
                files += inputs[keyword].values()
            elif each.kind is Kind.IMAGES:
                inputs[keyword] = inputs[keyword] or None
                files += inputs[keyword] or []
            elif each.kind is not Kind.TEXT and inputs[keyword]:
                files.append(inputs[keyword] / RECORD if each.kind is Kind.RESULT else inputs[keyword])
        has_landmarks = any(value for keyword, value in inputs.items() if keyword.endswith("landmarks"))
        check_destination(output, files, overwrite=overwrite, landmarks=has_landmarks)
        with progress_bar() as on_progress:
            result = ENTRY_POINTS[engine.name](**inputs, settings=settings, on_progress=on_progress)
            result.labelled(label).save(output, overwrite)
        print_outcome(result)

    run.__doc__ = engine.summary
    keywords = dict.fromkeys([*map(engine.keyword, engine.side_names), *engine.keywords])
    with_inputs = options.with_parameters(run, "inputs", [_parameter(each, engine.keywords[each]) for each in keywords])
    return options.with_settings(engine.settings_type)(with_inputs)


def _parameter(keyword: str, wanted: Input) -> Parameter:
    if wanted.role == wanted.side:
        return options.parameter(keyword, Annotated[Path, typer.Argument(help=wanted.help)], Parameter.empty)
    if wanted.kind is Kind.STRUCTURES:
        option = typer.Option(
            f"--{wanted.noun}", metavar="NAME=MASK", help=f"{wanted.help} Repeatable. RS.dcm#NAME needs no NAME=."
        )
        return options.parameter(keyword, Annotated[list[str] | None, option], None)
    value_type: Any = {Kind.TEXT: str, Kind.IMAGES: list[Path]}.get(wanted.kind, Path)
    return options.parameter(keyword, Annotated[value_type | None, typer.Option(help=wanted.help)], None)


def _named_paths(entries: list[str]) -> dict[str, Path]:
    """Parse NAME=MASK entries. The user gives each name, because a file's name often names the patient."""
    paths: dict[str, Path] = {}
    for entry in entries:
        if object_kind(entry) == "structures":  # a DICOM file's structures have names of their own
            named = structure_sources(entry, "--structure")
        else:
            name, _, path = entry.partition("=")
            named = {name: Path(path)} if name and path else {}
        if not named or named.keys() & paths.keys():
            raise InputError(f"--structure: got {entry!r}; give NAME=MASK, with a different name for each")
        paths |= named
    return paths
