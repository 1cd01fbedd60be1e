"""Opening a result folder for review."""

import qt
import slicer
from slicer.i18n import tr as _

from neuralreg_slicer.logic import RegistrationLogic
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.job_box import describe_error


class OpenBox:
    def __init__(self, layout: Widget, logic: RegistrationLogic, nouns: dict[str, str]) -> None:
        self._logic, self._nouns = logic, nouns
        form = controls.section(layout, _("Open a result folder"), collapsed=True)
        self.selectors: dict[str, Widget] = {}
        tool_tip = _("The very image that the result was made from. Any other is refused.")
        for side in ("fixed", "moving"):
            title = _("Its {image}:").format(image=nouns[side])
            self.selectors[side] = controls.add_row(form, title, controls.volume_selector(), tool_tip)
            self.selectors[side].connect("currentNodeChanged(vtkMRMLNode*)", self._refresh)
        tool_tip = _("Review a result that the neuralreg command wrote. It needs no PyTorch.")
        self.open_button = controls.button(_("Open folder..."), tool_tip, self._open)
        self.status_label = controls.plain_label()
        form.addRow(self.open_button)
        form.addRow(self.status_label)
        self._refresh()

    def _volumes(self) -> dict[str, Widget]:
        return {side: selector.currentNode() for side, selector in self.selectors.items()}

    def _refresh(self) -> None:
        is_ready = self.open_button.enabled = all(self._volumes().values())
        request = _("A result folder holds no images. Load its {fixed} and its {moving}, and choose them here.")
        controls.show_text(self.status_label, "" if is_ready else request.format(**self._nouns))

    def _open(self) -> None:
        if not (folder := qt.QFileDialog.getExistingDirectory(self.open_button, _("Result folder"))):
            return
        try:
            with slicer.util.WaitCursor():
                self._logic.open_result(folder, **self._volumes())
        except Exception as error:
            controls.show_text(self.status_label, describe_error(error))
        else:
            self._refresh()
