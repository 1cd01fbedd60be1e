"""Mending a result: placing pairs of guides, choosing structures, Refine and Undo."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from neuralreg.geometry.landmarks import label_key
from neuralreg.inputs import SIDES, Kind
from neuralreg.quality import wording
from neuralreg.quality.record import GuidePoint, without_list_names
from neuralreg_slicer.conversion.masks import split_mask
from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import GUIDE_ROLES, KINDS, REFINED_ROLE
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.landmark_editing import GUIDES, editing_in, labels_of, start_placing
from neuralreg_slicer.review.views import View
from neuralreg_slicer.running.refining import mask_of, set_guide
from neuralreg_slicer.scene import Node
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.registering.mask_selector import MaskSelector
from neuralreg_slicer.widgets.registering.words import shared_words
from neuralreg_slicer.widgets.reviewing.view_box import ViewBox

PLACE_KEY = "G"


class GuideBox(VTKObservationMixin):
    """`on_change` is called when the result has been given other guides."""

    def __init__(
        self,
        form: Widget,
        logic: RegistrationLogic,
        nouns: dict[str, str],
        views: ViewBox,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__()
        self._logic, self._nouns, self._view_box, self._on_change = logic, nouns, views, on_change
        self._result: PairResult | None = None
        self._lists: list[Node | None] = [None, None]
        self._awaited: str | None = None
        """The side on which the next click completes a step of placing a pair."""
        self._is_refreshing = False
        self._editing = editing_in(logic.moduleName, GUIDES)
        tool_tip = _("Click a spot on the {fixed}, and then the same spot on the {aligned}.").format(**nouns)
        self.place_button = controls.button(controls.with_key(_("Place pair"), PLACE_KEY), tool_tip, self._place_pair)
        controls.add_key(self.place_button, PLACE_KEY, self._place_pair)
        tool_tip = _("Go on from this run, and follow the guides. This run is kept.")
        self.refine_button = controls.button(_("Refine"), tool_tip, self._refine)
        tool_tip = _("Delete this run, and return to the one that it went on from. The guides stay.")
        self.undo_button = controls.button(_("Undo refine"), tool_tip, self._undo)
        tool_tip = _("Remove the pair that is chosen in the table, or else the last one.")
        self.remove_button = controls.button(_("Remove pair"), tool_tip, self._remove_pair)
        self.hint_label, self.status_label = controls.plain_label(), controls.plain_label()
        titles = _("Guide"), _("Before (mm)"), _("After (mm)"), _("Note")
        self.table = controls.table(titles, _("Click a guide to go there."), self._go_to, narrow=(0, 1, 2))
        buttons = layouts.side_by_side(self.place_button, self.remove_button, self.refine_button, self.undo_button)
        layouts.add_wide(form, buttons, self.status_label, self.hint_label, self.table)
        controls.name("guides", place=self.place_button, remove=self.remove_button, refine=self.refine_button)
        controls.name("guides", undo=self.undo_button, hint=self.hint_label, status=self.status_label, table=self.table)
        self.selectors: dict[str, Widget] = {}
        self.masks: dict[str, MaskSelector] = {}
        self._add_selectors(layouts.section(form, _("Point lists and structures")))
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._after_click)

    def set_result(self, result: PairResult | None) -> None:
        if result != self._result:
            self._awaited = None
            controls.show_text(self.status_label, "")
        self._result, self._is_refreshing = result, True
        for role, selector in self.selectors.items():
            selector.setCurrentNode(result and result.get(role))
        for role, mask in self.masks.items():
            mask.choose(result and mask_of(result, role))
        self._is_refreshing = False
        self._editing.watch(result)
        self._watch([result and result.get(f"{side}_{GUIDES}") for side in SIDES])
        self.undo_button.enabled = bool(result and result.get(REFINED_ROLE))
        voxel_mm = result.record["qc"].get("voxel_mm") if result else None
        rows = [
            (
                each["label"],
                wording.filled_for("{before_mm:.1f}", each, voxel_mm),
                wording.filled_for("{after_mm:.1f}", each, voxel_mm),
                _finding(each),
            )
            for each in self._points()
        ]
        controls.show_rows(self.table, rows)
        self._show_hint()

    def cleanup(self) -> None:
        self._timer.stop()
        self.removeObservers()
        self._editing.watch(None)
        for mask in self.masks.values():
            mask.removeObservers()

    def _add_selectors(self, form: Widget) -> None:
        words = shared_words(self._nouns)
        for role in GUIDE_ROLES:
            name, on_choice = f"guides_{role}", partial(self._choose, role)
            if KINDS[role] is Kind.POINTS:
                control = self.selectors[role] = controls.node_selector(["vtkMRMLMarkupsFiducialNode"])
                control.objectName = name
                control.connect("nodeActivated(vtkMRMLNode*)", on_choice)
            else:
                self.masks[role] = MaskSelector(name, None, on_choice)
                control = self.masks[role].widget
            layouts.add_row(form, words[role].title, control, words[role].tool_tip)

    def _choose(self, role: str, *event: object) -> None:
        if self._result and not self._is_refreshing:
            chosen = self.masks[role].mask if role in self.masks else self.selectors[role].currentNode()
            if split_mask(chosen) != split_mask(mask_of(self._result, role)):
                set_guide(self._result, role, chosen)
                self._on_change()

    def _watch(self, lists: list[Any]) -> None:
        if lists != self._lists:
            self.removeObservers()
            self._lists = lists
            for markups in set(filter(None, lists)):
                for event in (markups.PointPositionDefinedEvent, markups.PointRemovedEvent):
                    self.addObserver(markups, event, self._on_points_changed)

    def _on_points_changed(self, *event: object) -> None:
        self._timer.start(0)  # Slicer leaves place mode only after this event

    def _counts(self) -> list[int]:
        return [each.GetNumberOfDefinedControlPoints() if each else 0 for each in self._lists]

    def _place_pair(self) -> None:
        fixed, moving = self._counts()
        self._place("moving" if fixed > moving else "fixed")

    def _place(self, side: str) -> None:
        assert self._result
        self._view_box.show_image(View.FIXED if side == "fixed" else View.IMAGE)
        start_placing(self._result, side, GUIDES)
        self._awaited = side
        self._on_change()

    def _after_click(self) -> None:
        (fixed, moving), awaited, self._awaited = self._counts(), self._awaited, None
        if awaited == "fixed" and fixed > moving:
            self._place("moving")
        self._show_hint()

    def _show_hint(self) -> None:
        (fixed, moving), nouns = self._counts(), self._nouns
        if self._awaited == "fixed":
            text = _("Click a clear spot on the {fixed}, where the result is wrong.").format(**nouns)
        elif self._awaited == "moving":
            text = _("Now click the same spot on the {aligned}. Scroll to it if need be.").format(**nouns)
        elif fixed != moving:
            text = _("A guide lacks its partner. Press Place pair to complete it.")
        elif fixed:
            text = _("Pairs placed: {count}. Drag one to correct it.").format(count=fixed)
        else:
            text = _("Where the result is wrong, place a pair of guides and press Refine.")
        refusal = self._editing.refusal
        problem = _("The list could not be put on the image that you clicked, so that guide is wrong. {reason}")
        controls.show_text(self.hint_label, problem.format(reason=refusal) if refusal else text, refusal and "failed")
        self.remove_button.enabled = bool(fixed or moving)

    def _remove_pair(self) -> None:
        counts = self._counts()
        _stop_placing()
        if chosen := self.table.selectedIndexes():
            rows = _rows_of(self._points()[chosen[0].row()]["label"], *map(labels_of, self._lists))
        else:
            rows = [count - 1 if count == max(counts) else -1 for count in counts]
        for markups, row in zip(self._lists, rows, strict=True):
            if markups and 0 <= row < markups.GetNumberOfControlPoints():
                markups.RemoveNthControlPoint(row)
        self.table.clearSelection()

    def _refine(self) -> None:
        _stop_placing()
        with controls.reporting_to(self.status_label):
            self._logic.refine(self._result)

    def _undo(self) -> None:
        _stop_placing()
        with controls.reporting_to(self.status_label):
            self._logic.undo_refine(self._result)

    def _points(self) -> list[GuidePoint]:
        guides = self._result.record.get("guides") if self._result else None
        return guides["points"] if guides else []

    def _go_to(self, row: int) -> None:
        point_mm = self._points()[row]["fixed_mm"]
        self._view_box.show_comparison()
        screen.point_out(point_mm)


def _rows_of(shown_label: str, fixed: list[str], moving: list[str]) -> list[int]:
    """Where a guide of the table lies among the labels of each list, or -1. Lists that share none pair by order."""
    shown, moving_keys = without_list_names(fixed), list(map(label_key, moving))
    row = next((row for row, label in enumerate(fixed) if label_key(shown[label]) == label_key(shown_label)), -1)
    key = label_key(fixed[row] if row >= 0 else shown_label)
    if moving_keys.count(key) == 1:
        return [row, moving_keys.index(key)]
    return [row, row if len(fixed) == len(moving) else -1]


def _stop_placing() -> None:
    """The point under the cursor is in its list until place mode ends."""
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()


def _finding(point: GuidePoint) -> str:
    findings = {"contradicts": _("contradicts the images"), "folds": _("would fold tissue"), "missed": _("not reached")}
    return findings.get(point["finding"] or "", _("from an earlier run") if "earlier" in point else "")
