"""The chosen result: its verdict first, then its figures and the overlay's controls."""

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from neuralreg_slicer import overlay
from neuralreg_slicer.result import MODULE_ATTRIBUTE, RESULT_CLASS, Result
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.follow_box import FollowBox

VERDICT_COLOURS = {"ok": "#1b5e20", "review": "#8a5300", "failed": "#b71c1c"}
TABLE_HEIGHT = 150


class ResultBox(VTKObservationMixin):
    def __init__(self, layout: Widget, module_name: str) -> None:
        super().__init__()
        self._is_refreshing = False
        form = controls.section(layout, _("Result"))
        self.selector = controls.node_selector([RESULT_CLASS])
        self.selector.addAttribute(RESULT_CLASS, MODULE_ATTRIBUTE, module_name)
        self.selector.showHidden = True
        controls.add_row(form, _("Run:"), self.selector, _("Every run keeps its own result. Choose one to show it."))
        self.verdict_label, self.details_label = controls.plain_label(), controls.plain_label()
        form.addRow(self.verdict_label)
        form.addRow(self.details_label)
        self._add_overlay_controls(form)
        self.table = slicer.qMRMLTableView()
        self.table.setMRMLScene(slicer.mrmlScene)
        self.table.setFixedHeight(TABLE_HEIGHT)
        self.table.toolTip = _("How far each fixed landmark is from its moving partner, before and after.")
        form.addRow(self.table)
        self.follow_box = FollowBox(layout)

        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self.refresh)
        self.selector.connect("nodeActivated(vtkMRMLNode*)", self._on_chosen)
        self.addObserver(slicer.mrmlScene, slicer.mrmlScene.NodeRemovedEvent, self._on_node_removed)
        self.refresh()

    @property
    def result(self) -> Result | None:
        node = self.selector.currentNode()
        return Result(node) if node else None

    def refresh(self, *signal_arguments: object) -> None:
        result = self.result
        controls.show_text(self.verdict_label, _verdict_text(result) if result else "")
        controls.show_text(self.details_label, _details_text(result) if result else "")
        has_overlay = bool(result and result.uncertaintyVolume and result.uncertaintyVolume.GetDisplayNode())
        for control in (self.hide_button, self.opacity_slider, self.threshold_slider):
            control.enabled = has_overlay
        self.show_button.enabled = result is not None
        if result:
            colour = VERDICT_COLOURS[result.verdict]
            self.verdict_label.styleSheet = f"background: {colour}; color: white; font-weight: bold; padding: 6px"
        if result and has_overlay:
            self._is_refreshing = True
            self.opacity_slider.value = overlay.opacity(result)
            self.threshold_slider.value = overlay.threshold_mm(result)
            self._is_refreshing = False
        table = result.landmarkTable if result else None
        self.table.setMRMLTableNode(table)
        self.table.visible = table is not None
        self.follow_box.set_result(result)

    def _add_overlay_controls(self, form: Widget) -> None:
        self.show_button = controls.button(
            _("Show"),
            _("Show the aligned image with its uncertainty on top. Hatching marks where nothing was estimated."),
            lambda: self._change_view(overlay.show_result),
        )
        self.hide_button = controls.button(
            _("Hide overlay"), _("Show the image alone."), lambda: self._change_view(overlay.hide_overlay)
        )
        buttons = controls.side_by_side(self.show_button, self.hide_button)
        controls.add_row(form, _("Slice views:"), buttons, _("What the slice views show."))
        self.opacity_slider = controls.add_row(
            form,
            _("Opacity:"),
            controls.slider(1.0, "", lambda value: self._change_view(overlay.set_opacity, value)),
            _("How strongly the uncertainty covers the image."),
        )
        self.threshold_slider = controls.add_row(
            form,
            _("Threshold:"),
            controls.slider(overlay.SCALE_MM, _(" mm"), lambda mm: self._change_view(overlay.set_threshold_mm, mm)),
            _("Colour only what is at least this uncertain."),
        )

    def _change_view(self, change: Callable[..., None], *arguments: float) -> None:
        if self.result and not self._is_refreshing:
            change(self.result, *arguments)

    def _on_chosen(self) -> None:
        self._change_view(overlay.show_unless_failed)

    def _on_node_removed(self, caller: object, event: str) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.refresh()


def _verdict_text(result: Result) -> str:
    return {
        "ok": _("OK: the automatic checks found no problem. Look at the images before you rely on it."),
        "review": _("REVIEW: check this result closely before you use it."),
        "failed": _("FAILED: do not use this result."),
    }[result.verdict]


def _details_text(result: Result) -> str:
    record = result.record
    lines = [f"• {reason}" for reason in result.reasons]
    if landmarks := record["landmarks"]:
        text = _("Mean landmark error: {before} mm before, {after} mm after.")
        lines.append(
            text.format(before=f"{landmarks['mean_before_mm']:.2f}", after=f"{landmarks['mean_after_mm']:.2f}")
        )
        lines += landmarks["notes"]
    if (uncertainty_mm := record["qc"]["mean_uncertainty_mm"]) is not None:
        text = _(
            "Mean uncertainty: {value} mm. It is how far the two directions of the fit disagree, and the true error "
            "is often larger. Nothing was estimated in hatched regions."
        )
        lines.append(text.format(value=f"{uncertainty_mm:.2f}"))
    return "\n".join(lines)
