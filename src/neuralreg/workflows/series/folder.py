"""A series' folder: `series.json`, and an ordinary result folder for each finished frame. Imports without torch."""

import json
import operator
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.content_hash import InputDescription
from neuralreg.io.atomic import atomic_write
from neuralreg.quality.record import Record
from neuralreg.quality.verdict import Verdict
from neuralreg.report.pages import is_own_page
from neuralreg.results import folder as result_folder
from neuralreg.results.destination import replaced_files
from neuralreg.results.result import Result
from neuralreg.settings import Region
from neuralreg.workflows.series.motion import MOST_STRUCTURES, MotionGauge, StructureMotion
from neuralreg.workflows.series.tracks import Tracks

FORMAT_VERSION = 1
RECORD, TRACKS, INDEX_PAGE, LOCK_FILE = "series.json", "tracks.csv", "index.html", ".series.lock"
POINTS, LABELS, CARRIED, NETWORKS = "points.csv", "labels.nrrd", "carried.npz", "networks.npz"
STRUCTURES, ITV = "structures.csv", "itv.seg.nrrd"
STRUCTURE_COLUMNS = "frame", "verdict", "label", "volume_ml", "moved_l_mm", "moved_p_mm", "moved_s_mm", "name"
ITV_MARK = "neuralreg_itv"
"""A field in the header, which tells this file from one of the user's."""
PENDING = "pending"
_HEADER_BYTES = 2**20


class FrameEntry(TypedDict):
    label: str
    problem: str | None


class SeriesRecord(TypedDict):
    """What `series.json` holds, but for the descriptions of the reference's image, masks and points."""

    format_version: int
    reference: int
    frames: list[FrameEntry]
    point_labels: list[str]
    seeds: int
    settings: dict[str, Any]
    labels: InputDescription | None
    label_names: NotRequired[dict[str, str]]
    """By number, for the labels that have one."""


@dataclass(frozen=True)
class FrameSummary:
    """One frame of a `Series`."""

    index: int
    label: str
    """Its phase or time where the input gives one, and otherwise its index."""
    verdict: str
    """`ok`, `review`, `failed` or `pending`."""
    reasons: tuple[str, ...] = ()
    folder: Path | None = None
    """None while it is pending, and if it could not be registered at all."""
    mean_motion_mm: float | None = None
    mean_uncertainty_mm: float | None = None
    mean_error_bound_mm: float | None = None
    """Like the other two means, over the registered region."""

    @property
    def is_usable(self) -> bool:
        return self.verdict in (Verdict.OK, Verdict.REVIEW)


@dataclass(frozen=True, eq=False)
class Series:
    """What `register_series` and `load_series` return."""

    folder: Path
    reference: int
    frames: tuple[FrameSummary, ...]
    tracks: Tracks | None
    """None if no points were given."""
    structures: tuple[StructureMotion, ...] = ()
    """One for each of the labels that were given."""

    @property
    def verdict(self) -> str:
        """The worst frame's verdict. An unfinished series is never better than `pending`."""
        order = Verdict.OK.value, Verdict.REVIEW.value, PENDING, Verdict.FAILED.value
        return max((frame.verdict for frame in self.frames), key=order.index)


def load_series(folder: str | os.PathLike[str]) -> Series:
    """Read the frames that `register_series` has finished so far in `folder`.

    Raises `InputError` for a newer format, or if any file of a finished frame is missing or has changed.
    """
    stored = SeriesFolder.open(Path(folder))
    stored.check_frames()
    return stored.series()


