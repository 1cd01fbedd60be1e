"""DICOM files of any kind, opened with pydicom."""

import itertools
import os
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from neuralreg.errors import InputError
from neuralreg.io.named_parts import split_names
from neuralreg.io.refusals import DAMAGED

if TYPE_CHECKING:
    from pydicom import Dataset

MAX_FILES = 50_000
STORAGE = "1.2.840.10008.5.1.4.1.1."
"""How the UID of each standard class of stored object begins."""

Kind = Literal["dose", "structures", "registration"]
_KINDS: dict[str, Kind] = {
    STORAGE + "481.2": "dose",
    STORAGE + "481.3": "structures",
    STORAGE + "66.4": "structures",
    STORAGE + "66.7": "structures",
    STORAGE + "66.1": "registration",
    STORAGE + "66.3": "registration",
}
_PIXEL_DATA = "PixelData", "FloatPixelData", "DoubleFloatPixelData"
UNDEFINED_LENGTH = 0xFFFFFFFF


def is_dicom(path: Path) -> bool:
    """Whether the file at `path` has the DICM mark or, as old files do, starts with one of the first elements."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or start[:2] in (b"\2\0", b"\x08\0", b"\0\x08") or start[:4] == b"DICM"


@contextmanager
def parsing() -> Iterator[None]:
    """Use a dataset in this block. pydicom parses each value when it is first used, and may fail or warn then."""
    from pydicom.errors import BytesLengthException, InvalidDicomError

    broken = InvalidDicomError, BytesLengthException, EOFError, NotImplementedError, struct.error, zlib.error
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pydicom")  # real files bend many rules that do not matter here
        try:
            yield
        except InputError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            raise InputError("a value that DICOM requires is missing or invalid; export the file again") from error
        except (*broken, RecursionError, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise InputError(DAMAGED) from error


def read_dataset(path: Path, pixels: bool = False) -> "Dataset":
    """Read the DICOM file at `path`. Unless `pixels` is set, long values stay on disk until they are used."""
    import pydicom
    from pydicom import uid

    if not is_dicom(path):
        raise InputError("it is no DICOM file")
    with parsing():
        dataset = pydicom.dcmread(path, defer_size=None if pixels else 4096, force=True)
        if not dataset.file_meta.get("TransferSyntaxUID"):
            syntaxes = {(True, True): uid.ImplicitVRLittleEndian, (False, True): uid.ExplicitVRLittleEndian}
            dataset.file_meta.TransferSyntaxUID = syntaxes.get(dataset.original_encoding, uid.ExplicitVRBigEndian)  # type: ignore[arg-type]
        if dataset.file_meta.TransferSyntaxUID != uid.DeflatedExplicitVRLittleEndian and _is_cut(dataset, path):
            raise InputError(DAMAGED)
    return dataset


def has_pixels(dataset: "Dataset") -> bool:
    return any(keyword in dataset for keyword in _PIXEL_DATA)


def stated_class(path: Path) -> str:
    """The SOP class of the file at `path`, even if its end is cut off. Empty if it states none."""
    if is_dicom(path):
        from pydicom.filereader import read_partial  # slow to import

        with suppress(InputError), parsing(), path.open("rb") as file:
            start = read_partial(file, lambda tag, *_: tag > 0x00080016, force=True)
            return str(start.file_meta.get("MediaStorageSOPClassUID") or start.get("SOPClassUID") or "")
    return ""


def class_name(dataset: "Dataset") -> str:
    """What a `dataset` is, such as "RT Plan Storage"."""
    from pydicom.uid import UID

    with parsing():
        return UID(text_of(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID"))).name


def kind_of_class(sop_class: str) -> Kind | None:
    return _KINDS.get(sop_class)


def object_kind(source: str | os.PathLike[str]) -> Kind | None:
    """What the DICOM file at `source` holds, or all the DICOM files of a folder. None for a scan or any other file."""
    path, _ = split_names(source)
    if not path.exists():
        return None
    kinds = set()
    for sop_class in filter(None, map(stated_class, files_in(path))):
        # Plans come along with doses and structures.
        if sop_class in _KINDS or not sop_class.startswith(STORAGE + "481."):
            kinds.add(kind_of_class(sop_class))
        if len(kinds) > 1 or None in kinds:
            return None
    return next(iter(kinds), None)


def files_of_kind(path: Path, kind: Kind) -> list[Path]:
    """The objects of this `kind` in and below the folder `path`, or that file if it is one."""
    return [file for file in files_in(path) if kind_of_class(stated_class(file)) == kind]


def files_in(path: Path, pattern: str = "**/*") -> list[Path]:
    """The files that match `pattern` in the folder `path` and are not hidden, or that file itself."""
    if not path.is_dir():
        return [path]
    paths = list(itertools.islice(path.glob(pattern), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(f"the folder holds more than {MAX_FILES:,} files, which is the limit; give one series' folder")
    return sorted(each for each in paths if each.is_file() and not each.name.startswith("."))


def text_of(value: object) -> str:
    """An element's `value` as one printable line, with a backslash between the items of a list."""
    from pydicom.multival import MultiValue

    items = value if isinstance(value, MultiValue | list) else [] if value is None else [value]
    text = "\\".join(map(str, items)).strip(" \0")
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)


def _is_cut(dataset: "Dataset", path: Path) -> bool:
    """Whether the last element promises more bytes than there are, which pydicom lets pass."""
    from pydicom.dataelem import RawDataElement

    if not dataset:
        return True
    last = dataset.get_item(list(dataset.keys())[-1], keep_deferred=True)
    if not isinstance(last, RawDataElement) or last.length == UNDEFINED_LENGTH:
        return False
    # Stray bytes after whole pixels do no harm.
    is_stray = has_pixels(dataset) and not any(last.tag == keyword for keyword in _PIXEL_DATA)
    return not is_stray and last.value_tell + last.length > path.stat().st_size
