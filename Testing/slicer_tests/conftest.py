import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest
import slicer

from standins import application, widgets

application.start()  # before the test modules are collected, because the code under test imports `qt`


@pytest.fixture(scope="session", autouse=True)
def each_demo_generated_once():
    for library, name in ("INRRegistrationLib", "breathing_phantom"), ("MRUSBrainShiftLib", "brain_shift_phantom"):
        demo = import_module(f"{library}.demo")
        setattr(demo, name, cache(getattr(demo, name)))


@pytest.fixture(autouse=True)
def tidy_slicer(monkeypatch):
    """Each test starts with an empty scene, and fails if it leaves a file or if a slot or an observer raised."""
    slicer.mrmlScene.Clear()
    widgets.ctkMessageBox.shown.clear()
    widgets.ctkMessageBox.answers.clear()
    widgets.QFileDialog.answers.clear()
    swallowed = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: swallowed.append(error))
    yield
    if swallowed:
        raise swallowed[0]
    assert not list(Path(slicer.app.temporaryPath).iterdir())


@pytest.fixture
def logic():
    return sys.modules["INRRegistration"].INRRegistrationLogic()


@pytest.fixture
def panel(tidy_slicer):
    widget = application.open_panel("INRRegistration")
    yield widget.panel
    application.close_panel(widget)


@pytest.fixture
def brain_logic():
    return sys.modules["MRUSBrainShift"].MRUSBrainShiftLogic()


@pytest.fixture
def brain_panel(tidy_slicer):
    widget = application.open_panel("MRUSBrainShift")
    yield widget.panel
    application.close_panel(widget)


@pytest.fixture(params=["panel", "brain_panel"])
def either_panel(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def shared_view():
    from standins.views import SliceView

    return SliceView()


@pytest.fixture(scope="session")
def second_view():
    from standins.views import SliceView

    view = SliceView("Yellow")
    view.node.SetOrientationToSagittal()
    return view


@pytest.fixture
def view(shared_view):
    shared_view.node.SetOrientationToAxial()
    return shared_view


@pytest.fixture
def reviewed(panel):
    """An accepted result, under a shared parent and with every kind of input."""
    from slicer_tests import scenes

    fixed, moving = scenes.add_pair()
    inputs = scenes.add_landmark_pair() | {"structures": scenes.add_balls(moving, tumour=(0, 0, 0))}
    scenes.put_under(scenes.load_transform(scenes.rigid(), "navigation"), fixed, moving, *inputs.values())
    result = scenes.add_result(fixed, moving, initial=scenes.load_transform(scenes.rigid((1, 0, 0))), **inputs)
    scenes.pick(panel.result_box.selector, result.node)
    scenes.decide(panel)
    return result
