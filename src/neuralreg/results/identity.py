"""Which patient, study and frame of reference a DICOM output joins, and when none may be written."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom.folder import series_files
from neuralreg.io.dicom.objects import files_in, parsing, read_dataset, text_of
from neuralreg.io.images import ImageSource, is_dicom_source
from neuralreg.io.refusals import naming_input
from neuralreg.quality.verdict import Verdict
from neuralreg.results.loading import matching_image
from neuralreg.results.result import Result
from neuralreg.results.sides import Side

if TYPE_CHECKING:
    from pydicom import Dataset

    from neuralreg.io.dicom_export.scan import Scan

_NEEDED = "StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID", "FrameOfReferenceUID"


@dataclass(frozen=True)
class DicomIdentity:
    """The scans from which a DICOM output takes its patient, study and frame of reference. A result stores none.

    Args:
        fixed_dicom: The DICOM folder of the result's fixed image, or its multi-frame file.
        moving_dicom: The same for the moving image.
        fixed_series: Which series to take if `fixed_dicom` holds several.
        moving_series: The same for `moving_dicom`.
        different_patients: Whether it is meant that the patient IDs differ, as with an atlas.
        allow_failed: Whether to write DICOM even from a result whose verdict is `failed`.
    """

    fixed_dicom: str | os.PathLike[str] | None = None
    moving_dicom: str | os.PathLike[str] | None = None
    fixed_series: str | None = None
    moving_series: str | None = None
    different_patients: bool = False
    allow_failed: bool = False

    def source(self, side: Side) -> Path | None:
        source = self.fixed_dicom if side is Side.FIXED else self.moving_dicom
        return None if source is None else Path(source)

    def files(self) -> list[Path]:
        """All that lies in the named scans' folders, which no output may replace."""
        return [file for source in filter(None, map(self.source, Side)) for file in files_in(source)]

    def check_verdicts(self, results: Iterable[Result]) -> None:
        """Refuse to write DICOM if one of the `results` failed, unless that was allowed."""
        if not self.allow_failed and any(result.verdict == Verdict.FAILED for result in results):
            raise InputError(
                "result: its verdict is failed, so it is not written as DICOM; "
                "register again, or give --allow-failed if you have checked it"
            )

    def scan(self, result: Result, side: Side) -> "Scan":
        """Read the scan that was named for `side`, and refuse it unless it is the image that `result` was made from."""
        from neuralreg.io.dicom_export.scan import Scan

        source, option = self.source(side), f"--{side}-series"
        series = self.fixed_series if side is Side.FIXED else self.moving_series
        if source is None:
            raise InputError(f"output: DICOM needs a patient and a study; name the {side} scan with --{side}-dicom")
        with naming_input(f"{side} DICOM", source):
            if not is_dicom_source(source):
                raise InputError("it is no DICOM; give the folder of that scan")
            headers = [read_dataset(file) for file in series_files(source, series, option)]
            with parsing():
                if missing := [key for key in _NEEDED if not all(each.get(key) for each in headers)]:
                    raise InputError(f"it states no {missing[0]}; export the scan again")
        return Scan(headers, Grid.of(matching_image(result.record, side, source, series, option)))

    def scan_if_named(self, result: Result, side: Side) -> "Scan | None":
        return self.scan(result, side) if self.source(side) else None

    def check_patient(self, header: "Dataset", wanted: "Dataset", name: str) -> None:
        """Refuse the input called `name` if its `header` names another patient than the `wanted` header does."""
        with parsing():
            # Anonymisers may leave every ID empty.
            key = "PatientID" if header.get("PatientID") or wanted.get("PatientID") else "PatientName"
            own, other = text_of(header.get(key)), text_of(wanted.get(key))
        if own != other and not self.different_patients:
            raise InputError(
                f"{name}: its {key} is {own!r}, and the output's would be {other!r}; "
                "check the files, or give --different-patients if that is meant"
            )

    def check_frame(
        self, side: Side, own: "Scan | None", scan: "Scan", frame_of_reference: str, name: str
    ) -> list[str]:
        """Check that the input called `name`, with this `frame_of_reference`, lies on `side`. Returns warnings.

        `scan` is that of the other side. A doubt becomes a refusal if `own`, the scan of `side`, was named too.
        """
        if own is None:
            doubt = (
                f"The input has the {side.other} scan's frame of reference. That is right if both scans share it, "
                f"as the phases of a 4DCT do. Otherwise it does not lie on the {side} side, and must not be carried."
            )
            return [doubt] * (frame_of_reference == scan.frame_of_reference)
        self.check_patient(own.headers[0], scan.headers[0], f"{side} DICOM")
        if frame_of_reference not in ("", own.frame_of_reference):
            raise InputError(
                f"{name}: it is not in the {side} scan's frame of reference; "
                "check --to, and that it was made on that scan"
            )
        return []


def series_description(what: str, results: Iterable[Result]) -> str:
    """Describe a new series that holds `what`, so that the worst verdict of its `results` shows in any list."""
    verdicts = {result.verdict for result in results}
    if Verdict.FAILED in verdicts:
        return f"{what} (FAILED registration)"
    return f"{what} (research{', to review' * (Verdict.REVIEW in verdicts)})"


def is_dicom_name(output: Path) -> bool:
    return output.suffix.lower() == ".dcm"


def header_of(source: ImageSource, series: str | None = None) -> "Dataset | None":
    """The header of the first file of an image at `source`, or of its `series`. None if it is no DICOM."""
    if not (isinstance(source, str | os.PathLike) and is_dicom_source(Path(source))):
        return None
    return read_dataset(series_files(Path(source), series, "--series")[0])
