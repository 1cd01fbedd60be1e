"""What one row of a manifest asks for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from pathlib import Path
from typing import Any

from neuralreg.engines import ENGINES, INR, Engine
from neuralreg.errors import InputError
from neuralreg.inputs import SIDES, Kind
from neuralreg.io.named_parts import split_names
from neuralreg.io.points.point_list import SPACES
from neuralreg.io.text import quoted
from neuralreg.settings import BrainShiftSettings, Settings
from neuralreg.workflows.case import PAIRED_KINDS

STRUCTURE_PREFIX = "structure:"
_ENGINES = {engine.command: engine for engine in ENGINES}
COLUMNS = frozenset(
    {"id", "kind", "label"}
    | {keyword for engine in ENGINES for keyword, each in engine.keywords.items() if each.kind is not Kind.STRUCTURES}
    | {setting.name for engine in ENGINES for setting in fields(engine.settings_type)}
)
_SWITCHES = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class CohortCase:
    id: str
    kind: str
    """The engine's command."""
    files: Mapping[str, Path]
    options: Mapping[str, str]
    """Inputs that are text. Like `files`, they are keyed by the keywords of `register` or `correct_brain_shift`."""
    structures: Mapping[str, Path]
    settings: Settings | BrainShiftSettings
    label: str | None

    @property
    def engine(self) -> Engine:
        return _ENGINES[self.kind]

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that the case reads."""
        return [split_names(each)[0] for each in (*self.files.values(), *self.structures.values())]


def parse_case(cells: Mapping[str, str], folder: Path, defaults: Mapping[str, Any]) -> CohortCase:
    """Turn a row's filled `cells` into a case, with paths relative to `folder` and `defaults` for empty cells."""
    engine = _engine(cells)
    inputs, setting_names = engine.keywords, [setting.name for setting in fields(engine.settings_type)]
    settings = {name: defaults[name] for name in setting_names if name in defaults}
    options = {name: defaults[name] for name in inputs if name in defaults}
    files, structures = {}, {}
    for column, cell in _in_words_of(engine, cells).items():
        if column.startswith(STRUCTURE_PREFIX):
            structures[column.removeprefix(STRUCTURE_PREFIX)] = _existing(folder, column, cell)
        elif column in setting_names:
            settings[column] = _setting(cell, getattr(engine.settings_type, column))
        elif column in inputs and inputs[column].kind is Kind.TEXT:
            options[column] = cell
        elif column in inputs:
            files[column] = _existing(folder, column, cell)
        elif column not in ("id", "kind", "label"):
            remedy = "empty the cell, or correct the kind"
            raise InputError(f"{column}: it does not apply to the kind {engine.command}; {remedy}")
    for keyword, each in inputs.items():
        is_needed = each.role in SIDES or (each.kind in PAIRED_KINDS and engine.keyword(each.counterpart) in files)
        if is_needed and keyword not in files:
            raise InputError(f"{keyword}: the cell is empty; give a file for both images")
    if options.get("landmark_space", SPACES[0]).lower() not in SPACES:
        raise InputError(f"landmark_space: got {quoted(options['landmark_space'])}; give one of {', '.join(SPACES)}")
    checked = engine.settings_type(**settings)
    return CohortCase(cells["id"], engine.command, files, options, structures, checked, cells.get("label"))


def _engine(cells: Mapping[str, str]) -> Engine:
    if "kind" not in cells:
        return next((engine for engine in ENGINES[::-1] if cells.keys() & map(engine.keyword, SIDES)), INR)
    if (kind := re.sub(r"[ _-]", "", cells["kind"].lower())) not in _ENGINES:
        raise InputError(f"kind: {quoted(cells['kind'])} is unknown; write {' or '.join(_ENGINES)}")
    return _ENGINES[kind]


def _in_words_of(engine: Engine, cells: Mapping[str, str]) -> dict[str, str]:
    """Rename columns to the engine's keywords, such as `moving` to `mr`, so that both kinds can share columns."""
    for column in cells:
        if (own := engine.keyword(column)) != column and own in cells:
            raise InputError(f"{column} and {own}: they name the same input; empty one of the cells")
    return {engine.keyword(column): cell for column, cell in cells.items()}


def _existing(folder: Path, column: str, cell: str) -> Path:
    # A manifest made on Windows often runs on a Linux cluster.
    path = folder / cell.replace("\\", "/").replace("\0", "")
    try:
        split_names(path)[0].stat()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{column}: {getattr(error, 'strerror', 'this locale is not UTF-8')}; check the path {path}"
        ) from None
    return path


def _setting(cell: str, default: object) -> object:
    """Read a cell as a switch or a number. Anything else stays text, which the settings check."""
    # A spreadsheet may write 300 as 300.00 or as 3.00E+02.
    if re.fullmatch(r"\d([.,]\d{1,15})?[eE][+-]?\d{1,2}", cell):
        cell = format(Decimal(cell.replace(",", ".")).normalize(), "f")
    number = re.fullmatch(r"(\d{1,12})([.,]0{1,2})?", cell)
    text = number[1] if number else cell.lower()
    if isinstance(default, bool):
        return _SWITCHES.get(text, cell)
    # "1,500" may be one and a half, or have a separator of thousands.
    if not number and re.fullmatch(r"\d{0,6}(\.\d{1,15}|,\d{1,2})", cell):
        return float(cell.replace(",", "."))
    return int(text) if number else cell
