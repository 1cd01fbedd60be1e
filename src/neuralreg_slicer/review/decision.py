"""A reviewer's decision, and whether it still holds. Only the Accept and Reject buttons record one."""

from datetime import datetime
from typing import Literal

import numpy as np
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.quality.review import Review
from neuralreg_slicer.conversion.sequences import proxy_of
from neuralreg_slicer.results.delivered import delivered_transform
from neuralreg_slicer.results.fingerprints import Fingerprint, alike, fingerprint, made_of
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import VOLUMES, shared_roles, side_of
from neuralreg_slicer.results.series import INPUT_ROLE, SeriesResult
from neuralreg_slicer.results.snapshot import Snapshot, unedited_snapshot
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.scene import Node, references

KEY = "review"
FRAMES_KEY = "input_fingerprint"
AnyResult = PairResult | SeriesResult


def record_review(result: AnyResult, decision: Literal["accepted", "rejected"], reviewer: str, comment: str) -> None:
    if not reviewer.strip():
        raise InputError(_("Enter your name first."))
    if decision == "accepted":
        refuse_if_changed(result)  # an acceptance must not outlive a change by being given after it
    time_iso = datetime.now().astimezone().isoformat(timespec="seconds")
    review = {"decision": decision, "reviewer": reviewer.strip(), "comment": comment.strip(), "time_iso": time_iso}
    result.remember(KEY, {"review": review, "state": _state(result)})


def review_of(result: AnyResult) -> Review | None:
    """The stored decision, if any. Following a result and saving the scene do not make it stale."""
    if not (stored := result.recall(KEY)):
        return None
    # An input that only one of the two releases knows, the one that stored the review or this one, was not given.
    then, now, absent = stored["state"], _state(result), made_of(None)
    stale = not all(alike(then.get(role, absent), now.get(role, absent)) for role in then | now)
    return Review(**stored["review"], stale=stale)


def refuse_if_changed(result: AnyResult) -> None:
    """Raise unless the images, and a pair's transform, are as the run left them. Following changes none of them."""
    if isinstance(result, SeriesResult):
        at_run = result.recall(FRAMES_KEY)  # the first release stored none
        if not result.get(INPUT_ROLE) or (at_run and not alike(at_run, frames_fingerprint(result.get(INPUT_ROLE)))):
            raise InputError(_("The frames have been changed, moved or deleted since. Register again."))
        return
    if result.transformNode:
        delivered_transform(result)
    for side in VOLUMES:
        volume, snapshot = result.get(side), unedited_snapshot(result, side)
        snapshot.refuse_if_moved(volume, Space.of(result, side).to_world(volume))


def frames_fingerprint(sequence: Node | None) -> Fingerprint:
    """The frames lie where their proxy volume does."""
    proxy = proxy_of(sequence)
    return fingerprint(sequence, Space.for_run(proxy).to_world(proxy) if proxy else vtk.vtkTransform(), np.empty(0))


def _state(result: AnyResult) -> dict[str, Fingerprint]:
    return _series_state(result) if isinstance(result, SeriesResult) else _pair_state(result)


def _pair_state(result: PairResult) -> dict[str, Fingerprint]:
    try:
        state = {"transform": made_of(bool(delivered_transform(result)))}
    except InputError:
        state = {"transform": made_of(False)}
    for role in filter(result.get, shared_roles()):
        node, side = result.get(role), side_of(role)
        corners_ras = np.array(Snapshot.of(result, side).corners_ras)
        state[role] = fingerprint(node, Space.of(result, side).to_world(node), corners_ras)
    return state


def _series_state(result: SeriesResult) -> dict[str, Fingerprint]:
    frames = frames_fingerprint(result.get(INPUT_ROLE))
    corners_ras = np.reshape(frames["points_mm"][:8], (-1, 3))
    probes_ras = (corners_ras + corners_ras.sum(0) / 8) / 2  # halfway to the centre, where tissue moves
    outputs = [node for role in result.reviewed_roles if role != INPUT_ROLE for node in references(result.node, role)]
    state = {f"output {n}": fingerprint(node, vtk.vtkTransform(), probes_ras) for n, node in enumerate(outputs)}
    return state | {INPUT_ROLE: frames, "verdicts": made_of([frame.verdict for frame in result.frames])}
