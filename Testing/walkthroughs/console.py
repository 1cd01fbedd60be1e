"""What the console offers without a panel: Sample Data by name, and both self-tests."""

import sys

import SampleData


def run(user):
    assert SampleData.downloadSample("BreathingPhantom").IsA("vtkMRMLScalarVolumeNode")
    for name in ("INRRegistration", "MRUSBrainShift"):
        test = getattr(sys.modules[name], f"{name}Test")()
        test.messageDelay = 0  # or each message would be a dialog
        test.runTest()
