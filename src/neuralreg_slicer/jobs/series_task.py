"""The worker's side of a series: each frame is reported to Slicer as soon as it is finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

import neuralreg
from neuralreg.geometry.content_hash import described_grid
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import crop, mask_corners_mm
from neuralreg.geometry.transforms import map_points
from neuralreg.preparation.warping import Content, warp_image
from neuralreg.quality.anatomy import label_samples_mm
from neuralreg.quality.judging import bound_within, structure_checks
from neuralreg.quality.maps import values_at
from neuralreg.quality.record import QualityControl
from neuralreg.quality.verdict import Check, Verdict, judge
from neuralreg.quality.wording import is_in_doubt
from neuralreg.results import folder as result_folder
from neuralreg.workflows.series.folder import FrameSummary, SeriesFolder
from neuralreg.workflows.series.motion import MotionGauge
from neuralreg.workflows.series.tracks import known_mean
from neuralreg_slicer.jobs.worker import Channel

OUTPUT_FOLDER = "series"
PROBE_SPACING_MM = 8.0
POINT_COLUMNS = ("points_mm", "motion_mm", "uncertainty_mm", "error_bound_mm", "consensus_mm", "discrepancy_mm")


def register_series(
    channel: Channel,
    frames: list[str],
    layers: dict[str, list[str]],
    points_mm: list[list[float]],
    settings: dict[str, Any],
    **choices: Any,
) -> None:
    """`layers` has the names of labels 1, 2, ... for each label map's file. `choices` go to the backend."""
    carried = [Layer.read(file_name, names) for file_name, names in layers.items()]
    neuralreg.register_series(
        frames,
        OUTPUT_FOLDER,
        points=neuralreg.Landmarks(points_mm) if points_mm else None,
        settings=neuralreg.Settings(**settings),
        workers=1,  # PythonSlicer is a launcher, which a child process cannot rely on
        compress=False,
        report=False,
        full_size_maps=False,
        on_frame=lambda frame: channel.send("part", value=_deliver(frame, carried)),
        on_progress=channel.on_progress,
        is_cancelled=channel.is_cancelled,
        **choices,
    )


@dataclass(frozen=True)
class Layer:
    """Segments that do not overlap, on the reference frame."""

    file_name: str
    labels: sitk.Image
    samples_mm: list[tuple[str, np.ndarray]]
    gauge: MotionGauge

    @classmethod
    def read(cls, file_name: str, names: Sequence[str]) -> "Layer":
        labels = sitk.ReadImage(file_name)
        samples_mm = [(names[value - 1], each) for value, each in label_samples_mm(labels).items()]
        return cls(file_name, labels, samples_mm, MotionGauge(labels))

    def checks(self, error_bound: sitk.Image, qc: QualityControl) -> list[Check]:
        checks, tolerance_mm = [], qc["tolerance_mm"]
        for name, points_mm in self.samples_mm:
            found = bound_within(values_at(error_bound, points_mm), tolerance_mm, is_in_doubt(qc))
            checks += structure_checks(f'"{name}"', found, tolerance_mm)
        return checks

    def on_frame(self, folder: Path) -> sitk.Image:
        """On the frame's own voxels, but only those around the segments."""
        grid = described_grid(result_folder.read_record(folder)["inputs"]["moving"])
        to_frame, to_reference = (
            sitk.ReadTransform(folder / name) for name in (result_folder.TRANSFORM, result_folder.INVERSE)
        )
        probes = Grid.around(mask_corners_mm(self.labels), PROBE_SPACING_MM, grid.direction, 0)
        reached_mm = map_points(to_frame, probes.points_mm(np.ones(probes.shape, bool)))
        box = crop(grid.image(np.zeros(grid.shape, np.uint8)), reached_mm, PROBE_SPACING_MM)
        return warp_image(self.labels, grid if box is None else Grid.of(box), to_reference, Content.LABELS)


def describe_frame(series: SeriesFolder, frame: FrameSummary) -> dict[str, Any]:
    """What `SeriesRun.add_frame` takes, as plain JSON. A frame without a result has only its verdict."""
    summary: dict[str, Any] = {"verdict": frame.verdict, "reasons": frame.reasons}
    part: dict[str, Any] = {"index": frame.index, "folder": frame.folder and frame.folder.name, "summary": summary}
    part |= {"points": {}, "figures": {}}
    if frame.folder is None or frame.verdict == Verdict.FAILED:
        return part
    summary |= {name: getattr(frame, f"mean_{name}") for name in ("motion_mm", "uncertainty_mm", "error_bound_mm")}
    if tracks := series.tracks([series.summary(series.record["reference"]), frame]):
        columns = {name: getattr(tracks, name) for name in POINT_COLUMNS}
        part["points"] = {name: values[frame.index].tolist() for name, values in columns.items() if values is not None}
        if tracks.discrepancy_mm is not None:
            summary["discrepancy_mm"] = float(known_mean(tracks.discrepancy_mm[frame.index], 0))
    return part


def _deliver(frame: FrameSummary, layers: Sequence[Layer]) -> dict[str, Any]:
    """Carry the segments onto the frame, and count in its verdict those outside the region or the tolerance."""
    part = describe_frame(SeriesFolder.open(Path(OUTPUT_FOLDER)), frame)
    if layers and frame.folder and frame.verdict != Verdict.FAILED:
        to_frame = sitk.ReadTransform(frame.folder / result_folder.TRANSFORM)
        part["figures"] = {layer.file_name: list(layer.gauge.measure(to_frame).items()) for layer in layers}
        for layer in layers:
            sitk.WriteImage(layer.on_frame(frame.folder), frame.folder / layer.file_name)
        error_bound = sitk.ReadImage(frame.folder / result_folder.ERROR_BOUND)
        qc = result_folder.read_record(frame.folder)["qc"]
        verdict, reasons = judge([check for layer in layers for check in layer.checks(error_bound, qc)])
        worst = max(verdict, Verdict(frame.verdict), key=lambda each: each.severity)
        part["summary"] |= {"verdict": worst, "reasons": [*frame.reasons, *reasons]}
    return part
