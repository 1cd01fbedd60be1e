"""Controls for the rows of `neuralreg.inputs` and the fields of `neuralreg.settings`, chosen by their kind."""

from collections.abc import Iterable, Mapping
from dataclasses import Field
from enum import StrEnum
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from neuralreg.inputs import Input, Kind
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import MASK_KINDS
from neuralreg_slicer.widgets import controls, layouts
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.parameters import Parameters
from neuralreg_slicer.widgets.registering.mask_selector import MaskSelector
from neuralreg_slicer.widgets.registering.words import Words

DECIMALS = 6
LONGEST_MM = 999
LARGEST_QT_INTEGER = 2**31 - 1
NODE_CLASSES = {Kind.POINTS: "vtkMRMLMarkupsFiducialNode", Kind.TRANSFORM: "vtkMRMLTransformNode"}


class Form:
    """An input's role or a setting's name is its key here, its name in the scene and its control's object name.

    `words` replace the backend's own, under the same keys.
    """

    def __init__(self, parameters: Parameters, module_name: str, nouns: dict[str, str], words: Mapping[str, Words]):
        self._parameters, self._module_name, self._nouns, self._words = parameters, module_name, nouns, words
        self.selectors: dict[str, Widget] = {}
        self.masks: dict[str, MaskSelector] = {}
        self.paths: dict[str, Widget] = {}
        self.choices: dict[str, Widget] = {}
        self.switches: dict[str, Widget] = {}
        self.numbers: dict[str, Widget] = {}
        self.texts: dict[str, Widget] = {}

    def chosen_inputs(self, roles: Iterable[str]) -> dict[str, Any]:
        nodes = {role: selector.currentNode() for role, selector in self.selectors.items()}
        paths = {role: edit.currentPath or None for role, edit in self.paths.items()}
        chosen = nodes | paths | {role: selector.mask for role, selector in self.masks.items()}
        return {role: chosen[role] for role in roles}

    def chosen_settings(self) -> dict[str, Any]:
        """Without those that are left automatic or empty."""
        return {
            **{name: combo.currentData for name, combo in self.choices.items()},
            **{name: box.checked for name, box in self.switches.items()},
            **{name: box.value for name, box in self.numbers.items() if box.text != box.specialValueText},
            **{name: edit.text for name, edit in self.texts.items() if edit.text},
        }

    def _add_input(self, form: Widget, each: Input) -> None:
        role, kind = each.role, each.kind
        if kind in MASK_KINDS:
            self.masks[role] = MaskSelector(role, self._parameters)
            control = self.masks[role].widget
        elif kind is Kind.FILE:
            control = self.paths[role] = ctk.ctkPathLineEdit()
            control.objectName, control.filters = role, ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Readable
            self._parameters.bind_path(role, control)
        elif kind in (Kind.IMAGE, Kind.IMAGES):
            control = self._bound_selector(role, controls.volume_selector())
        elif kind is Kind.RESULT:
            control = self._bound_selector(role, controls.result_selector(PairResult.ATTRIBUTE, self._module_name))
        else:
            control = self._bound_selector(role, controls.node_selector([NODE_CLASSES[kind]]))
        noun = each.noun[0].upper() + each.noun[1:]
        title = _("{noun}, {image}:").format(noun=noun, image=self._nouns[each.side]) if each.side else f"{noun}:"
        words = self._words.get(role, Words(title, each.help))
        layouts.add_row(form, words.title, control, words.tool_tip)

    def _add_setting(self, form: Widget, setting: Field) -> None:
        name, limits = setting.name, setting.metadata["limits"]
        default: Any = setting.default
        title = name.replace("_", " ").capitalize() + ("" if isinstance(default, bool) else ":")
        words = self._words.get(name, Words(title, setting.metadata["help"]))
        if isinstance(default, bool):
            control = self.switches[name] = controls.check_box(words.title, words.tool_tip)
            control.objectName = name
            self._parameters.bind_check_box(name, control, default)
            return layouts.add_wide(form, control)
        if name == "tolerance":
            control = self.numbers[name] = self._length_box(name)
        elif isinstance(default, float):
            control = self.numbers[name] = qt.QDoubleSpinBox()
            control.decimals = DECIMALS
            control.setRange(*(limits or (-LARGEST_QT_INTEGER, LARGEST_QT_INTEGER)))
            self._parameters.bind_number(name, control, default)
        elif limits:
            control = self.numbers[name] = self._spin_box(name, default, *limits)
        elif values := list(type(default) if isinstance(default, StrEnum) else words.choices):
            titles = {value: words.choices.get(value, value.replace("-", " ").capitalize()) for value in values}
            control = self.choices[name] = controls.choice(titles)
            self._parameters.bind_choice(name, control, str(default))
        else:
            control = self.texts[name] = qt.QLineEdit()
            self._parameters.bind_line_edit(name, control, default or "")
        control.objectName = name
        layouts.add_row(form, words.title, control, words.tool_tip)

    def _bound_selector(self, role: str, selector: Widget) -> Widget:
        self.selectors[role], selector.objectName = selector, role
        self._parameters.bind_selector(role, selector)
        return selector

    def _length_box(self, name: str) -> Widget:
        """For a length in mm, with 0 for automatic."""
        box = qt.QDoubleSpinBox()
        box.suffix, box.specialValueText = _(" mm"), _("Automatic")
        box.setRange(0, LONGEST_MM)
        self._parameters.bind_number(name, box, 0.0)
        return box

    def _spin_box(self, name: str, default: int | None, lowest: int, highest: int) -> Widget:
        """A `default` of None is offered as one step below the `lowest`."""
        box = qt.QSpinBox()
        if default is None:
            default = lowest = lowest - 1
            box.specialValueText = _("Automatic")
        box.objectName = name
        box.setRange(lowest, min(highest, LARGEST_QT_INTEGER))
        self._parameters.bind_number(name, box, default)
        return box
