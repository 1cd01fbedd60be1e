"""The review's views: what each puts in the slice views' layers, and what it means."""

from dataclasses import dataclass
from enum import StrEnum

from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.quality import wording
from neuralreg.quality.bound_wording import map_warning
from neuralreg_slicer.engines import INR
from neuralreg_slicer.results.applied import results_left, results_on
from neuralreg_slicer.results.delivered import delivered_volume
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review import deformation, overlay, pictures
from neuralreg_slicer.review.colours import Palette
from neuralreg_slicer.scene import Node


class View(StrEnum):
    IMAGE = "image"
    FIXED = "fixed"
    FUSION = "fusion"
    SIDE_BY_SIDE = "side_by_side"
    CHECKERBOARD = "checkerboard"
    FLICKER = "flicker"
    DIFFERENCE = "difference"
    ERROR_BOUND = "error_bound"
    UNCERTAINTY = "uncertainty"
    VOLUME_CHANGE = "volume_change"
    GRID = "grid"


COMPARISONS = (View.IMAGE, View.FUSION, View.SIDE_BY_SIDE, View.CHECKERBOARD, View.FLICKER, View.DIFFERENCE)
"""These can also show the moving image as it was before."""
MAPS = (View.ERROR_BOUND, View.UNCERTAINTY)


@dataclass(frozen=True)
class Layers:
    background: Node | None
    foreground: Node | None = None
    label: Node | None = None
    opacity: float = 0.5
    label_opacity: float = 1.0


def is_offered(result: PairResult, view: View) -> bool:
    """Every view is, except the difference between two modalities, which means nothing."""
    return view is not View.DIFFERENCE or wording.shows_one_modality(result.record)


def layers_for(result: PairResult, view: View, before: bool) -> Layers:
    """Raises `InputError` if a node that the view needs is absent or has been changed."""
    which, opacity = "moving" if before else "aligned", overlay.opacity(result)
    match view:
        case View.FIXED:
            return Layers(pictures.twin(result, "fixed"))
        case View.IMAGE:
            return Layers(pictures.twin(result, which))
        case View.FUSION | View.SIDE_BY_SIDE:
            beyond_fixed = Palette.MAGENTA if wording.shows_one_modality(result.record) else Palette.DIMMED
            return Layers(pictures.twin(result, which, beyond_fixed), pictures.fusion(result, before), opacity=1.0)
        case View.CHECKERBOARD:
            return Layers(pictures.twin(result, which), pictures.checkerboard(result), opacity=1.0)
        case View.FLICKER:
            return Layers(pictures.twin(result, which), pictures.twin(result, "fixed"), opacity=1.0)
        case View.DIFFERENCE:
            return Layers(pictures.twin(result, which), pictures.difference(result, before), opacity=1.0)
    has_aligned = result.warpedVolume and not results_left(result.warpedVolume)
    anatomy = pictures.twin(result, "aligned" if has_aligned else "fixed")
    if view is View.GRID:
        deformation.warped_grid(result)
        return Layers(anatomy)
    if view is View.VOLUME_CHANGE:
        return Layers(anatomy, *deformation.volume_change(result), opacity, max(opacity, 0.7))
    if (shown_map := delivered_volume(result, view)).GetParentTransformNode():
        text = _('"{name}" has been put under a transform, so it no longer lies on this image. Undo that first.')
        raise InputError(text.format(name=shown_map.GetName()))
    return Layers(anatomy, shown_map, overlay.not_estimated(result, shown_map), opacity, max(opacity, 0.5))


def titles(result: PairResult | None) -> dict[View, str]:
    nouns = (result.engine if result else INR).words()
    return {
        View.IMAGE: nouns["moving_button"],
        View.FIXED: nouns["fixed_button"],
        View.FUSION: _("Fusion"),
        View.SIDE_BY_SIDE: _("Side by side"),
        View.CHECKERBOARD: _("Checkerboard"),
        View.FLICKER: _("Flicker"),
        View.DIFFERENCE: _("Difference"),
        View.ERROR_BOUND: _("Error bound"),
        View.UNCERTAINTY: _("Uncertainty"),
        View.VOLUME_CHANGE: _("Volume change"),
        View.GRID: _("Warped grid"),
    }


def explanation(result: PairResult, view: View, before: bool) -> str:
    """How to read the view. The legend in the slice views gives its scale."""
    # A tumour's outline at its old place would pass for a bad registration, or worse, for the tumour.
    outlines = filter(None, map(result.get, ("structures", "moving_labels")))
    astray = {
        node.GetName()
        for node in outlines
        if node.IsA("vtkMRMLSegmentationNode") and any(each.result == result for each in results_on(node)) == before
    }
    if not astray:
        return _meaning(result, view, before)
    note = (
        _("{names} follows the result, so it does not fit this view.")
        if before
        else _("{names} is drawn uncorrected until you let it follow the result.")
    )
    return _meaning(result, view, before) + "\n" + note.format(names=", ".join(sorted(astray)))


def _meaning(result: PairResult, view: View, before: bool) -> str:
    record, nouns = result.record, result.engine.words()
    hatching = _("Nothing was estimated in the hatching, or beyond the {fixed}.").format(**nouns)
    if view is View.ERROR_BOUND:
        parts = map_warning(record["qc"]), wording.ERROR_BOUND_MEANING, record["qc"].get("error_bound_note"), hatching
        return " ".join(filter(None, parts))
    if view is View.UNCERTAINTY:
        return f"{wording.uncertainty_meaning(record)} {hatching}"
    fusion = (
        _("The {fixed} in green and the {shown} in magenta. Grey is a match; coloured fringes are a mismatch.")
        if wording.shows_one_modality(record)
        else _("The {fixed} in orange over the {shown} in grey. The edges of both should coincide.")
    )
    text = {
        View.FIXED: _("The {fixed} alone."),
        View.IMAGE: _("The {shown} alone."),
        View.FUSION: fusion,
        View.SIDE_BY_SIDE: _("Before on the left, after on the right.") + " " + fusion,
        View.CHECKERBOARD: _("Squares of the {fixed} and the {shown}. Edges should run on from square to square."),
        View.FLICKER: _("The {fixed} and the {shown} in turn. Whatever jumps is not aligned."),
        View.DIFFERENCE: _(
            "The {fixed} minus the {shown}. Black is equal, and red is brighter in the {fixed}. Red beside blue is a "
            "mismatch; an even tint is a change of brightness."
        ),
        View.VOLUME_CHANGE: _(
            "How much tissue grew (red) or shrank (blue) from the {moving} to the {fixed}. "
            "Bright green marks folds, where tissue would pass through itself. Hatching is not estimated."
        ),
        View.GRID: _(
            "A grid of {spacing} mm squares on the {moving}, carried onto the {fixed}. It should bend smoothly."
        ),
    }[view].format(
        **nouns, shown=nouns["moving" if before else "aligned"], spacing=f"{deformation.grid_spacing_mm(result):g}"
    )
    if before:
        return _("BEFORE registration: {explanation}").format(explanation=text)
    if view in COMPARISONS and view is not View.IMAGE and not result.engine.fixed_is_sweep:
        return text + " " + _("Only the registered region must match: Error bound shows its extent.")
    return text
