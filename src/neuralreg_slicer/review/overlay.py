"""How the uncertainty and the error bound look. These nodes are saved with the scene."""

import numpy as np
import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.engines import EngineDisplay
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review.colours import Palette, add_legend, colour_marks, colour_volume, hide_below
from neuralreg_slicer.scene import Node, add_node

DEFAULT_OPACITY = 0.5
HATCH_ROLE = "notEstimated"
HATCHES_ACROSS_VOLUME = 24
MIN_HATCH_PERIOD = 6


def prepare_overlays(result: PairResult) -> None:
    """Give both maps their colours and legends, and hatch the region where nothing was estimated.

    That region cannot simply be left clear, because what lies below the threshold is clear too.
    """
    colour_maps(result.uncertaintyVolume, result.errorBoundVolume, result.engine, marked_if_failed(result, ""))
    labels = hatching(slicer.util.arrayFromVolume(result.uncertaintyVolume))
    result.set(HATCH_ROLE, result.own(add_marks(labels, result.uncertaintyVolume, ""), _("not estimated")))


def colour_maps(uncertainty: Node, error_bound: Node, engine: EngineDisplay, heading: str = "") -> None:
    for volume, palette, top_mm, title in (
        (uncertainty, Palette.UNCERTAINTY, engine.uncertainty_scale_mm, _("Uncertainty\n(mm)")),
        (error_bound, Palette.ERROR_BOUND, engine.error_scale_mm, _("95% error\nbound (mm)")),
    ):
        hide_below(colour_volume(volume, palette, 0, top_mm), 0)
        add_legend(volume, heading + title)


def marked_if_failed(result: PairResult, legend_title: str) -> str:
    return _("FAILED") + "\n" + legend_title if result.verdict == "failed" else legend_title


def opacity(result: PairResult) -> float:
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
