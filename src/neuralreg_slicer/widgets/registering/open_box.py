"""Opening a folder that the command line wrote, for review."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget


class OpenBox:
    """`open_folder` takes the folder and a node for each key of `inputs`, which has their nouns and selectors."""

    def __init__(self, form: Widget, prefix: str, open_folder: Callable, inputs: dict[str, tuple[str, Widget]]) -> None:
        self._open_folder, self.selectors = open_folder, {key: selector for key, (_noun, selector) in inputs.items()}
        for noun, selector in inputs.values():
            tool_tip = _("The very images that the result was made from. Any others are refused.")
            layouts.add_row(form, _("Its {image}:").format(image=noun), selector, tool_tip)
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._refresh)
        tool_tip = _("Review a result that the neuralreg command wrote. It needs no PyTorch.")
        self.open_button = controls.button(_("Open folder..."), tool_tip, self._open)
        self.status_label = controls.plain_label()
        layouts.add_wide(form, self.open_button, self.status_label)
        controls.name(f"{prefix}_open", folder=self.open_button, status=self.status_label, **self.selectors)
        self._refresh()

    def _nodes(self) -> dict[str, Widget]:
        return {side: selector.currentNode() for side, selector in self.selectors.items()}

    def _refresh(self) -> None:
        is_ready = self.open_button.enabled = all(self._nodes().values())
        request = _("A result folder holds no images. Load them, and choose them here.")
        controls.show_text(self.status_label, "" if is_ready else request)

    def _open(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.open_button, _("Result folder")):
            with controls.reporting_to(self.status_label):
                self._open_folder(folder, **self._nodes())
