"""What a user can do and see. Controls are found by their object names, and must be enabled and within reach."""

import time

import numpy as np
import qt
import slicer
import vtk
from vtk.util import numpy_support

from walkthroughs import dialogs

STEPS = "Register", "Review", "Use"


def pause(seconds=0.15):
    """Let the application run, and draw."""
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec_()


def wait_until(condition, limit_s=600):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, "Gave up waiting"
        pause(0.05)


class User:
    """`folder` is an empty one, for this walk-through's files."""

    def __init__(self, dialogs, folder):
        self.answering, self.folder = dialogs.answered_by, folder

    def open_module(self, name):
        slicer.util.selectModule(name)
        pause()
        widget = slicer.util.getModuleWidget(name)
        self._panel, self.logic = widget.parent, widget.logic

    def load_sample(self, name):
        self.open_module("SampleData")
        self.press(f"{name}PushButton")

    def control(self, name):
        found = self._panel.findChildren(qt.QWidget, name)
        assert len(found) == 1, f'{len(found)} controls are named "{name}"'
        return found[0]

    def reach(self, name):
        """Open the sections and tabs that hold a control, and scroll to it."""
        control = widget = self.control(name)
        areas = []
        while parent := widget.parentWidget():
            if parent.inherits("ctkCollapsibleButton"):
                parent.collapsed = False
            elif parent.inherits("QStackedWidget") and parent.parentWidget().inherits("QTabWidget"):
                parent.parentWidget().setCurrentWidget(widget)
            elif parent.inherits("QScrollArea"):
                areas.append(parent)
            widget = parent
        slicer.app.processEvents()
        for area in areas:
            area.ensureWidgetVisible(control)
        assert control.isVisible() and control.enabled, f'"{name}" is hidden or disabled'
        return control

    def sees(self, *names):
        """Whether all of these controls are wholly in sight, without any scrolling."""
        return all(each.visibleRegion().boundingRect() == each.rect for each in map(self.control, names))

    def read(self, name):
        return self.reach(name).text

    def press(self, name):
        self.reach(name).click()
        pause()

    def press_key(self, letter):
        window = slicer.util.mainWindow()
        qt.QApplication.setActiveWindow(window)
        window.setFocus()
        slicer.app.sendEvent(window, qt.QKeyEvent(qt.QEvent.KeyPress, ord(letter), qt.Qt.NoModifier))
        pause()

    def enter(self, name, value):
        self.reach(name).setProperty("text" if isinstance(value, str) else "value", value)

    def choose(self, name, choice):
        """Choose a node in a selector, or a key in a list."""
        control = self.reach(name)
        if isinstance(choice, str):
            control.currentIndex = control.findData(choice)
        else:
            control.setCurrentNode(choice)
        assert (control.currentData if isinstance(choice, str) else control.currentNode()) == choice, name
        pause()

    def tick(self, name, *nodes):
        for node in nodes:
            self.reach(name).check(node)
        assert set(nodes) <= set(self.control(name).checkedNodes()), name

    @property
    def step(self):
        return STEPS[self.control("step").currentIndex]

    def go_to(self, step):
        self.reach("step").currentIndex = STEPS.index(step)
        pause()

    def apply(self):
        """Press Apply, and wait for a result."""
        self.go_to("Register")
        self.press("job_apply")
        self.wait_for_job()
        assert self.step == "Review" and not self.control("job_status").text, self.control("job_status").text

    def wait_for_job(self):
        wait_until(lambda: not self.control("job_cancel").enabled)
        pause()

    def click_at(self, point_ras, view="Red"):
        """Scroll a slice view to a point, and click on it."""
        widget = slicer.app.layoutManager().sliceWidget(view)
        widget.mrmlSliceNode().JumpSliceByCentering(*point_ras)
        pause()
        xy_to_ras = slicer.util.arrayFromVTKMatrix(widget.mrmlSliceNode().GetXYToRAS())
        x, y = np.linalg.solve(xy_to_ras, [*point_ras, 1])[:2]
        interactor = widget.sliceView().interactor()
        interactor.SetEventInformation(round(x), round(y))
        for event in ("Enter", "MouseMove", "LeftButtonPress", "LeftButtonRelease", "Leave"):
            interactor.InvokeEvent(f"{event}Event")
        pause()

    def picture(self, *names):
        """The middle of the first slice view on the screen, or of `names`, clear of text, as [row, column, RGB]."""
        pause()
        manager = slicer.app.layoutManager()
        widgets = map(manager.sliceWidget, names or manager.sliceViewNames())
        view = next(each.sliceView() for each in widgets if each.visible)
        view.forceRender()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(view.renderWindow())
        grabber.Update()
        width, height, _ = grabber.GetOutput().GetDimensions()
        pixels = numpy_support.vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars()).reshape(height, width, -1)
        return pixels[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3, :3].astype(float)

    def sees_an_image(self):
        return self.picture().std((0, 1)).max() > 2

    def close_scene(self):
        slicer.mrmlScene.Clear()
        pause()

    def save_and_reload(self):
        """Ctrl+S with its defaults, into a new folder. Then close the scene, and load what was written."""
        folder = self.folder / f"scene {len(list(self.folder.iterdir()))}"
        folder.mkdir()
        with self.answering(dialogs.saving_into(folder)):
            slicer.util.mainWindow().findChild(qt.QAction, "FileSaveSceneAction").trigger()
        self.close_scene()
        [scene] = (path for path in folder.glob("*.mrml") if not path.name.endswith(".seq.mrml"))
        self.load_scene(scene)

    def load_scene(self, path):
        slicer.util.loadScene(str(path))
        pause(0.5)
