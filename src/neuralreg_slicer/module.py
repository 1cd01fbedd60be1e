"""What both scripted modules share towards Slicer. It is imported at start-up, so it imports nothing heavy."""

import sys
from typing import Any

import qt
import slicer
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

from neuralreg_slicer.review import own_view
from neuralreg_slicer.sample import SampleReader
from neuralreg_slicer.scene import SERIES_ATTRIBUTE, newer_format, nodes_with


class RegistrationModule(ScriptedLoadableModule):
    def __init__(self, parent: Any, sample: type[SampleReader]) -> None:
        super().__init__(parent)
        self._sample = sample
        parent.categories = [translate("qSlicerAbstractCoreModule", "Registration")]
        parent.dependencies = []
        parent.contributors = ["NeuralRegistration contributors"]
        vars(sys.modules["__main__"])[sample.LOGIC.__name__] = sample.LOGIC  # for the Python console
        slicer.app.connect("startupCompleted()", self._register_sample_data)
        scene = slicer.mrmlScene
        scene.AddObserver(scene.StartCloseEvent, lambda *event: own_view.give_back_layout())
        scene.AddObserver(scene.EndImportEvent, _resume_series)
        scene.AddObserver(scene.EndImportEvent, lambda *event: qt.QTimer.singleShot(0, _resume_review))

    def _register_sample_data(self) -> None:
        self._sample.add_to_sample_data(self.resourcePath(f"Icons/{self.moduleName}Phantom.png"))


def _resume_series(*event: object) -> None:
    if nodes_with(SERIES_ATTRIBUTE) and not newer_format():
        from neuralreg_slicer.results.series import SeriesResult
        from neuralreg_slicer.series.blanks import watch_proxies
        from neuralreg_slicer.series.carried import add_selection_nodes

        for result in SeriesResult.in_scene():
            watch_proxies(result)
            add_selection_nodes(result)


def _resume_review() -> None:
    if nodes_with(SERIES_ATTRIBUTE) and not newer_format():
        from neuralreg_slicer.series.views import update_old_banners

        update_old_banners()
    if own_view.memory():
        from neuralreg_slicer.review import screen

        screen.resume()


class RegistrationWidget(ScriptedLoadableModuleWidget):
    """A subclass's `setup` makes the panel."""

    panel: Any
    _folded_probe: Any = None
    _wants_probe = False

    def enter(self) -> None:
        self.panel.set_entered(True)
        # The Data Probe takes a quarter of a laptop's height, and shifts the panel as the mouse moves.
        window = slicer.util.mainWindow()
        probe = window and window.findChild(qt.QWidget, "DataProbeCollapsibleWidget")
        if probe and not probe.collapsed and not self._wants_probe:
            probe.collapsed, self._folded_probe = True, probe

    def exit(self) -> None:
        from neuralreg_slicer.review import screen

        self.panel.set_entered(False)
        screen.leave()
        if probe := self._folded_probe:
            self._wants_probe = not probe.collapsed  # the user has opened it again
            probe.collapsed, self._folded_probe = False, None

    def cleanup(self) -> None:
        self.panel.cleanup()
