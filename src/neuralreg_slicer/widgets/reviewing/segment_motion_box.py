"""How far each carried segment moves, and a button that adds its union over the frames."""

from slicer.i18n import tr as _

from neuralreg.quality.wording import filled, volume
from neuralreg.workflows.series.motion import StructureMotion
from neuralreg_slicer.results.itvs import motions_of
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.series.itv import add_itv
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget

_MOST_LISTED = 8


class SegmentMotionBox:
    """A section of the `form`, which shows only for a series that carried segments."""

    def __init__(self, form: Widget, prefix: str) -> None:
        self._result: SeriesResult | None = None
        self._part = layouts.part(form)
        self.figures_label, self.status_label = controls.plain_label(), controls.plain_label()
        tool_tip = _("Add a segmentation with each carried segment's union over the frames. It has no margin.")
        self.itv_button = controls.button(_("Add the ITV"), tool_tip, self._add_itv)
        section = layouts.section(self._part, _("Carried segments"), collapsed=False)
        layouts.add_wide(section, self.figures_label, self.itv_button, self.status_label)
        controls.name(prefix, segments=self.figures_label, itv=self.itv_button, itv_status=self.status_label)

    def set_result(self, result: SeriesResult | None) -> None:
        if result != self._result:
            controls.show_text(self.status_label, "")
        self._result, motions = result, motions_of(result) if result else []
        self._part.parentWidget().visible = bool(motions)
        more = [_("The report has the others.")] * (len(motions) > _MOST_LISTED)
        controls.show_text(self.figures_label, "\n".join([*map(_describe, motions[:_MOST_LISTED]), *more]))

    def _add_itv(self) -> None:
        assert self._result
        with controls.reporting_to(self.status_label):
            node, has_gaps = add_itv(self._result), not all(frame.has_result for frame in self._result.frames)
            gaps = " " + _("Frames without a result are left out, so it may be too small.") if has_gaps else ""
            text = _('Added "{name}".').format(name=node.GetName()) + gaps
            controls.show_text(self.status_label, text, "review" if has_gaps else "")


def _describe(motion: StructureMotion) -> str:
    least, most = map(volume, motion.volume_range_ml)
    spans = dict(zip("xyz", motion.excursion_mm.tolist(), strict=True))
    excursion = filled(_("{x:.1f} mm left–right, {y:.1f} mm front–back, {z:.1f} mm head–foot"), spans, "")
    text = _("{name}: {least} to {most}. It moves {excursion}.") if excursion else _("{name}: not measured.")
    return text.format(name=motion.name, least=least, most=most, excursion=excursion)
