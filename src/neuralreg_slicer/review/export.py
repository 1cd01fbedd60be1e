"""The report of a result in the scene."""

import os

import SimpleITK as sitk

import neuralreg
from neuralreg.geometry.grid import Grid
from neuralreg.warping import Content, warp_image
from neuralreg_slicer.delivered import delivered_maps, delivered_transform
from neuralreg_slicer.result import Result
from neuralreg_slicer.review import landmarks
from neuralreg_slicer.review.decision import review_of
from neuralreg_slicer.snapshot import registered_image
from neuralreg_slicer.torch_setup import ensure_jinja


def export_report(result: Result, path: str | os.PathLike[str], case_label: str = "") -> None:
    """With the landmark errors and the review as the panel shows them."""
    ensure_jinja()
    transform, measured = delivered_transform(result), landmarks.measure(result)
    fixed, moving = registered_image(result, "fixed"), registered_image(result, "moving")
    uncertainty, error_bound = delivered_maps(result)
    neuralreg.Result(
        fixed_to_moving=transform,
        moving_to_fixed=sitk.Transform(),  # the report draws nothing in this direction
        warped=warp_image(moving, Grid.of(fixed), transform, Content.IMAGE),
        uncertainty=uncertainty,
        error_bound=error_bound,
        landmark_errors=measured.errors,
        record=result.record | {"landmarks": measured.summary},
        fixed=fixed,
        moving=moving,
    ).write_report(path, case_label=case_label.strip() or None, review=review_of(result))
