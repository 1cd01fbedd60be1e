"""Mending a result by its guides. It needs no torch and takes about a second, so it runs in Slicer's own process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import Landmarks
from neuralreg.inputs import Kind
from neuralreg.workflows.entry_points import ENTRY_POINTS
from neuralreg_slicer.conversion.masks import split_mask
from neuralreg_slicer.following.follow import follow, undo_follow
from neuralreg_slicer.jobs.whole_head import with_whole_head
from neuralreg_slicer.results.applied import results_on
from neuralreg_slicer.results.delivered import backend_result, delivered_image
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import GUIDE_ROLES, KINDS, REFINED_ROLE, VOLUMES, Output, shared_roles
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.results.stored import RUN_ATTRIBUTE
from neuralreg_slicer.review import landmarks, screen
from neuralreg_slicer.review.decision import refuse_if_changed
from neuralreg_slicer.running.deleting import delete_result, refuse_if_needed
from neuralreg_slicer.running.inputs import PairInputs
from neuralreg_slicer.running.pair import PairRun
from neuralreg_slicer.scene import all_or_nothing


@dataclass(frozen=True)
class _InputsOfResult(PairInputs):
    earlier: PairResult = field(kw_only=True)

    def spaces(self) -> dict[str, Space]:
        return {side: Space.of(self.earlier, side) for side in VOLUMES}


def guides_of(result: PairResult) -> dict[str, Any]:
    """The guides that go with a result, by role, each as `register` takes it."""
    return {role: mask_of(result, role) for role in GUIDE_ROLES}


def mask_of(result: PairResult, role: str) -> Any:
    """An input of the result, with its segment if one was chosen."""
    node, segment = result.get(role), result.recall(f"{role}_segment")
    return (node, segment) if node and segment else node


def set_guide(result: PairResult, role: str, value: Any) -> None:
    node, segment = split_mask(value)
    result.set(role, node)
    result.remember(f"{role}_segment", segment)


def refine(
    earlier: PairResult,
    guides: dict[str, Any],
    name: str,
    show: bool,
    on_added: Callable[[PairResult], None],
    module_name: str,
) -> PairResult:
    """Add a run that goes on from the `earlier` one. `guides`, by role, replace those that go with it."""
    if earlier not in PairResult.in_scene():
        raise InputError(_("That result is not in the scene. It may have been deleted already."))
    refuse_if_changed(earlier)
    guides, engine, shown = guides_of(earlier) | guides, earlier.engine, screen.shown()
    measuring = ["structures", "fixed_labels", "moving_labels"]
    if not landmarks.measure(earlier).problem:
        measuring += ["fixed_landmarks", "moving_landmarks"]
    given = {role: mask_of(earlier, role) for role in (*VOLUMES, *measuring)} | guides
    if not any(each and each.GetNumberOfControlPoints() for each in (given[f"{side}_guides"] for side in VOLUMES)):
        given |= {f"{side}_guides": None for side in VOLUMES}
    if not any(map(given.get, GUIDE_ROLES)):
        raise InputError(_("Place a pair of guides, or choose a structure, first."))
    inputs = _InputsOfResult(given, engine, earlier=earlier)
    outputs = [each for each in Output if earlier.get(each) or each is Output.LANDMARKS]
    run = PairRun(inputs, outputs=outputs, name=name, subject=_subject(earlier), show=False, module_name=module_name)

    base = backend_result(earlier)
    if earlier.warpedVolume and not engine.fixed_is_sweep:
        base = base.with_parts(warped=delivered_image(earlier, Output.WARPED))
    run.note_inputs()
    keywords = {
        engine.keyword(role): Landmarks(**value) if KINDS[role] is Kind.POINTS else value
        for role, value in inputs.write(None).items()
    }
    delivery = ENTRY_POINTS[engine.name](**keywords, refine=base)
    with _drawn_once():
        with all_or_nothing():
            result = run.add(run.named(with_whole_head(delivery) if engine.fixed_is_sweep else delivery))
            result.set(REFINED_ROLE, earlier.node)
            for role in shared_roles():
                result.set(role, earlier.get(role))
            for role, value in guides.items():
                set_guide(result, role, value)
        _hand_over(earlier, result, shown, show)
        on_added(result)
    return result


def undo_refine(result: PairResult) -> PairResult:
    """Delete a refined run, and return to the one that it went on from. The guides stay, to be corrected."""
    refuse_if_needed(result)
    if (node := result.get(REFINED_ROLE)) is None:
        raise InputError(
            _('"{name}" goes on from no run in the scene, so there is nothing to undo.').format(name=result.name)
        )
    earlier, shown = PairResult(node), screen.shown()
    for role, value in guides_of(result).items():
        set_guide(earlier, role, value)
    _hand_over(result, earlier, shown, bool(shown and shown.result == result))
    delete_result(result)
    return earlier


@contextmanager
def _drawn_once() -> Iterator[None]:
    slicer.app.applicationLogic().PauseRender()
    try:
        yield
    finally:
        slicer.app.applicationLogic().ResumeRender()


def _subject(earlier: PairResult) -> str:
    number = earlier.node.GetAttribute(RUN_ATTRIBUTE)
    return (
        _("run {number}, refined").format(number=number) if number else _("{name}, refined").format(name=earlier.name)
    )


def _hand_over(old: PairResult, new: PairResult, shown: screen.Shown | None, show: bool) -> None:
    """Show the new run just as the old one was, with the points that were placed on the aligned image in place."""
    for markups in filter(None, (old.get(f"moving_{kind}") for kind in ("guides", "landmarks"))):
        if any(each.result == old for each in results_on(markups)):
            undo_follow(old, [markups])
            with suppress(InputError):  # it then shows on the moving image as that was
                follow(new, [markups], allow_failed=True)
    if show and shown and shown.result == old:
        with suppress(InputError):
            return screen.show(new, shown.view, shown.before, reframe=False)
    if show:
        screen.show_first(new)
