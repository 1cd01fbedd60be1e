"""What one row of a manifest asks for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from neuralreg.errors import InputError
from neuralreg.io.points.point_list import SPACES
from neuralreg.io.text import quoted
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

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that the case reads."""
        return [*self.files.values(), *self.structures.values()]


def parse_case(cells: Mapping[str, str], folder: Path, defaults: Mapping[str, Any]) -> CohortCase:
    """Turn a row of the manifest into a case, or raise `InputError`.

    Args:
        cells: The row's filled cells, by column.
        folder: The folder that its paths are relative to.
        defaults: The values for empty cells, by column.
    """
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
    try:
        path.stat()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{column}: {getattr(error, 'strerror', 'this locale is not UTF-8')}; check the path {path}"
        ) from None
    return path


def _setting(cell: str, default: object) -> object:
    """Read a cell as a switch or a whole number. Anything else stays text, which the settings check."""
    number = re.fullmatch(r"(\d{1,12})([.,]0{1,2})?", cell)
    text = number[1] if number else cell.lower()
    if isinstance(default, bool):
        return _SWITCHES.get(text, cell)
    return int(text) if number else cell
