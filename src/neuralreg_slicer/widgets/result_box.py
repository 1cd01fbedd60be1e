"""The review of the chosen result: its verdict first, then the views, the figures and the decision."""

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.quality import wording
from neuralreg_slicer.engines import BRAIN_SHIFT
from neuralreg_slicer.logic import RESULT_ROLE
from neuralreg_slicer.results.pair import MODULE_ATTRIBUTE, PairResult
from neuralreg_slicer.review import landmarks, screen
from neuralreg_slicer.review.decision import refuse_if_changed, review_of
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.decision_box import DecisionBox, describe_review
from neuralreg_slicer.widgets.follow_box import FollowBox
from neuralreg_slicer.widgets.landmark_box import LandmarkBox
from neuralreg_slicer.widgets.result_watcher import ResultWatcher
from neuralreg_slicer.widgets.run_selector import RunSelector
from neuralreg_slicer.widgets.view_box import ViewBox

VERDICT_COLOURS = {"ok": "#1b5e20", "review": "#8a5300", "failed": "#b71c1c"}


class ResultBox:
    def __init__(self, layout: Widget, module_name: str, nouns: dict[str, str]) -> None:
        self._is_refreshing = False
        form = controls.section(layout, _("Review"))
        self._runs = RunSelector(form, (MODULE_ATTRIBUTE, module_name), module_name, RESULT_ROLE, self._on_chosen)
        self.selector = self._runs.control
        self.verdict_label, self.details_label = controls.plain_label(), controls.plain_label()
        form.addRow(self.verdict_label)
        form.addRow(self.details_label)
        self.view_box = ViewBox(form)
        self.landmark_box = LandmarkBox(layout, module_name, nouns, self.view_box, self.refresh)
        self.measurements_label = controls.plain_label()
        controls.section(layout, _("Measurements"), collapsed=True).addRow(self.measurements_label)
        self.decision_box = DecisionBox(layout, self.refresh)
        self.follow_box = FollowBox(layout, nouns)

        self._watcher = ResultWatcher(self.refresh)
        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self.refresh)
        screen.listeners.append(self.refresh)
        self.refresh()

    @property
    def result(self) -> PairResult | None:
        node = self.selector.currentNode()
        return PairResult(node) if node else None

    def refresh(self) -> None:
        if self._is_refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        self._is_refreshing = True
        try:
            self._show(self.result)
        finally:
            self._is_refreshing = False

    def cleanup(self) -> None:
        if self.refresh in screen.listeners:
            screen.listeners.remove(self.refresh)
        self.view_box.flicker_timer.stop()
        self._watcher.stop()
        self.landmark_box.cleanup()

    def _show(self, result: PairResult | None) -> None:
        measured = landmarks.measure(result) if result else landmarks.Measured(None, None)
        review = review_of(result) if result else None
        verdict = details = measurements = ""
        if result:
            verdict, colour = _verdict_banner(result)
            details = "\n".join([*_findings(result, measured), describe_review(review)])
            rows = wording.measurement_rows(result.record | {"landmarks": measured.summary})
            measurements = "\n".join(f"• {name}: {value}" for name, value in rows)
            self.verdict_label.styleSheet = f"background: {colour}; color: white; font-weight: bold; padding: 6px"
        controls.show_text(self.verdict_label, verdict)
        controls.show_text(self.details_label, details)
        controls.show_text(self.measurements_label, measurements)
        self.view_box.set_result(result)
        self.landmark_box.set_result(result, measured)
        self.decision_box.set_result(result, review)
        self.follow_box.set_result(result)
        self._watcher.watch(result)

    def _on_chosen(self) -> None:
        if self.result:
            screen.show_first(self.result)


def _verdict_banner(result: PairResult) -> tuple[str, str]:
    """Its text and its colour."""
    text = {
        "ok": _("OK: the automatic checks found no problem. Look at the images before you rely on it."),
        "review": _("REVIEW: check this result closely before you use it."),
        "failed": _("FAILED: do not use this result."),
    }[result.verdict]
    try:
        refuse_if_changed(result)
    except InputError as error:
        text = _("CHANGED SINCE THE RUN. {change}\nThe verdict was {verdict}").format(change=error, verdict=text)
        return text, VERDICT_COLOURS["failed" if result.verdict == "failed" else "review"]
    return text, VERDICT_COLOURS[result.verdict]


def _findings(result: PairResult, measured: landmarks.Measured) -> list[str]:
    """The verdict's reasons, and the figures that a clinician asks for first."""
    qc = result.record["qc"]
    lines = [f"• {reason}" for reason in result.reasons]
    if result.engine is BRAIN_SHIFT:
        lines.append(_("Brain shift: {shift}.").format(shift=wording.describe_shift(qc)))
    if measured.summary and not measured.problem:
        before, after = (f"{measured.summary[f'mean_{when}_mm']:.1f}" for when in ("before", "after"))
        lines.append(_("Landmark error: {before} mm before, {after} mm after.").format(before=before, after=after))
    bound = wording.filled("{mean_error_bound_mm:.1f} mm", qc)
    lines.append(_("95% error bound: {bound} on average.").format(bound=bound))
    for each in qc.get("structures") or ():
        text = _("95% error bound in {name}: {bound}, with {share} of it outside the registered region.")
        bound, share = wording.filled("{mean_error_bound_mm:.1f} mm", each), wording.filled("{outside_share:.0%}", each)
        lines.append(text.format(name=each["name"], bound=bound, share=share))
    return lines
