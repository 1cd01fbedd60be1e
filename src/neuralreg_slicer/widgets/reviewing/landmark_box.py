"""A result's landmark errors: figures, a table, a plot, and lines in the views."""

from collections.abc import Callable

import numpy as np
import qt
from slicer.i18n import tr as _

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.quality import wording
from neuralreg.report.charts import Chart, Line
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.landmark_editing import LANDMARKS, editing_in, start_placing
from neuralreg_slicer.review.landmark_lines import LandmarkLines
from neuralreg_slicer.review.landmarks import Measured, column_titles
from neuralreg_slicer.review.views import COMPARISONS, View
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.reviewing.view_box import ViewBox

MOST_ROWS = 500
NOTICEABLE_MM = 0.05


class LandmarkBox:
    """`on_change` is called when the result has been given another list."""

    def __init__(
        self, form: Widget, module_name: str, nouns: dict[str, str], view_box: ViewBox, on_change: Callable[[], None]
    ) -> None:
        self._view_box, self._on_change = view_box, on_change
        self._result: PairResult | None = None
        self._points_mm = np.empty((0, 3))
        self._rows: list[tuple[str, str, str]] = []
        self._is_refreshing = False
        self.summary_label, self.refusal_label = controls.plain_label(), controls.plain_label()
        self.plot = qt.QLabel()
        self.table = controls.table(list(column_titles().values()), _("Click a pair to go there."), self._go_to)
        self.selectors: dict[str, Widget] = {}
        self.place_buttons: dict[str, Widget] = {}
        for side in ("fixed", "moving"):
            self._add_list(form, side, nouns[side])
        self.lines_box = controls.check_box(
            _("Join the pairs in the views"),
            _("A ring and a line for each pair near the slice, coloured by its error. The maps are left without."),
        )
        self.lines_box.checked = True
        self.lines_box.connect("clicked()", on_change)
        layouts.add_wide(form, self.summary_label, self.refusal_label, self.table, self.plot, self.lines_box)
        controls.name("landmarks", summary=self.summary_label, table=self.table, lines=self.lines_box)
        self._lines, self._editing = LandmarkLines(), editing_in(module_name, LANDMARKS)

    def set_result(self, result: PairResult | None, measured: Measured) -> None:
        if result != self._result:
            self._lines.hide()
            self._rows = []
        self._result, self._is_refreshing = result, True
        for side, selector in self.selectors.items():
            selector.setCurrentNode(result.get(f"{side}_landmarks") if result else None)
            selector.enabled = self.place_buttons[side].enabled = result is not None
        self._is_refreshing = False
        self._editing.watch(result)
        text = _("The list could not be put on the image that you placed the point on, so its error is wrong. {reason}")
        controls.show_text(self.refusal_label, self._editing.refusal and text.format(reason=self._editing.refusal))
        controls.show_text(self.summary_label, _summary(result, measured) if result else "")

        errors, shown = measured.errors, self._view_box.shown
        self._show_errors(errors)
        if errors and not measured.problem and shown and shown.view in COMPARISONS and self.lines_box.checked:
            self._lines.draw(shown.result, errors, shown.before)
        else:
            self._lines.hide()

    def cleanup(self) -> None:
        self._lines.removeObservers()
        self._editing.watch(None)

    def _show_errors(self, errors: LandmarkErrors | None) -> None:
        rows, chart = [], None
        if errors:
            worst = np.argsort(-errors.after_mm, kind="stable")[:MOST_ROWS]
            before_mm, after_mm, numbers = errors.before_mm[worst], errors.after_mm[worst], np.arange(len(worst)) + 1
            rows = [(errors.labels[at], f"{before_mm[n]:.2f}", f"{after_mm[n]:.2f}") for n, at in enumerate(worst)]
            self._points_mm = errors.fixed_mm[worst]
            lines = [Line(_("After"), numbers, after_mm, False), Line(_("Before"), numbers, before_mm, False)]
            chart = Chart(_("Landmark error, mm"), _("As in the table, worst first"), lines, controls.CHART_WIDTH, 190)
        controls.show_chart(self.plot, chart)
        controls.show_rows(self.table, rows, self._rows)
        self._rows = rows

    def _add_list(self, form: Widget, side: str, noun: str) -> None:
        self.selectors[side] = controls.node_selector(["vtkMRMLMarkupsFiducialNode"])
        self.selectors[side].connect("nodeActivated(vtkMRMLNode*)", lambda: self._choose_list(side))
        self.place_buttons[side] = controls.button(
            _("Place"), _("Show this image, and add the next click in a view to its list."), lambda: self._place(side)
        )
        row = layouts.side_by_side(self.selectors[side], self.place_buttons[side], stretch=(1, 0))
        controls.name(f"landmarks_{side}", list=self.selectors[side], place=self.place_buttons[side])
        tool_tip = _("The points that measure this result. They can be changed without registering again.")
        layouts.add_row(form, _("On the {image}:").format(image=noun), row, tool_tip)

    def _choose_list(self, side: str) -> None:
        if self._result and not self._is_refreshing:  # `setCurrentNode` also activates
            self._result.set(f"{side}_landmarks", self.selectors[side].currentNode())
            self._on_change()

    def _place(self, side: str) -> None:
        assert self._result
        self._view_box.buttons[View.FIXED if side == "fixed" else View.IMAGE].click()
        start_placing(self._result, side)
        self._on_change()

    def _go_to(self, row: int) -> None:
        point_mm = self._points_mm[row]
        self._view_box.show_comparison()
        screen.point_out(point_mm)


def _summary(result: PairResult, measured: Measured) -> str:
    if (summary := measured.summary) is None:
        return _("Not measured. {problem}").format(problem=measured.problem)
    figures = "{{mean_{0}_mm:.2f}} ± {{sd_{0}_mm:.2f}} mm, max {{max_{0}_mm:.2f}} mm"
    heading = (
        _("mTRE ± SD of {count} pairs, paired by label")
        if summary["paired_by"] == "label"
        else _("mTRE ± SD of {count} pairs, paired by order")
    )
    lines = [
        heading.format(count=summary["count"]),
        _("Before: {figures}").format(figures=wording.filled(figures.format("before"), summary)),
        _("After: {figures}").format(figures=wording.filled(figures.format("after"), summary)),
        *summary["notes"],
    ]
    at_run = result.record["landmarks"]
    if not at_run or abs(at_run["mean_after_mm"] - summary["mean_after_mm"]) > NOTICEABLE_MM:
        lines.append(_("These landmarks are newer than the automatic verdict, which does not count them."))
    if measured.problem:
        lines.append(_("NOT UP TO DATE. {problem}").format(problem=measured.problem))
    return "\n".join(lines)
