"""The review of a series: playing it, with the shown frame's verdict, a plot, and the frames that were flagged."""

from functools import partial

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from neuralreg_slicer.results.series import SERIES_ATTRIBUTE, FrameResult, SeriesResult
from neuralreg_slicer.series import views
from neuralreg_slicer.series.banner import VERDICT_RGB, verdict_words
from neuralreg_slicer.series.views import SeriesView
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.parameters import AFTER_THE_SELECTORS
from neuralreg_slicer.widgets.run_selector import RunSelector
from neuralreg_slicer.widgets.series_plot import plot_series


class SeriesBox(VTKObservationMixin):
    def __init__(self, layout: Widget, module_name: str, role: str) -> None:
        super().__init__()
        form = controls.section(layout, _("Review"))
        self._runs = RunSelector(form, (SERIES_ATTRIBUTE, "true"), module_name, role, self._on_chosen)
        self.selector = self._runs.control
        self.summary_label, self.verdict_label, self.details_label = (controls.plain_label() for _n in range(3))
        self.players = slicer.qMRMLSequenceBrowserPlayWidget(), slicer.qMRMLSequenceBrowserSeekWidget()
        for player in self.players:
            player.toolTip = _("Plays the input and all its results in step.")
        self.buttons = {
            view: controls.button(title, tool_tip, partial(self._show, view))
            for view, title, tool_tip in (
                (SeriesView.CARRIED, _("Carried"), _("The frames as they are, with what was carried onto them.")),
                (
                    SeriesView.CORRECTED,
                    _("Corrected"),
                    _("Each frame moved onto the reference. It should stand still."),
                ),
                (SeriesView.INPUT, _("Input only"), _("The frames as they are, and nothing of the result.")),
                (SeriesView.UNCERTAINTY, _("Uncertainty"), _("Over the corrected frames. Clear where not estimated.")),
                (SeriesView.ERROR_BOUND, _("Error bound"), _("Over the corrected frames. Clear where not estimated.")),
            )
        }
        buttons = list(self.buttons.values())
        self.plot_label = qt.QLabel()
        self.plot_label.toolTip = _("Frame by frame. The band below has each frame's verdict.")
        titles = _("Flagged frame"), _("Verdict"), _("Why")
        self.flagged_table = controls.table(titles, _("Click a row to show that frame."), self._go_to_flagged)
        self._flagged: list[int] = []
        for row in (
            *(self.summary_label, controls.side_by_side(*buttons[:3]), controls.side_by_side(*buttons[3:])),
            *(*self.players, self.plot_label, self.verdict_label, self.details_label, self.flagged_table),
        ):
            form.addRow(row)

        self.selector.connect("currentNodeChanged(vtkMRMLNode*)", self._watch)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.EndBatchProcessEvent, self._watch, priority=AFTER_THE_SELECTORS - 1)
        self.addObserver(scene, scene.NodeRemovedEvent, self._refresh)
        self._watched: list = []
        self._watch()

    @property
    def result(self) -> SeriesResult | None:
        node = self.selector.currentNode()
        return SeriesResult(node) if node else None

    def _watch(self, *event: object) -> None:
        for node in self._watched:
            self.removeObserver(node, vtk.vtkCommand.ModifiedEvent, self._refresh)
        browser = self.result and self.result.browser
        self._watched = list(filter(None, [self.selector.currentNode(), browser]))
        for node in self._watched:
            self.addObserver(node, vtk.vtkCommand.ModifiedEvent, self._refresh)
        for player in self.players:
            player.setMRMLSequenceBrowserNode(browser)
        self._refresh()

    def _refresh(self, *event: object) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        result, words = self.result, verdict_words()
        frames = result.frames if result else []
        for view, button in self.buttons.items():
            button.enabled = result is not None and views.can_show(result, view)
        controls.show_text(self.summary_label, _summary(frames))
        self._flagged = [number for number, frame in enumerate(frames) if frame.verdict in ("review", "failed")]
        rows = [(str(n), words[frames[n].verdict], " ".join(frames[n].reasons)) for n in self._flagged]
        controls.show_rows(self.flagged_table, rows)

        number, verdict, details = result.shown_frame if result else -1, "", ""
        if number >= 0:
            frame = frames[number]
            verdict, details = _verdict_text(number, frame), "\n".join(f"• {reason}" for reason in frame.reasons)
            background = f"rgb{VERDICT_RGB[frame.verdict]}"
            self.verdict_label.styleSheet = f"background: {background}; color: white; font-weight: bold; padding: 6px"
        controls.show_text(self.verdict_label, verdict)
        controls.show_text(self.details_label, details)
        self.plot_label.visible = result is not None
        if result:
            self.plot_label.setPixmap(plot_series(result, number))

    def _show(self, view: SeriesView, *signal_arguments: object) -> None:
        if self.result:
            views.show(self.result, view)

    def _on_chosen(self) -> None:
        if self.result:
            views.show_first(self.result)

    def _go_to_flagged(self, row: int) -> None:
        if self.result:
            self.result.show_frame(self._flagged[row])


def _summary(frames: list[FrameResult]) -> str:
    verdicts = [frame.verdict for frame in frames]
    counts = [f"{verdicts.count(key)} {word}" for key, word in verdict_words().items() if key in verdicts]
    return _("Frames: {counts}.").format(counts=", ".join(counts)) if frames else ""


def _verdict_text(number: int, frame: FrameResult) -> str:
    return {
        "ok": _("Frame {number} is OK: the automatic checks found no problem."),
        "review": _("Frame {number} needs REVIEW: check it closely before you use it."),
        "failed": _("Frame {number} FAILED, so it has no result."),
        "pending": _("Frame {number} is NOT REGISTERED, so it has no result."),
    }[frame.verdict].format(number=number)
