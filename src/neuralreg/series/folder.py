"""A series' folder: `series.json`, and an ordinary result folder for each finished frame. Imports without torch."""

import json
import operator
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neuralreg.errors import InputError
from neuralreg.io import result_folder
from neuralreg.io.atomic import atomic_write
from neuralreg.quality.verdict import Verdict
from neuralreg.series.tracks import Tracks

FORMAT_VERSION = 1
RECORD, TRACKS, INDEX_PAGE = SERIES_FILES = "series.json", "tracks.csv", "index.html"
POINTS, LABELS, CARRIED, NETWORKS = FRAME_FILES = "points.csv", "labels.nrrd", "carried.npz", "networks.npz"
PENDING = "pending"


@dataclass(frozen=True)
class FrameSummary:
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
    """These three are means over the registered region."""


@dataclass(frozen=True, eq=False)
class Series:
    folder: Path
    reference: int
    frames: tuple[FrameSummary, ...]
    tracks: Tracks | None
    """None if no points were given."""

    @property
    def verdict(self) -> str:
        """The worst frame's. An unfinished series is never better than `pending`."""
        order = Verdict.OK.value, Verdict.REVIEW.value, PENDING, Verdict.FAILED.value
        return max((frame.verdict for frame in self.frames), key=order.index)


def load_series(folder: str | os.PathLike[str]) -> Series:
    """Read what `register_series` has finished so far. Raises `InputError` for a damaged folder or a newer format."""
    return SeriesFolder.open(Path(folder)).series()


@dataclass(frozen=True)
class SeriesFolder:
    path: Path
    record: dict[str, Any]
    """What `series.json` holds."""

    @classmethod
    def open(cls, path: Path) -> "SeriesFolder":
        return cls(path, result_folder.read_versioned(path, RECORD, FORMAT_VERSION, _check_layout))

    @classmethod
    def planned(
        cls, path: Path, frame_labels: Iterable[str], point_labels: Iterable[str], reference: int, **made_from: object
    ) -> "SeriesFolder":
        """Nothing is written yet."""
        frames = [{"label": label, "problem": None} for label in frame_labels]
        record = {"reference": reference, "frames": frames, "point_labels": list(point_labels), **made_from}
        return cls(path, {"format_version": FORMAT_VERSION, **record})

    def frame_folder(self, index: int) -> Path:
        return self.path / f"frame-{index:03d}"

    def frame_folders(self) -> list[Path]:
        """Those that exist, whichever series they are from."""
        return sorted(self.path.glob("frame-[0-9][0-9][0-9]"))

    def frame_record(self, index: int) -> dict[str, Any] | None:
        """None unless that frame is finished."""
        folder = self.frame_folder(index)
        return result_folder.read_record(folder) if (folder / result_folder.RECORD).exists() else None

    def arrays(self, index: int, name: str) -> dict[str, np.ndarray]:
        """The content of a finished frame's `CARRIED` or `NETWORKS`."""
        folder = self.frame_folder(index)
        with np.load(result_folder.checked_file(folder, result_folder.read_record(folder), name)) as arrays:
            return dict(arrays)

    def files(self) -> list[Path]:
        """What exists under the names that a series uses. A frame's record comes before its data."""
        names = *result_folder.FILES[::-1], *FRAME_FILES
        paths = [folder / name for folder in self.frame_folders() for name in names]
        return [path for path in (*paths, *(self.path / name for name in SERIES_FILES)) if path.exists()]

    def clear(self) -> None:
        """The record stays until the next replaces it, so that an interrupt leaves a folder that is still a series'."""
        files = [path for path in self.files() if path != self.path / RECORD]
        for path in files:
            path.unlink()
        for folder in {path.parent for path in files} - {self.path}:
            if not any(folder.iterdir()):
                folder.rmdir()

    def drop_scratch(self) -> None:
        """What a killed run was writing."""
        for folder in self.frame_folders():
            if not (folder / result_folder.RECORD).exists():
                for scratch in folder.glob(f"{result_folder.SCRATCH_PREFIX}*"):
                    shutil.rmtree(scratch)

    def set_problem(self, index: int, problem: str) -> None:
        self.record["frames"][index]["problem"] = problem
        self.write_record()

    def write_record(self) -> None:
        with atomic_write(self.path / RECORD) as scratch:
            scratch.write_text(json.dumps(self.record, indent=2) + "\n")

    def summary(self, index: int) -> FrameSummary:
        label, problem = (self.record["frames"][index][key] for key in ("label", "problem"))
        if record := self.frame_record(index):
            qc = record["qc"]
            means = (qc.get(f"mean_{name}_mm") for name in ("motion", "uncertainty", "error_bound"))
            return FrameSummary(index, label, qc["verdict"], tuple(qc["reasons"]), self.frame_folder(index), *means)
        return (
            FrameSummary(index, label, Verdict.FAILED.value, (problem,))
            if problem
            else FrameSummary(index, label, PENDING)
        )

    def series(self) -> Series:
        frames = tuple(map(self.summary, range(len(self.record["frames"]))))
        return Series(self.path, self.record["reference"], frames, self.tracks(frames))

    def tracks(self, frames: Iterable[FrameSummary]) -> Tracks | None:
        """With just these frames filled in. None if no points were given."""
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


def _check_layout(record: dict[str, Any]) -> None:
    texts = [text for frame in record["frames"] for text in (frame["label"], frame["problem"] or "")]
    reference, seeds = operator.index(record["reference"]), operator.index(record["seeds"])
    if not (0 <= reference < len(record["frames"]) and seeds > 0):
        raise ValueError
    if not all(isinstance(text, str) for text in texts + record["point_labels"]):
        raise ValueError
