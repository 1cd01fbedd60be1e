"""Keeping a panel's controls and its module's parameter node alike, so that settings are saved with the scene."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import slicer
import vtk
from slicer.util import VTKObservationMixin

from neuralreg_slicer.scene import (
    FORMAT_ATTRIBUTE,
    FORMAT_VERSION,
    Node,
    id_of,
    newer_format,
    references,
    set_references,
)
from neuralreg_slicer.widgets.controls import Widget

AFTER_THE_SELECTORS = -1.0


class Parameters(VTKObservationMixin):
    """Bind the controls, then call `start`. `on_change` is called whenever they may have changed."""

    def __init__(self, get_node: Callable[[], Node], on_change: Callable[[], None]) -> None:
        super().__init__()
        self._get_node, self._on_change = get_node, on_change
        self._selectors: dict[str, Widget] = {}
        self._checkable_selectors: dict[str, Widget] = {}
        self._values: dict[str, tuple[Callable[[], object], Callable[[str], None], str]] = {}
        self._node: Node | None = None
        self._is_copying = False

    def bind_selector(self, name: str, selector: Widget) -> None:
        self._selectors[name] = selector
        selector.connect("currentNodeChanged(vtkMRMLNode*)", self.save)

    def bind_checkable_selector(self, name: str, selector: Widget) -> None:
        self._checkable_selectors[name] = selector
        selector.connect("checkedNodesChanged()", self.save)

    def bind_value(self, name: str, read: Callable[[], object], write: Callable[[str], None], default: object) -> None:
        """For a control whose owner calls `save` when it changes."""
        self._values[name] = (read, write, str(default))

    def bind_choice(self, name: str, combo: Widget, default: str) -> None:
        def write(text: str) -> None:
            index = combo.findData(text)
            combo.currentIndex = index if index >= 0 else combo.findData(str(default))

        self.bind_value(name, lambda: combo.currentData, write, default)
        combo.connect("currentIndexChanged(int)", self.save)

    def bind_check_box(self, name: str, box: Widget, default: bool) -> None:
        self.bind_value(name, lambda: box.checked, lambda text: box.setChecked(text == "True"), default)
        box.connect("toggled(bool)", self.save)

    def bind_number(self, name: str, box: Widget, default: float) -> None:
        self.bind_value(name, lambda: box.value, lambda text: box.setValue(type(default)(text)), default)
        box.connect("valueChanged(double)" if isinstance(default, float) else "valueChanged(int)", self.save)

    def bind_line_edit(self, name: str, edit: Widget, default: str = "") -> None:
        self.bind_value(name, lambda: edit.text, edit.setText, default)
        edit.connect("textChanged(QString)", self.save)

    def bind_path(self, name: str, edit: Widget) -> None:
        self.bind_value(name, lambda: edit.currentPath, edit.setCurrentPath, "")
        edit.connect("currentPathChanged(QString)", self.save)

    def start(self) -> None:
        # While a scene closes or loads, selectors change by themselves. That must not overwrite what is being loaded.
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartBatchProcessEvent, self._detach)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._attach, priority=AFTER_THE_SELECTORS)
        self._attach()

    def stop(self) -> None:
        self._node = None
        self.removeObservers()

    def save(self, *signal_arguments: object) -> None:
        if self._node is None or self._is_copying:
            return
        with self._copying(), slicer.util.NodeModify(self._node):
            self._node.SetAttribute(FORMAT_ATTRIBUTE, str(FORMAT_VERSION))
            for name, selector in self._selectors.items():
                self._node.SetNodeReferenceID(name, id_of(selector.currentNode()))
            for name, selector in self._checkable_selectors.items():
                set_references(self._node, name, selector.checkedNodes())
            for name, (read, _write, _default) in self._values.items():
                self._node.SetParameter(name, str(read()))

    def _restore(self, *event: object) -> None:
        if self._node is None or self._is_copying:
            return
        with self._copying():
            for name, selector in self._selectors.items():
                selector.setCurrentNode(self._node.GetNodeReference(name))
            for name, selector in self._checkable_selectors.items():
                checked, wanted = set(selector.checkedNodes()), set(filter(None, references(self._node, name)))
                for node in checked ^ wanted:
                    (selector.check if node in wanted else selector.uncheck)(node)
            for name, (_read, write, default) in self._values.items():
                write(self._node.GetParameter(name) or default)

    @contextmanager
    def _copying(self) -> Iterator[None]:
        self._is_copying = True
        try:
            yield
        finally:
            self._is_copying = False
        self._on_change()

    def _detach(self, *event: object) -> None:
        self._node = None
        self.removeObservers(self._restore)

    def _attach(self, *event: object) -> None:
        self._detach()
        if newer_format():
            return self._on_change()
        self._node = self._get_node()
        self.addObserver(self._node, vtk.vtkCommand.ModifiedEvent, self._restore)
        self._restore()
