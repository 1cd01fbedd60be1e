"""The report of a result in the scene."""

import os
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

import neuralreg
from neuralreg.errors import InputError
from neuralreg.preparation.warping import Content, warp_image
from neuralreg.workflows.series.folder import FrameSummary
from neuralreg.workflows.series.overview import write_series_page
from neuralreg_slicer.conversion.masks import image_from_mask, named_structures
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.jobs.torch_setup import ensure_jinja
from neuralreg_slicer.results.delivered import backend_result
from neuralreg_slicer.results.itvs import itvs_of
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.snapshot import registered_image
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.review import landmarks
from neuralreg_slicer.review.decision import AnyResult, review_of

NOT_UP_TO_DATE = "These errors are the last that could be measured: the point lists or the images have changed since."


def export_report(result: AnyResult, path: str | os.PathLike[str], case_label: str = "") -> None:
    """Write the report, with the landmark errors and the decision as the panel shows them."""
    ensure_jinja()
    label, review = case_label.strip() or None, review_of(result)
    if isinstance(result, PairResult):
        return _as_shown(result).write_report(path, case_label=label, review=review)
    frames = tuple(
        FrameSummary(n, f.index_value, f.verdict, f.reasons, None, f.motion_mm, f.uncertainty_mm, f.error_bound_mm)
        for n, f in enumerate(result.frames)
    )
    corrected = result.warpedSequence
    volume = corrected and corrected.GetDataNodeAtValue(result.frames[result.reference].index_value)
    series, image = neuralreg.Series(Path(), result.reference, frames, None), volume and image_from_volume(volume)
    write_series_page(series, path, case_label=label, review=review, itvs=itvs_of(result), reference_image=image)


def _as_shown(result: PairResult) -> neuralreg.Result:
    delivered, measured = backend_result(result), landmarks.measure(result)
    record, summary = delivered.record, measured.summary
    if summary and measured.problem:  # which may quote a node's name, and so a patient's
        summary["notes"] = [*summary["notes"], NOT_UP_TO_DATE]
    record["landmarks"] = summary
    record.pop("case_label", None)  # an opened folder's
    images = {side: registered_image(result, side) for side in ("fixed", "moving")}
    warped = warp_image(images["moving"], result.grid(), delivered.fixed_to_moving, Content.IMAGE)
    return delivered.with_parts(landmark_errors=measured.errors, warped=warped, structures=_masks(result), **images)


def _masks(result: PairResult) -> dict[str, sitk.Image]:
    """The structures that the result measured, as they are now."""
    node, measured = result.get("structures"), {each["name"] for each in result.record["qc"].get("structures") or ()}
    masks = {}
    for name, mask in named_structures(node) if node else ():
        if name in measured:
            with suppress(InputError):  # one that has been erased
                masks[name] = image_from_mask(mask, Space.of(result, "moving").to_world(node))
    return masks
