"""The scripted module. Slicer runs this file at every start-up, so the backend is imported only when it is used."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from MRUSBrainShiftLib.logic import MRUSBrainShiftLogic  # first: it puts a checkout's packages on the path
from neuralreg_slicer.module import RegistrationModule, RegistrationWidget
from neuralreg_slicer.sample import SampleReader


class MRUSBrainShiftFileReader(SampleReader):
    LOGIC, SAMPLE = MRUSBrainShiftLogic, "BrainShiftPhantom"


class MRUSBrainShift(RegistrationModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent, MRUSBrainShiftFileReader)
        parent.title = _("MR-US Brain Shift")
        parent.helpText = _(
            "Corrects a preoperative MR for brain shift, from a 3D ultrasound sweep. Choose both, press Apply, and "
            "review the result. To try it, load the brain-shift phantom in Sample Data. "
            "This is research software, not a medical device."
        )
        parent.acknowledgementText = _(
            "The method is a Bayesian generator trained against two discriminators (D²BGAN)."
        )


class MRUSBrainShiftWidget(RegistrationWidget):
    def setup(self) -> None:
        from MRUSBrainShiftLib.panel import Panel

        super().setup()
        self.logic = MRUSBrainShiftLogic()
        self.panel = Panel(self.layout, self.logic)


class MRUSBrainShiftTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_the_phantoms_shift_is_corrected()

    def test_the_phantoms_shift_is_corrected(self) -> None:
        slicer.mrmlScene.Clear()
        self.delayDisplay("Correcting the brain-shift phantom")
        logic = MRUSBrainShiftLogic()
        demo = logic.load_demo()
        result = logic.register(**demo)
        self.assertNotEqual(result.verdict, "failed", result.reasons)
        logic.follow(result, [demo["mr"], demo["structures"], demo["mr_landmarks"]])
        errors = logic.landmark_errors(result)
        assert errors
        self.assertLess(errors.after_mm.mean(), errors.before_mm.mean() / 2)
        self.assertIsNone(logic.review(result))
        self.delayDisplay("Test passed")
