"""The scripted module. Slicer runs this file at every start-up, so the backend is imported only when it is used."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from INRRegistrationLib.logic import INRRegistrationLogic  # first: it puts a checkout's packages on the path
from neuralreg_slicer.module import RegistrationModule, RegistrationWidget
from neuralreg_slicer.sample import SampleReader


class INRRegistrationFileReader(SampleReader):
    LOGIC, SAMPLE = INRRegistrationLogic, "BreathingPhantom"


class INRRegistration(RegistrationModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent, INRRegistrationFileReader)
        parent.title = _("INR Registration")
        parent.helpText = _(
            "Aligns two volumes deformably, and shows how uncertain the alignment is. Choose a fixed and a moving "
            "volume, or a series over time, and press Apply. To try it, load the breathing phantom in Sample "
            "Data. This is research software, not a medical device."
        )
        parent.acknowledgementText = _(
            "The method is registration with cycle-consistent implicit neural representations."
        )


class INRRegistrationWidget(RegistrationWidget):
    def setup(self) -> None:
        from INRRegistrationLib.panel import Panel

        super().setup()
        self.logic = INRRegistrationLogic()
        self.panel = Panel(self.layout, self.logic)


class INRRegistrationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_landmarks_follow_the_breathing_phantom()

    def test_landmarks_follow_the_breathing_phantom(self) -> None:
        import numpy as np

        self.delayDisplay("Registering the breathing phantom")
        logic = INRRegistrationLogic()
        demo = logic.load_demo(spacing_mm=5.0)

        def mean_distance_mm() -> float:
            lists = demo["fixed_landmarks"], demo["moving_landmarks"]
            fixed, moving = (slicer.util.arrayFromMarkupsControlPoints(points, world=True) for points in lists)
            return float(np.linalg.norm(fixed - moving, axis=1).mean())

        before_mm = mean_distance_mm()
        result = logic.register(demo["fixed"], demo["moving"], preset="fast")
        self.assertNotEqual(result.verdict, "failed", result.reasons)
        logic.follow(result, [demo["moving_landmarks"]])
        self.assertLess(mean_distance_mm(), before_mm / 2)
        logic.undo_follow(result)
        self.assertAlmostEqual(mean_distance_mm(), before_mm)
        self.delayDisplay("Test passed")
