"""The review of a pair: its verdict first, then the views, the figures and the decision."""

import qt
from slicer.i18n import tr as _

from neuralreg.quality import bound_wording, wording
from neuralreg_slicer.logic import RESULT_ROLE, RegistrationLogic
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.review import landmarks, screen
from neuralreg_slicer.review.decision import review_of
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.reviewing.decision_box import DecisionBox
from neuralreg_slicer.widgets.reviewing.follow_box import FollowBox
from neuralreg_slicer.widgets.reviewing.guide_box import GuideBox
from neuralreg_slicer.widgets.reviewing.landmark_box import LandmarkBox
from neuralreg_slicer.widgets.reviewing.review_box import ReviewBox
from neuralreg_slicer.widgets.reviewing.view_box import ViewBox
from neuralreg_slicer.widgets.steps import Steps

MEND_TAB = 2


class PairBox(ReviewBox):
    PREFIX = "pair"

    def __init__(self, layout: Widget, steps: Steps, logic: RegistrationLogic, nouns: dict[str, str]) -> None:
        super().__init__(layout, steps, logic, PairResult, logic.moduleName, RESULT_ROLE)
        self._take_views, self.tabs = screen.show_first, qt.QTabWidget()
        titles = _("Summary"), _("Maps"), _("Mend"), _("Landmarks"), _("Measurements")
        summary, maps, mend, points, measurements = (layouts.tab(self.tabs, title) for title in titles)
        layouts.add_wide(summary, self.details_label)
        self.view_box = ViewBox(self._review, summary, maps, self._show_summary)
        self._review.addWidget(self.tabs, 1)
        self.landmark_box = LandmarkBox(points, logic.moduleName, nouns, self.view_box, self.refresh)
        self.guide_box = GuideBox(mend, logic, nouns, self.view_box, self.refresh)
        self.measurements_label = controls.plain_label()
        layouts.add_wide(measurements, self.measurements_label)
        self.decision_box = DecisionBox(self._review, self._use, self.PREFIX, self.refresh)
        self.follow_box = FollowBox(self._use, nouns)
        controls.name(self.PREFIX, tabs=self.tabs, measurements=self.measurements_label)
        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_other_run)
        screen.listeners.append(self.refresh)
        self.refresh()

    def cleanup(self) -> None:
        super().cleanup()
        if self.refresh in screen.listeners:
            screen.listeners.remove(self.refresh)
        self.view_box.flicker_timer.stop()
        self.landmark_box.cleanup()
        self.guide_box.cleanup()

    def _show_summary(self) -> None:
        self.tabs.currentIndex = 0

    def _on_other_run(self) -> None:
        """Turn to the verdict's reasons, unless the user is mending."""
        if self.tabs.currentIndex != MEND_TAB:
            self._show_summary()

    def _show(self, result: PairResult | None) -> None:
        measured = landmarks.measure(result) if result else landmarks.Measured(None, None)
        review, measurements = review_of(result) if result else None, ""
        if result:
            verdicts = {
                "ok": _("OK: the automatic checks found no problem. Look at the images before you rely on it."),
                "review": _("REVIEW: check this result closely before you use it."),
                "failed": _("FAILED: do not use this result."),
            }
            self._show_verdict(result, result.verdict, verdicts[result.verdict], _findings(result, measured))
            rows = wording.measurement_rows({**result.record, "landmarks": measured.summary})
            rows += wording.guide_rows(result.record)
            measurements = "\n".join(f"• {name}: {value}" for name, value in rows)
        else:
            controls.show_text(self.verdict_label, "")
        controls.show_text(self.measurements_label, measurements)
        screen.update_banners()
        self.view_box.set_result(result)
        self.landmark_box.set_result(result, measured)
        self.guide_box.set_result(result)
        self.decision_box.set_result(result, review)
        self.follow_box.set_result(result)


def _findings(result: PairResult, measured: landmarks.Measured) -> list[str]:
    """The verdict's reasons, and the figures that a clinician asks for first."""
    qc = result.record["qc"]
    lines = [f"• {reason}" for reason in result.reasons] + result.engine.findings(qc)
    lines += filter(None, [wording.describe_guides(result.record)])
    if measured.summary and not measured.problem:
        before, after = (
            wording.filled_for(f"{{mean_{when}_mm:.1f}}", measured.summary, qc.get("voxel_mm"))
            for when in ("before", "after")
        )
        lines.append(_("Landmark error: {before} mm before, {after} mm after.").format(before=before, after=after))
    lines.append(_("95% error bound: {bound}.").format(bound=wording.describe_bound(qc)))
    if tolerance := bound_wording.describe_tolerance(qc):
        lines[-1] += " " + _("Tolerance: {tolerance}.").format(tolerance=tolerance)
    return lines + bound_wording.structure_lines(qc)
