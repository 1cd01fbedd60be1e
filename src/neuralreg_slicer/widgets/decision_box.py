"""The reviewer's decision, and the Export button."""

from collections.abc import Callable
from typing import Literal

import qt
import slicer
from slicer.i18n import tr as _

from neuralreg.quality.review import Review
from neuralreg_slicer.review.decision import AnyResult, record_review
from neuralreg_slicer.review.export import export_report
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget


class DecisionBox:
    """`on_change` is called when a decision has been recorded."""

    def __init__(self, layout: Widget, on_change: Callable[[], None]) -> None:
        self._result: AnyResult | None = None
        self._on_change = on_change
        form = controls.section(layout, _("Decision and report"))
        self.reviewer_edit = controls.add_row(form, _("Reviewer:"), qt.QLineEdit(), _("Your name. It is required."))
        self.comment_edit = controls.add_row(form, _("Comment:"), qt.QLineEdit(), _("Kept with the decision."))
        tool_tip = _("Record this, with your name and the time. It is saved with the scene and in the report.")
        self.accept_button = controls.button(_("Accept"), tool_tip, lambda: self._decide("accepted"))
        self.reject_button = controls.button(_("Reject"), tool_tip, lambda: self._decide("rejected"))
        form.addRow(controls.side_by_side(self.accept_button, self.reject_button))
        self.review_label = controls.plain_label()
        form.addRow(self.review_label)
        tool_tip = _("Heads the report. The report holds no other name of the case, its nodes or its files.")
        self.label_edit = controls.add_row(form, _("Case label:"), qt.QLineEdit(), tool_tip)
        self.export_button = controls.button(
            _("Export report..."), _("Write one HTML file to print or send."), self._export
        )
        self.status_label = controls.plain_label()
        form.addRow(self.export_button)
        form.addRow(self.status_label)

    def set_result(self, result: AnyResult | None, review: Review | None) -> None:
        if result != self._result:  # one case's words must not slip into another's report
            self.comment_edit.text = review.comment if review else ""
            self.label_edit.text = (result and (result.recall("record") or {}).get("case_label")) or ""
            controls.show_text(self.status_label, "")
        self._result = result
        for button in (self.accept_button, self.reject_button, self.export_button):
            button.enabled = result is not None
        controls.show_text(
            self.review_label, "\n".join([describe_review(review), review.comment]).strip() if review else ""
        )

    def _decide(self, decision: Literal["accepted", "rejected"]) -> None:
        assert self._result
        question = _("The automatic checks say that this registration FAILED. Accept it anyway?")
        is_doubtful = decision == "accepted" and self._result.verdict == "failed"
        if not is_doubtful or slicer.util.confirmOkCancelDisplay(question):
            with controls.reporting_to(self.status_label):
                record_review(self._result, decision, self.reviewer_edit.text, self.comment_edit.text)
                self._on_change()

    def _export(self) -> None:
        assert self._result
        path = qt.QFileDialog.getSaveFileName(self.export_button, _("Export report"), "report.html", "HTML (*.html)")
        if path:
            with controls.reporting_to(self.status_label):
                export_report(self._result, path, self.label_edit.text)
                controls.show_text(self.status_label, _("Written to {path}").format(path=path))


def describe_review(review: Review | None) -> str:
    if review is None:
        return _("Not yet reviewed.")
    text = _("Accepted by {name}, {time}.") if review.decision == "accepted" else _("Rejected by {name}, {time}.")
    text = text.format(name=review.reviewer, time=review.time_iso[:16].replace("T", " "))
    if review.stale:
        stale = _("STALE: the inputs, landmarks or transform have changed since this decision. Review again.")
        return f"{stale} ({text})"
    return text
