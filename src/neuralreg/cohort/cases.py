"""What one row of a manifest asks for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from neuralreg.errors import InputError
from neuralreg.io.point_list import SPACES, quoted
from neuralreg.io.refusals import naming_input
from neuralreg.settings import BrainShiftSettings, Settings

REGISTER, BRAIN_SHIFT = "register", "brainshift"
STRUCTURE_PREFIX = "structure:"

_SIDES = {REGISTER: ("fixed", "moving"), BRAIN_SHIFT: ("us", "mr")}
_PER_SIDE = ("", "_mask", "_exclude", "_landmarks", "_labels", "_series")
_FURTHER_INPUTS = {
    REGISTER: ("initial", "landmark_space"),
    BRAIN_SHIFT: ("initial", "landmark_space", "landmarks", "earlier_us", "earlier_result", "weights"),
}
_INPUTS = {
    kind: (*(side + part for side in sides for part in _PER_SIDE), *_FURTHER_INPUTS[kind])
    for kind, sides in _SIDES.items()
}
_SETTINGS: dict[str, type[Settings | BrainShiftSettings]] = {REGISTER: Settings, BRAIN_SHIFT: BrainShiftSettings}
_SETTING_NAMES = {kind: tuple(field.name for field in fields(settings)) for kind, settings in _SETTINGS.items()}
COLUMNS = frozenset({"id", "kind", "label"}.union(*_INPUTS.values(), *_SETTING_NAMES.values()))

_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class CohortCase:
    id: str
    kind: str
    files: Mapping[str, Path]
    options: Mapping[str, str]
    """Like `files`, keyed by the keywords of `register` or `correct_brain_shift`."""
    structures: Mapping[str, Path]
    settings: Settings | BrainShiftSettings
    label: str | None


def parse_case(cells: Mapping[str, str], folder: Path, defaults: Mapping[str, Any]) -> CohortCase:
    """From a row's filled cells by column, with paths relative to `folder`. `defaults` stand in for empty cells."""
    kind = _kind(cells)
    given = _in_words_of(kind, cells)
    settings = {name: defaults[name] for name in _SETTING_NAMES[kind] if name in defaults}
    options = {name: defaults[name] for name in ("landmark_space",) if name in defaults}
    files, structures = {}, {}
    for column, cell in given.items():
        if column.startswith(STRUCTURE_PREFIX):
            structures[column.removeprefix(STRUCTURE_PREFIX)] = _existing(folder, column, cell)
        elif column in _SETTING_NAMES[kind]:
            settings[column] = _setting(cell, getattr(_SETTINGS[kind], column))
        elif column in _INPUTS[kind] and column.endswith(("_series", "_space")):
            options[column] = cell
        elif column in _INPUTS[kind]:
            files[column] = _existing(folder, column, cell)
        elif column not in ("id", "kind", "label"):
            raise InputError(f"{column}: it does not apply to the kind {kind}; empty the cell, or correct the kind")
    for part in ("", "_landmarks", "_labels"):
        missing = [side + part for side in _SIDES[kind] if side + part not in files]
        if len(missing) == 1 or (missing and not part):
            raise InputError(f"{missing[0]}: the cell is empty; give a file for both images")
    if options.get("landmark_space", SPACES[0]).lower() not in SPACES:
        raise InputError(f"landmark_space: got {quoted(options['landmark_space'])}; give one of {', '.join(SPACES)}")
    return CohortCase(cells["id"], kind, files, options, structures, _SETTINGS[kind](**settings), cells.get("label"))


def _kind(cells: Mapping[str, str]) -> str:
    if "kind" not in cells:
        return BRAIN_SHIFT if cells.keys() & _SIDES[BRAIN_SHIFT] else REGISTER
    kind = re.sub(r"[ _-]", "", cells["kind"].lower())
    if kind not in _SIDES:
        raise InputError(f"kind: {quoted(cells['kind'])} is unknown; write {REGISTER} or {BRAIN_SHIFT}")
    return kind


def _in_words_of(kind: str, cells: Mapping[str, str]) -> dict[str, str]:
    """For brain shift, fixed stands for the ultrasound and moving for the MR, so both kinds can share columns."""
    renamed = {
        general + part: own + part
        for general, own in zip(_SIDES[REGISTER], _SIDES[kind], strict=True)
        for part in _PER_SIDE
        if general != own
    }
    for general, own in renamed.items():
        if general in cells and own in cells:
            raise InputError(f"{general} and {own}: they name the same input; empty one of the cells")
    return {renamed.get(column, column): cell for column, cell in cells.items()}


def _existing(folder: Path, column: str, cell: str) -> Path:
    # A manifest made on Windows often runs on a Linux cluster.
    path = folder / cell.replace("\\", "/").replace("\0", "")
    with naming_input(column, path):
        path.stat()
    return path


def _setting(cell: str, default: object) -> object:
    """What is neither a switch nor a whole number stays text, for the settings to judge."""
    number = re.fullmatch(r"(\d{1,12})([.,]0{1,2})?", cell)
    text = number[1] if number else cell.lower()
    if isinstance(default, bool):
        return _SWITCHES.get(text, cell)
    return int(text) if number else cell
