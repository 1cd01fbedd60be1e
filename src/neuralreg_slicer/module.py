"""What both scripted modules share towards Slicer. It is imported at start-up, so it imports nothing heavy."""

import sys
from typing import Any

import qt
import slicer
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

from neuralreg_slicer.review import own_view


class RegistrationModule(ScriptedLoadableModule):
    def __init__(self, parent: Any, logic_class: type, sample_name: str) -> None:
        super().__init__(parent)
        self._logic_class, self._sample_name = logic_class, sample_name
        parent.categories = [translate("qSlicerAbstractCoreModule", "Registration")]
        parent.dependencies = []
        parent.contributors = ["NeuralRegistration contributors"]
        vars(sys.modules["__main__"])[logic_class.__name__] = logic_class  # for the Python console
        slicer.app.connect("startupCompleted()", self._register_sample_data)
        scene = slicer.mrmlScene
        scene.AddObserver(scene.EndImportEvent, lambda *event: qt.QTimer.singleShot(0, _resume_review))

    def _register_sample_data(self) -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="NeuralRegistration",
            sampleName=self._sample_name,
            uris="generated",  # required, but the custom downloader never reads it
            fileNames=self._sample_name,
            nodeNames=self._sample_name,
            customDownloader=lambda source: self._logic_class().load_demo(),
            thumbnailFileName=self.resourcePath(f"Icons/{self.moduleName}Phantom.png"),
        )


def _resume_review() -> None:
    if own_view.memory():
        from neuralreg_slicer.review import screen

        screen.resume()


class RegistrationWidget(ScriptedLoadableModuleWidget):
    """A subclass's `setup` makes the panel."""

    panel: Any

    def exit(self) -> None:
        from neuralreg_slicer.review import screen

        screen.leave()

    def cleanup(self) -> None:
        self.panel.cleanup()
