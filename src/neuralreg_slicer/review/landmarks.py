"""A result's landmark errors, measured again from its two point lists as they are now."""

from dataclasses import asdict, dataclass

import numpy as np
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import LandmarkErrors, LandmarkPairs, Landmarks, pair_landmarks
from neuralreg.mending.guides import without_guides
from neuralreg.quality.record import LandmarkSummary, describe_landmarks
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.tables import fill_table
from neuralreg_slicer.results.applied import Onto, results_left
from neuralreg_slicer.results.delivered import delivered_transform
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.snapshot import Snapshot
from neuralreg_slicer.results.space import Space

KEY = "landmark_errors"


@dataclass(frozen=True)
class Measured:
    errors: LandmarkErrors | None
    summary: LandmarkSummary | None
    """As `landmarks` in `result.json`."""
    problem: str = ""
    """Why the lists cannot be measured now. The errors are then the last that could be."""


def measure(result: PairResult) -> Measured:
    """Measure, and update the result's table. It touches points only, so it can run on every step of a drag."""
    try:
        fixed, moving = (_landmarks(result, side) for side in Onto)
        names = result.engine.side_names["fixed"], result.engine.side_names["moving"]
        pairs = pair_landmarks(fixed, moving, result.grid("fixed"), result.grid("moving"), names=names)
        pairs = _without_guides(result, pairs)
        errors = pairs.errors(delivered_transform(result))
    except InputError as error:
        kept = result.recall(KEY)
        return Measured(_from_lists(kept["errors"]), kept["summary"], str(error))
    summary = describe_landmarks(pairs, errors)
    keep(result, errors, summary)
    return Measured(errors, summary)


def keep(result: PairResult, errors: LandmarkErrors | None, summary: LandmarkSummary | None) -> None:
    kept = {"errors": _as_lists(errors), "summary": summary}
    if kept != result.recall(KEY):
        result.remember(KEY, kept)
        columns = (errors.labels, errors.before_mm.round(2), errors.after_mm.round(2)) if errors else ((), (), ())
        fill_table(result.landmarkTable, dict(zip(column_titles(), columns, strict=True)))


def column_titles() -> dict[str, str]:
    """The columns are named as in `landmarks.csv`, and titled in the user's language."""
    return {"label": _("Landmark"), "before_mm": _("Before (mm)"), "after_mm": _("After (mm)")}


def _without_guides(result: PairResult, pairs: LandmarkPairs) -> LandmarkPairs:
    guides = result.record.get("guides")
    if (left := without_guides(pairs, guides["points"] if guides else [], result.grid())) is None:
        raise InputError(_("Every landmark is also a guide, so none measures the result."))
    return left


def _landmarks(result: PairResult, side: str) -> Landmarks:
    markups, space = result.get(f"{side}_landmarks"), Space.of(result, side)
    if markups is None:
        raise InputError(_("Choose two point lists, or place the same points on both images."))
    if result.get("fixed_landmarks") is result.get("moving_landmarks"):
        raise InputError(_("Choose two different landmark lists."))
    if space.volume:
        Snapshot.of(result, side).refuse_if_moved(space.volume, space.to_world(space.volume))
    for earlier in results_left(markups):
        if earlier.source is space.volume and earlier.transform not in space.included:
            text = _('"{name}" followed a result and was then hardened or given another parent. Load it again.')
            raise InputError(text.format(name=markups.GetName()))
    points = landmarks_from_markups(markups, space.to_world(markups))
    # In place mode, the point under the cursor is already in the list.
    if len(points) > 1 and markups.GetNthControlPointPositionStatus(len(points) - 1) == markups.PositionPreview:
        return Landmarks(points.points_mm[:-1], points.labels[:-1])
    return points


def _as_lists(errors: LandmarkErrors | None) -> dict[str, list] | None:
    return {key: np.asarray(value).tolist() for key, value in asdict(errors).items()} if errors else None


def _from_lists(lists: dict[str, list] | None) -> LandmarkErrors | None:
    if lists is None:
        return None
    positions = (np.array(lists[f"{point}_mm"]) for point in ("fixed", "moving", "mapped"))
    return LandmarkErrors(tuple(lists["labels"]), *positions)
