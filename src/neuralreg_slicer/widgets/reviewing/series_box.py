"""The review of a series: the shown frame's verdict, a chart, the flagged frames and the decision."""

from functools import partial

import numpy as np
import qt
import slicer
from slicer.i18n import tr as _

from neuralreg.report.charts import Chart, Line
from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.results.series import INPUT_ROLE, FrameResult, SeriesResult
from neuralreg_slicer.review.colours import VERDICT_RGB
from neuralreg_slicer.review.decision import review_of
from neuralreg_slicer.review.doubtful import go_to_next_doubtful
from neuralreg_slicer.scene import Node
from neuralreg_slicer.series import views
from neuralreg_slicer.series.banner import verdict_words
from neuralreg_slicer.series.tables import curve_titles, curves
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.reviewing.decision_box import DecisionBox
from neuralreg_slicer.widgets.reviewing.review_box import NEXT_KEY, ReviewBox
from neuralreg_slicer.widgets.reviewing.segment_motion_box import SegmentMotionBox
from neuralreg_slicer.widgets.steps import Steps


class SeriesBox(ReviewBox):
    PREFIX = "series"

    def __init__(self, layout: Widget, steps: Steps, logic: RegistrationLogic, role: str) -> None:
        super().__init__(layout, steps, logic, SeriesResult, "true", role)
        self._take_views, self.summary_label = self._show_first, controls.plain_label()
        self._head.addWidget(self.summary_label)
        map_tip = _("Over the corrected frames. Clear where not estimated.")
        self.buttons = {
            view: controls.button(title, tool_tip, partial(self._show_view, view))
            for view, title, tool_tip in (
                ("carried", _("Carried"), _("The frames as they are, with what was carried onto them.")),
                ("corrected", _("Corrected"), _("The frames moved onto the reference, to stand still.")),
                ("input", _("Input only"), _("The frames as they are, and nothing of the result.")),
                ("uncertainty", _("Uncertainty"), map_tip),
                ("error_bound", _("Error bound"), map_tip),
            )
        }
        title, tool_tip = controls.with_key(_("Next flagged"), NEXT_KEY), _("Show the next flagged frame.")
        self.next_button = controls.button(title, tool_tip, lambda: go_to_next_doubtful(self.result))
        controls.add_key(self.next_button, NEXT_KEY, self.next_button.click)
        buttons = [*self.buttons.values(), self.next_button]
        self.plot_label = qt.QLabel()
        self.plot_label.toolTip = _("A line marks the shown frame. Flagged frames are tinted.")
        titles = _("Flagged frame"), _("Verdict"), _("Why")
        self.flagged_table = controls.table(titles, _("Click a row to show that frame."), self._go_to_flagged, (0, 1))
        self._flagged: list[int] = []
        self._review.addWidget(layouts.grid(3, *buttons))
        layouts.add_wide(layouts.scrolled_form(self._review), self.flagged_table, self.plot_label)
        self._review.addWidget(self.details_label)  # below the chart, which would jump with each frame's reasons
        self.decision_box = DecisionBox(self._review, self._use, self.PREFIX, self.refresh)
        self.segment_box = SegmentMotionBox(self._use, self.PREFIX)
        controls.name(self.PREFIX, summary=self.summary_label, next=self.next_button, flagged=self.flagged_table)
        controls.name(self.PREFIX, **self.buttons)
        self._browser: Node | None = None
        self.refresh()

    def _show(self, result: SeriesResult | None) -> None:
        if (browser := result and result.browser) is not self._browser:
            self._browser = browser
            self._show_player()
        for view, button in self.buttons.items():
            button.enabled = result is not None and views.can_show(result, view)
            controls.show_pressed(button, result is not None and views.is_shown(result, view))
        frames, number, review = (result.frames, result.shown_frame, review_of(result)) if result else ([], -1, None)
        words, verdicts = verdict_words(), [frame.verdict for frame in frames]
        counts = ", ".join(f"{verdicts.count(key)} {word}" for key, word in words.items() if key in verdicts)
        summary = _("Frames: {counts}.").format(counts=counts)
        controls.show_text(self.summary_label, summary, result.verdict if result and result.verdict != "ok" else "")
        self._flagged = [n for n, verdict in enumerate(verdicts) if verdict in ("review", "failed")]
        rows = [(str(n), words[verdicts[n]], " ".join(frames[n].reasons)) for n in self._flagged]
        controls.show_rows(self.flagged_table, rows)
        self.next_button.enabled = bool(rows)
        controls.show_chart(self.plot_label, _chart(result, number) if result else None)
        self.decision_box.set_result(result, review)
        self.segment_box.set_result(result)
        if result and number >= 0:
            reasons = [f"• {reason}" for reason in frames[number].reasons]
            self._show_verdict(result, verdicts[number], _verdict_text(number, frames[number]), reasons)
        else:
            controls.show_text(self.verdict_label, _("No frame is shown."), "pending")
            controls.show_text(self.details_label, "")

    def _watched(self, result: SeriesResult) -> list[Node]:
        return [*super()._watched(result), result.node, result.browser, result.proxy(result.get(INPUT_ROLE))]

    def _show_first(self, result: SeriesResult) -> None:
        views.show_first(result)
        self.refresh()
        self._show_player()

    def _show_player(self) -> None:
        """The panel has no player of its own: a second one would make the keys of Slicer's ambiguous."""
        if self._browser:
            slicer.modules.sequences.setToolBarActiveBrowserNode(self._browser)
            slicer.modules.sequences.setToolBarVisible(True)

    def _show_view(self, view: str, *signal_arguments: object) -> None:
        views.show(self.result, view)
        self.refresh()

    def _go_to_flagged(self, row: int) -> None:
        self.result.show_frame(self._flagged[row])


def _chart(result: SeriesResult, shown: int) -> Chart:
    verdicts = [frame.verdict for frame in result.frames]
    lines = [Line(curve_titles()[name], np.arange(len(verdicts)), values) for name, values in curves(result).items()]
    tints = {number: f"rgb{VERDICT_RGB[verdict]}" for number, verdict in enumerate(verdicts) if verdict != "ok"}
    title, marked = _("Mean over the registered region, mm"), shown if shown >= 0 else None
    return Chart(title, _("Frame"), lines, controls.CHART_WIDTH, 240, tints, marked)


def _verdict_text(number: int, frame: FrameResult) -> str:
    return {
        "ok": _("Frame {number} is OK: the automatic checks found no problem."),
        "review": _("Frame {number} needs REVIEW: check it closely before you use it."),
        "failed": _("Frame {number} FAILED, so it has no result."),
        "pending": _("Frame {number} is NOT REGISTERED, so it has no result."),
    }[frame.verdict].format(number=number)
