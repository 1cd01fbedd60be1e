"""Choosing nodes to follow a result, and undoing that."""

import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.following.coverage import NOTE_ATTRIBUTE, follow_and_measure
from neuralreg_slicer.following.follow import followers, undo_follow
from neuralreg_slicer.results.applied import Onto
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review.decision import review_of
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget

FOLLOWER_CLASSES = ["vtkMRMLVolumeNode", "vtkMRMLSegmentationNode", "vtkMRMLModelNode", "vtkMRMLMarkupsNode"]


class FollowBox:
    def __init__(self, parent: Widget, nouns: dict[str, str]) -> None:
        self._result: PairResult | None = None
        form = layouts.section(parent, _("Move other nodes with the result"), collapsed=False)
        tool_tip = _("Tick the contours, tracts, volumes, models or points to move. Their contents are not changed.")
        self.nodes = layouts.add_row(
            form, _("Nodes:"), controls.node_selector(FOLLOWER_CLASSES, several=True), tool_tip
        )
        directions = {
            Onto.FIXED: _("From the {moving} onto the {fixed}").format(**nouns),
            Onto.MOVING: _("From the {fixed} onto the {moving}").format(**nouns),
        }
        tool_tip = _("Which image the nodes belong to now, and which they should lie on.")
        self.direction = layouts.add_row(form, _("Direction:"), controls.choice(directions), tool_tip)
        self.follow_button = controls.button(_("Follow"), _("Move the ticked nodes with the result."), self._follow)
        self.undo_button = controls.button(_("Undo"), _("Put back every node that follows this result."), self._undo)
        self.status_label = controls.plain_label()
        layouts.add_wide(form, layouts.side_by_side(self.follow_button, self.undo_button), self.status_label)
        controls.name("follow", nodes=self.nodes, direction=self.direction, status=self.status_label)
        controls.name("follow", apply=self.follow_button, undo=self.undo_button)
        self.nodes.connect("checkedNodesChanged()", self._refresh)

    def set_result(self, result: PairResult | None) -> None:
        if result != self._result:  # a direction left over from another run would move contours the wrong way
            self.direction.currentIndex = 0
        self._result = result
        self._refresh()

    def _follow(self) -> None:
        assert self._result
        review, question = review_of(self._result), ""
        if self._result.verdict == "failed":
            question = _("This registration FAILED, so the nodes will probably end up in the wrong place.")
        elif review and review.decision == "rejected":
            question = _("This registration was REJECTED in its review.")
        if question and not slicer.util.confirmOkCancelDisplay(question + " " + _("Move the nodes anyway?")):
            return
        with controls.reporting_to(self.status_label):
            follow_and_measure(self._result, self.nodes.checkedNodes(), self.direction.currentData, allow_failed=True)
            self._refresh()

    def _undo(self) -> None:
        assert self._result
        undo_follow(self._result)
        self._refresh()

    def _refresh(self) -> None:
        links = followers(self._result) if self._result else {}
        names = _("Following: {names}").format(names=", ".join(node.GetName() for node in links))
        notes = filter(None, (link.GetAttribute(NOTE_ATTRIBUTE) for link in links.values()))
        self.follow_button.enabled = self._result is not None and len(self.nodes.checkedNodes()) > 0
        self.undo_button.enabled = bool(links)
        controls.show_text(self.status_label, "\n".join([names, *notes]) if links else "")