@dataclass(frozen=True)
class SeriesFolder:
    path: Path
    record: SeriesRecord

    @classmethod
    def open(cls, path: Path) -> "SeriesFolder":
        return cls(path, result_folder.read_versioned(path, RECORD, FORMAT_VERSION, _check_layout))

    @classmethod
    def planned(
        cls, path: Path, frame_labels: Iterable[str], point_labels: Iterable[str], reference: int, **made_from: object
    ) -> "SeriesFolder":
        """Describe a new series without writing it. `made_from` holds its settings and inputs, in JSON's types."""
        frames = [{"label": label, "problem": None} for label in frame_labels]
        record: Any = {
            "format_version": FORMAT_VERSION,
            "reference": reference,
            "frames": frames,
            "point_labels": list(point_labels),
            **made_from,
        }
        return cls(path, record)

    def frame_folder(self, index: int) -> Path:
        return self.path / f"frame-{index:03d}"

    def frame_folders(self) -> list[Path]:
        """List the frame folders that exist, whichever series they are from."""
        return sorted(self.path.glob("frame-[0-9][0-9][0-9]"))

    def frame_record(self, index: int) -> Record | None:
        """Read the `result.json` of frame `index`, or return None if that frame is not finished."""
        folder = self.frame_folder(index)
        return result_folder.read_record(folder) if (folder / result_folder.RECORD).exists() else None

    def has_only_lungs(self) -> bool:
        """Whether a finished frame was registered in the lungs alone, with no mask that asked for it."""
        records = filter(None, map(self.frame_record, range(len(self.record["frames"]))))
        return any(record["region"]["fixed"] == Region.LUNGS for record in records)

    def arrays(self, index: int, name: str) -> dict[str, np.ndarray]:
        """Read the file `name`, which is `CARRIED` or `NETWORKS`, of the finished frame `index`."""
        folder = self.frame_folder(index)
        with np.load(result_folder.checked_file(folder, result_folder.read_record(folder), name)) as arrays:
            return dict(arrays)

    def check_frames(self) -> None:
        """Raise `InputError` if a finished frame has lost a file, or one has changed."""
        for folder in map(self.frame_folder, range(len(self.record["frames"]))):
            try:
                if (folder / result_folder.RECORD).exists():
                    result_folder.read_checked_record(folder)
            except InputError as error:
                raise InputError(f"{error}, or delete {folder.name} and run the series again") from None

    def outputs(self) -> dict[Path, list[str]]:
        """Name the files that this series writes, by folder."""
        has_points, has_labels = bool(self.record["point_labels"]), bool(self.record.get("labels"))
        names = [name for name in result_folder.FILES if name != result_folder.LANDMARKS]
        names += [NETWORKS, *[POINTS, CARRIED] * has_points, *[LABELS] * has_labels]
        in_frames = {self.frame_folder(index): names for index in range(len(self.record["frames"]))}
        return {**in_frames, self.path: [RECORD, INDEX_PAGE, *[TRACKS] * has_points, *[STRUCTURES, ITV] * has_labels]}

    def earlier_files(self) -> dict[Path, list[str]]:
        """Name the files that belong to the series now on disk, by folder. A frame's record comes before its data."""
        try:
            outputs = SeriesFolder.open(self.path).outputs()
        except InputError:
            outputs = self.outputs()
        files = {each: replaced_files(each, outputs.get(each, ())) for each in self.frame_folders()}
        return {**files, self.path: [name for name in outputs[self.path] if _is_own(self.path / name)]}

    def clear(self) -> None:
        """Delete the series on disk but for its record, so that an interrupt leaves a folder that is still a series."""
        for folder, names in self.earlier_files().items():
            for name in names:
                if name != RECORD:
                    (folder / name).unlink(missing_ok=True)
            if folder != self.path and not any(folder.iterdir()):
                folder.rmdir()

    def set_problem(self, index: int, problem: str) -> None:
        """Record the `problem` that kept frame `index` from being registered."""
        self.record["frames"][index]["problem"] = problem
        self.write_record()

    def write_record(self) -> None:
        with atomic_write(self.path / RECORD) as scratch:
            scratch.write_text(json.dumps(self.record, indent=2) + "\n")

    def summary(self, index: int) -> FrameSummary:
        label, problem = self.record["frames"][index]["label"], self.record["frames"][index]["problem"]
        if record := self.frame_record(index):
            qc = record["qc"]
            means = qc.get("mean_motion_mm"), qc.get("mean_uncertainty_mm"), qc.get("mean_error_bound_mm")
            return FrameSummary(index, label, qc["verdict"], tuple(qc["reasons"]), self.frame_folder(index), *means)
        if problem:
            return FrameSummary(index, label, Verdict.FAILED.value, (problem,))
        return FrameSummary(index, label, PENDING)

    def series(self) -> Series:
        frames = tuple(map(self.summary, range(len(self.record["frames"]))))
        return Series(self.path, self.record["reference"], frames, self.tracks(frames), self.structures(frames))

    def structures(self, frames: Sequence[FrameSummary]) -> tuple[StructureMotion, ...]:
        """Measure each label on all `frames`. There are none without labels, or before the reference is finished."""
        reference = frames[self.record["reference"]]
        if not (self.record.get("labels") and reference.folder and reference.is_usable):
            return ()
        gauge = MotionGauge(sitk.ReadImage(reference.folder / LABELS))
        if len(gauge.volumes_ml) > MOST_STRUCTURES:
            return ()
        figures = {label: np.full((len(frames), 4), np.nan) for label in gauge.volumes_ml}
        for frame in frames:
            if frame.folder and frame.is_usable:
                for label, measured in gauge.measure(Result.of(frame.folder).fixed_to_moving).items():
                    figures[label][frame.index] = measured
        names = self.record.get("label_names", {})
        return tuple(StructureMotion(names.get(str(n), f"label {n}"), n, each) for n, each in figures.items())

    def tracks(self, frames: Iterable[FrameSummary]) -> Tracks | None:
        """Read the carried points of these `frames`, leaving the others NaN. None if no points were given."""
        if not (labels := tuple(self.record["point_labels"])):
            return None
        table = np.full((self.record["seeds"], len(self.record["frames"]), len(labels), 5), np.nan)
        for frame in frames:
            if frame.folder:
                carried = self.arrays(frame.index, CARRIED)["table"]
                if carried.shape != table[:, frame.index].shape:
                    raise InputError(f"result folder {frame.folder}: it does not match {RECORD}; copy the series again")
                table[:, frame.index] = carried
        return Tracks(labels, self.record["reference"], table[..., :3], table[..., 3], table[0, ..., 4])


def _is_own(path: Path) -> bool:
    """Tell a series' file from one that a user may have made under that name, before a release wrote it."""
    marks = {STRUCTURES: ",".join(STRUCTURE_COLUMNS[:7]), ITV: ITV_MARK}
    if path.name not in marks:
        return path.name != INDEX_PAGE or is_own_page(path)
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return marks[path.name].encode() in file.read(_HEADER_BYTES)


def _check_layout(record: SeriesRecord) -> None:
    dict(record["settings"])
    texts = [text for frame in record["frames"] for text in (frame["label"], frame["problem"] or "")]
    reference, seeds = operator.index(record["reference"]), operator.index(record["seeds"])
    if not (0 <= reference < len(record["frames"]) and seeds > 0):
        raise ValueError
    texts += [*record["point_labels"], *record.get("label_names", {}).values()]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError
