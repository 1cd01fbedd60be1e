"""The reviewer's decision, and the Export button."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import qt
import slicer
from slicer.i18n import tr as _

from neuralreg.quality.review import Review
from neuralreg_slicer.review.decision import AnyResult, record_review
from neuralreg_slicer.review.export import export_report
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget


class DecisionBox:
    """The decision goes at the end of the layout `review`, and the report into the form `use`.

    `on_change` is called when a decision has been recorded.
    """

    def __init__(self, review: Widget, use: Widget, prefix: str, on_change: Callable[[], None]) -> None:
        self._result: AnyResult | None = None
        self._on_change = on_change
        self.reviewer_edit, self.comment_edit = qt.QLineEdit(), qt.QLineEdit()
        self.reviewer_edit.placeholderText, self.reviewer_edit.toolTip = _("Your name"), _("It is required.")
        self.comment_edit.placeholderText, self.comment_edit.toolTip = _("Comment"), _("Kept with the decision.")
        tool_tip = _("Record this, with your name and the time. It is saved with the scene and in the report.")
        self.accept_button = controls.button(_("Accept"), tool_tip, lambda: self._decide("accepted"))
        self.reject_button = controls.button(_("Reject"), tool_tip, lambda: self._decide("rejected"))
        self.review_label, self.status_label = controls.plain_label(), controls.plain_label()
        edits, buttons = (self.reviewer_edit, self.comment_edit), (self.accept_button, self.reject_button)
        row = layouts.side_by_side(*edits, *buttons, stretch=(1, 1, 0, 0))
        layouts.stack(review, self.status_label, self.review_label, row)

        self._reminder_label, self.export_label = controls.plain_label(), controls.plain_label()
        layouts.add_wide(use, self._reminder_label)
        form = layouts.section(use, _("Report"), collapsed=False)
        tool_tip = _("Heads the report. The report holds no other name of the case, its nodes or its files.")
        self.label_edit = layouts.add_row(form, _("Case label:"), qt.QLineEdit(), tool_tip)
        tool_tip = _("Write one HTML file to print or send.")
        self.export_button = controls.button(_("Export report..."), tool_tip, self._export)
        layouts.add_wide(form, self.export_button, self.export_label)
        controls.name(prefix, reviewer=self.reviewer_edit, comment=self.comment_edit, decision=self.review_label)
        controls.name(prefix, accept=self.accept_button, reject=self.reject_button, decision_status=self.status_label)
        controls.name(prefix, case_label=self.label_edit, export=self.export_button, export_status=self.export_label)

    def set_result(self, result: AnyResult | None, review: Review | None) -> None:
        if result != self._result:  # one case's words must not slip into another's report
            self.comment_edit.text = review.comment if review else ""
            self.label_edit.text = (result and (result.recall("record") or {}).get("case_label")) or ""
            controls.show_text(self.status_label, "")
            controls.show_text(self.export_label, "")
        self._result = result
        for button in (self.accept_button, self.reject_button, self.export_button):
            button.enabled = result is not None
        warning = "review" if review and review.stale else "failed" if review and review.decision == "rejected" else ""
        for label in (self.review_label, self._reminder_label):
            controls.show_text(label, describe_review(review), warning)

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
        if not path:
            return
        if not path.lower().endswith((".html", ".htm")):
            path += ".html"  # the dialog has asked about the name without it
            question = _("The report's name, with .html added, is that of an existing file. Replace it?")
            if Path(path).exists() and not slicer.util.confirmOkCancelDisplay(question):
                return
        with controls.reporting_to(self.export_label):
            export_report(self._result, path, self.label_edit.text)
            controls.show_text(self.export_label, _("Written to {path}").format(path=path))


def describe_review(review: Review | None) -> str:
    if review is None:
        return _("Not yet reviewed.")
    text = _("Accepted by {name}, {time}.") if review.decision == "accepted" else _("Rejected by {name}, {time}.")
    text = text.format(name=review.reviewer, time=review.time_iso[:16].replace("T", " "))
    if review.stale:
        stale = _("STALE: the inputs, landmarks or transform have changed since this decision. Review again.")
        return f"{stale} ({text})"
    return text
