"""How the uncertainty and the error bound look."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from neuralreg.quality.record import QualityControl
from neuralreg.quality.wording import is_in_doubt
from neuralreg.report import scales
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.scratch import scratch
from neuralreg_slicer.results.stored import SceneResult
from neuralreg_slicer.review.colours import Palette, add_legend, colour_marks, colour_volume, hide_below, length_format
from neuralreg_slicer.scene import Node, add_node

DEFAULT_OPACITY = 0.35  # a map can cover the whole body, which must stay readable
HATCHES_ACROSS_VOLUME = 24
MIN_HATCH_PERIOD = 6


def prepare_overlays(result: PairResult) -> None:
    """The legends of a run that may be wrong say so, because the user can show its maps without the review."""
    qc = result.record["qc"]
    heading = _("FAILED") if result.verdict == "failed" else _("IN DOUBT")
    colour_maps(result.uncertaintyVolume, result.errorBoundVolume, qc, f"{heading}\n" * is_in_doubt(qc))


def colour_maps(uncertainty: Node, error_bound: Node, qc: QualityControl, heading: str = "") -> None:
    uncertainty_scale, bound_scale = scales.scales_for(qc.get("voxel_mm"), qc.get("tolerance_mm"))
    for volume, palette, scale, title in (
        (uncertainty, Palette.UNCERTAINTY, uncertainty_scale, _("Uncertainty\n(mm)")),
        (error_bound, Palette.ERROR_BOUND, bound_scale, _("95% error\nbound\n(mm)")),
    ):
        hide_below(colour_volume(volume, palette, 0, scale.top_mm), 0)
        add_legend(volume, heading + title, length_format(scale.top_mm))


def not_estimated(result: PairResult, shown_map: Node) -> Node:
    """Hatching where nothing was estimated. That cannot be left clear, because what is below the threshold is too."""
    return scratch(
        result,
        "hatching",
        lambda: add_marks(hatching(slicer.util.arrayFromVolume(shown_map)), shown_map, _("not estimated")),
    )


def opacity(result: SceneResult) -> float:
    return DEFAULT_OPACITY if (chosen := result.recall("opacity")) is None else chosen


def hatching(values: np.ndarray) -> np.ndarray:
    """Labels for a [k, j, i] map: diagonal sheets where it is NaN, which cut every view as stripes."""
    hatched = np.isnan(values)
    period = max(MIN_HATCH_PERIOD, max(hatched.shape) // HATCHES_ACROSS_VOLUME)
    j, i = np.ogrid[: hatched.shape[1], : hatched.shape[2]]
    stripes = [(i + j + k) % period < period // MIN_HATCH_PERIOD for k in range(period)]
    for k, plane in enumerate(hatched):
        plane &= stripes[k % period]
    return hatched.view(np.uint8)


def add_marks(labels: np.ndarray, like: Node, name: str) -> Node:
    marks = add_node("vtkMRMLLabelMapVolumeNode", name)
    marks.CopyOrientation(like)
    slicer.util.updateVolumeFromArray(marks, labels)
    colour_marks(marks)
    return marks
