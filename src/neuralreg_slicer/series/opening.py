"""Bringing the folder of a series into the scene, to review it away from the computer that made it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from slicer.i18n import tr as _

from neuralreg import InputError, Landmarks
from neuralreg.geometry.content_hash import is_same_image
from neuralreg.io.images import load_image
from neuralreg.workflows.series.folder import LABELS, SeriesFolder
from neuralreg_slicer.conversion.markups import add_markups
from neuralreg_slicer.conversion.masks import add_segmentation, segments_of
from neuralreg_slicer.jobs.series_task import describe_frame
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.scene import Node, all_or_nothing
from neuralreg_slicer.series.carried import CarriedSegments
from neuralreg_slicer.series.inputs import SeriesInputs
from neuralreg_slicer.series.run import SeriesRun


def open_series(folder: str | os.PathLike[str], sequence: Node, **choices: Any) -> SeriesResult:
    """Raises `InputError` unless the sequence is the one that the folder was made from. `choices` are the run's."""
    stored, inputs = SeriesFolder.open(Path(folder)), SeriesInputs(sequence)
    stored.check_frames()
    series, labels = stored.series(), [LABELS] if stored.record.get("labels") else []
    names = {"name": sequence.GetName(), "count": len(series.frames)}
    if sequence.GetNumberOfDataNodes() != len(series.frames):
        raise InputError(_('The folder has {count} frames, and "{name}" has not. Choose its sequence.').format(**names))
    if (reference := series.frames[series.reference]).folder is None:
        raise InputError(_("The folder has no finished reference frame. Run the series again."))
    for frame, image in zip(series.frames, inputs.frame_images(), strict=True):
        record = stored.frame_record(frame.index)
        if record and not is_same_image(record["inputs"]["moving"], load_image(image, "frame", allow_constant=True)):
            text = _('Frame {number} of "{name}" differs from the one that was registered. Choose its sequence.')
            raise InputError(text.format(number=frame.index, **names))

    with all_or_nothing():
        carry = [add_segmentation(sitk.ReadImage(reference.folder / name), _("Labels")) for name in labels]
        for node in carry:
            for segment_id, (_voxels, label) in segments_of(node).items():
                if name := stored.record.get("label_names", {}).get(str(label)):
                    node.GetSegmentation().GetSegment(segment_id).SetName(name)
        if tracks := series.tracks:
            carry.append(
                add_markups(Landmarks(tracks.points_mm[reference.index], tracks.labels), _("Points"), "moving")
            )
        for node in carry:
            node.SetDisplayVisibility(False)  # they would stand still beside their moving copies
        inputs = replace(inputs, reference=reference.index, carry=carry, seeds=stored.record["seeds"])
        model = {key: value for key, value in stored.record["settings"].items() if key == "model"}
        run = SeriesRun(inputs, model, subject=Path(folder).resolve().name, **choices)
        run.note_inputs()
        for each in run.carried:
            if isinstance(each, CarriedSegments):
                each.layers = {LABELS: {label: key for key, (_voxels, label) in segments_of(each.node).items()}}
        for frame in sorted(series.frames, key=lambda frame: frame is not reference):
            figures = {LABELS: [(each.label, each.figures[frame.index].tolist()) for each in series.structures]}
            run.add_frame(stored.path, describe_frame(stored, frame) | {"figures": figures})
        result = run.collect(stored.path, None)
        for node in carry:
            result.own(node, _("{name} on the reference").format(name=node.GetName()))
        return result
