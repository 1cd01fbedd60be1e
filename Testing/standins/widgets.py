"""Doubles of the CTK and Slicer widgets. Each shows a subset of what the real class offers to Python."""

from typing import ClassVar

import vtk
from PySide6 import QtCore, QtGui, QtWidgets

from standins.pythonqt import Double


def _row(parent, *children):
    layout = QtWidgets.QHBoxLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


def _forwarded(child, getter, setter):
    return property(
        lambda self: getattr(getattr(self, child), getter)(),
        lambda self, value: getattr(getattr(self, child), setter)(value),
    )


class ctkCollapsibleButton(Double, QtWidgets.QAbstractButton):
    """Always drawn open, so that a picture of a panel shows every control."""

    PROPERTIES = ("collapsed", "collapsedHeight")
    HEADER_HEIGHT = 24

    def __init__(self, parent=None):
        super().__init__(parent)
        self.collapsed = False
        self.setContentsMargins(0, self.HEADER_HEIGHT, 0, 0)

    def paintEvent(self, event):
        header = QtCore.QRect(0, 0, self.width(), self.HEADER_HEIGHT)
        with QtGui.QPainter(self) as painter:
            painter.fillRect(header, self.palette().mid())
            painter.drawText(header, QtCore.Qt.AlignVCenter, f"  ▼ {self.text()}")


class ctkSliderWidget(Double, QtWidgets.QWidget):
    PROPERTIES = ("value", "minimum", "maximum", "singleStep", "pageStep", "decimals", "suffix")
    SIGNALS = ("valueChanged(double)",)
    value = _forwarded("box", "value", "setValue")
    minimum = _forwarded("box", "minimum", "setMinimum")
    maximum = _forwarded("box", "maximum", "setMaximum")
    singleStep = _forwarded("box", "singleStep", "setSingleStep")
    decimals = _forwarded("box", "decimals", "setDecimals")
    suffix = _forwarded("box", "suffix", "setSuffix")
    pageStep = 10.0

    def __init__(self, parent=None):
        super().__init__(parent)
        self.box, self.slider = QtWidgets.QDoubleSpinBox(), QtWidgets.QSlider(QtCore.Qt.Horizontal)
        _row(self, self.slider, self.box)
        self.box.valueChanged.connect(self.on_value_changed)

    def on_value_changed(self, value):
        self.slider.setValue(round(99 * value / self.maximum))
        self.emit_signal("valueChanged(double)", value)


class ctkMessageBox(Double, QtWidgets.QMessageBox):
    """Records its text, and gives the next of `answers`. With none left it presses Cancel."""

    shown: ClassVar[list[str]] = []
    answers: ClassVar[list[bool]] = []

    def exec(self):
        self.shown.append(self.text())
        return self.StandardButton.Ok if self.answers and self.answers.pop(0) else self.StandardButton.Cancel


class qMRMLWidget(Double, QtWidgets.QWidget):
    METHODS = ("setMRMLScene", "mrmlScene")
    scene = None

    def setMRMLScene(self, scene):
        self.scene = scene

    def mrmlScene(self):
        return self.scene


