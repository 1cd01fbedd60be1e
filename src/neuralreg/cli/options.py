"""Options that several commands share. Those of inputs and settings are made from their one definition."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from neuralreg.engines import BRAIN_SHIFT
from neuralreg.results.identity import DicomIdentity

Command = Callable[..., None]
_HELP = {each.role: each.help for each in BRAIN_SHIFT.inputs}

Output = Annotated[Path, typer.Option("--output", "-o", help="The result folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")]
Weights = Annotated[Path | None, typer.Option(help=_HELP["weights"])]
Mask = Annotated[Path | None, typer.Option(help=_HELP["fixed_mask"])]
Exclude = Annotated[Path | None, typer.Option(help=_HELP["fixed_exclude"])]
Series = Annotated[str | None, typer.Option(help=_HELP["fixed_series"])]
LandmarkSpace = Annotated[str | None, typer.Option(help=_HELP["landmark_space"])]


def with_settings(settings_type: type, *names: str) -> Callable[[Command], Command]:
    """Give a command an option for each named setting, or for each that has a help text. It gets them as `settings`."""
    chosen = [each for each in fields(settings_type) if (each.name in names if names else each.metadata.get("help"))]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            command(settings=settings_type(**{each.name: arguments.pop(each.name) for each in chosen}), **arguments)

        helped = ((each, typer.Option(case_sensitive=False, help=each.metadata["help"])) for each in chosen)
        added = [parameter(each.name, Annotated[each.type, option], each.default) for each, option in helped]
        return with_parameters(run, "settings", added)

    return decorate


def with_identity(*sides: str) -> Callable[[Command], Command]:
    """Give a command the options of a DICOM output that may name these `sides`. It gets them as `identity`."""
    declared: dict[str, tuple[Any, object, str]] = {}
    for side in sides:
        declared[f"{side}_dicom"] = Path | None, None, f"The {side} scan as DICOM, for its patient, study and frame."
        declared[f"{side}_series"] = str | None, None, f"Which series of --{side}-dicom, if it holds several."
    declared["different_patients"] = bool, False, "It is meant that the patient IDs differ."
    declared["allow_failed"] = bool, False, "Write DICOM even if the verdict is failed."

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            command(identity=DicomIdentity(**{name: arguments.pop(name) for name in declared}), **arguments)

        added = []
        for name, (kind, default, text) in declared.items():
            option = typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel="DICOM output")
            added.append(parameter(name, Annotated[kind, option], default))
        return with_parameters(run, "identity", added)

    return decorate


def parameter(name: str, annotation: object, default: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def with_parameters(command: Command, replaced: str, added: list[inspect.Parameter]) -> Command:
    """Typer reads a command's options from its signature, so this puts `added` there in place of `replaced`."""
    parameters = []
    for each in inspect.signature(command).parameters.values():
        parameters += added if each.name == replaced else [each.replace(kind=each.KEYWORD_ONLY)]
    command.__dict__["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