class qMRMLNodeComboBox(Double, QtWidgets.QWidget):
    PROPERTIES = ("nodeTypes", "showChildNodeTypes", "showHidden", "noneEnabled", "addEnabled", "removeEnabled")
    METHODS = ("setMRMLScene", "setCurrentNode", "currentNode", "addAttribute", "nodeCount", "nodeFromIndex")
    SIGNALS = ("currentNodeChanged(vtkMRMLNode*)", "nodeActivated(vtkMRMLNode*)")
    nodeTypes = ()
    showChildNodeTypes = addEnabled = removeEnabled = True
    showHidden = noneEnabled = False

    def __init__(self, parent=None):
        super().__init__(parent)
        self.scene = self.current = None
        self.required_attributes = {}
        self.combo = QtWidgets.QComboBox()
        self.combo.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        _row(self, self.combo)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        self.scene = scene
        self.setEnabled(True)
        events = scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndImportEvent
        self.tags = [scene.AddObserver(event, self.on_scene_changed) for event in events]

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def before_removal(scene, event, node):
            self.remove_row(node)

        self.tags.append(scene.AddObserver(scene.NodeAboutToBeRemovedEvent, before_removal, -10.0))
        self.on_scene_changed()

    def remove_row(self, node):
        """As in Slicer, the choice moves to a neighbour, even where None is on offer."""
        if node is self.current:
            row, others = self.listed().index(node), [each for each in self.listed() if each is not node]
            self.current = others[min(row, len(others) - 1)] if others else None
            self.emit_signal("currentNodeChanged(vtkMRMLNode*)", self.current)

    def release_scene(self):
        for tag in self.tags:
            self.scene.RemoveObserver(tag)

    def addAttribute(self, node_type, name, value):
        self.required_attributes[node_type] = name, value

    def currentNode(self):
        return self.current

    def setCurrentNode(self, node):
        """As in Slicer, a node that is not listed selects nothing, and a change by code counts as an activation."""
        node = node if node and self.lists(node) else None
        self.display(node.GetName() if node else "None")
        if node is not self.current:
            self.current = node
            self.emit_signal("currentNodeChanged(vtkMRMLNode*)", node)
            self.emit_signal("nodeActivated(vtkMRMLNode*)", node)

    def nodeCount(self):
        return len(self.listed())

    def nodeFromIndex(self, index):
        return self.listed()[index]

    def pick(self, node):
        """What a user's click does."""
        assert self.isEnabled() and self.lists(node), f"{node.GetName()} cannot be picked"
        if node is self.current:
            self.emit_signal("nodeActivated(vtkMRMLNode*)", node)
        self.setCurrentNode(node)

    def listed(self):
        return list(filter(self.lists, self.scene.GetNodes())) if self.scene else []

    def lists(self, node):
        if not self.scene or not self.scene.IsNodePresent(node) or (node.GetHideFromEditors() and not self.showHidden):
            return False
        if any(node.IsA(t) and node.GetAttribute(k) != v for t, (k, v) in self.required_attributes.items()):
            return False
        return any(node.IsA(t) if self.showChildNodeTypes else node.GetClassName() == t for t in self.nodeTypes)

    def display(self, text):
        self.combo.clear()
        self.combo.addItem(text)

    def on_scene_changed(self, *event):
        if self.noneEnabled or (self.current and self.lists(self.current)):
            self.setCurrentNode(self.current)
        else:
            self.setCurrentNode(next(iter(self.listed()), None))


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    METHODS = (*qMRMLNodeComboBox.METHODS, "checkedNodes", "check", "uncheck")
    SIGNALS = (*qMRMLNodeComboBox.SIGNALS, "checkedNodesChanged()")
    checked = ()

    def checkedNodes(self):
        return list(filter(self.lists, self.checked))

    def check(self, node):
        self.set_checked((*self.checked, node))

    def uncheck(self, node):
        self.set_checked(tuple(each for each in self.checked if each is not node))

    def set_checked(self, nodes):
        self.checked = nodes
        self.on_scene_changed()
        self.emit_signal("checkedNodesChanged()")

    def on_scene_changed(self, *event):
        self.display(", ".join(node.GetName() for node in self.checkedNodes()) or "None")


class SequencesModule:
    """`slicer.modules.sequences`, which owns the toolbar that plays sequences."""

    toolBarVisible, active_browser = False, None

    def __init__(self, logic):
        self.logic = logic

    def setToolBarVisible(self, visible):
        self.toolBarVisible = visible

    def setToolBarActiveBrowserNode(self, browser):
        self.active_browser = browser


class ctkPathLineEdit(Double, QtWidgets.QWidget):
    PROPERTIES = ("currentPath", "filters", "nameFilters")
    METHODS = ("setCurrentPath", "Files", "Readable")
    SIGNALS = ("currentPathChanged(QString)",)
    Files, Readable = 2, 16
    currentPath = _forwarded("edit", "text", "setText")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.edit = QtWidgets.QLineEdit()
        _row(self, self.edit)
        self.edit.textChanged.connect(lambda path: self.emit_signal("currentPathChanged(QString)", path))

    def setCurrentPath(self, path):
        self.currentPath = path


class QFileDialog:
    """Gives the next of `answers`, or is cancelled. As in PythonQt, the answer is the path alone."""

    answers: ClassVar[list] = []

    @classmethod
    def _answer(cls, parent, caption, folder="", name_filter="", /):
        return str(cls.answers.pop(0)) if cls.answers else ""

    getOpenFileName = getSaveFileName = getExistingDirectory = _answer
