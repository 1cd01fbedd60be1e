"""What both modules' panels share. A subclass adds its own inputs and settings."""

from collections.abc import Iterable
from typing import Any

import qt
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.jobs.job import WorkerJob
from neuralreg_slicer.logic import RESULT_ROLE, RegistrationLogic
from neuralreg_slicer.results.roles import KINDS, Output
from neuralreg_slicer.running.inputs import PairInputs
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.job_box import JobBox
from neuralreg_slicer.widgets.mask_selector import MaskSelector
from neuralreg_slicer.widgets.open_box import OpenBox
from neuralreg_slicer.widgets.pair_box import PairBox
from neuralreg_slicer.widgets.parameters import Parameters

MAX_SEED = 2**31 - 1


class RegistrationPanel:
    """Inputs are kept by their role in `PairInputs`, and settings by their name."""

    def __init__(self, layout: Widget, logic: RegistrationLogic) -> None:
        self._logic, self._engine = logic, logic.engine
        self._defaults, self._nouns = logic.engine.settings_type(), logic.engine.words()
        self._parameters = Parameters(logic.getParameterNode, self._refresh)
        self.selectors: dict[str, Widget] = {}
        self.masks: dict[str, MaskSelector] = {}
        self.paths: dict[str, Widget] = {}
        self.choices: dict[str, Widget] = {}
        self.switches: dict[str, Widget] = {}
        self.outputs: dict[Output, Widget] = {}
        self._add_inputs(layout)
        self._add_outputs(controls.section(layout, _("Outputs"), collapsed=True))
        self._add_advanced(controls.section(layout, _("Advanced"), collapsed=True))
        self.job_box = JobBox(layout, self._start_run, self._start_check)
        self._add_review(layout)
        layout.addStretch(1)
        self._parameters.start()

    def cleanup(self) -> None:
        self.job_box.cancel()
        self._parameters.stop()
        self.result_box.cleanup()
        for mask in self.masks.values():
            mask.removeObservers()

    def _add_inputs(self, layout: Widget) -> None:
        self._add_main_inputs(controls.section(layout, _("Inputs")))
        self._add_guidance(controls.section(layout, _("Masks and starting point"), collapsed=True))
        self._add_measured(controls.section(layout, _("Landmarks, labels and structures"), collapsed=True))

    def _add_main_inputs(self, form: Widget) -> None:
        raise NotImplementedError

    def _add_guidance(self, form: Widget) -> None:
        include = _("Match only what lies inside this segment or label map.")
        exclude = _("Ignore what lies inside this segment or label map, such as a cavity that only one image shows.")
        self._add_masks(form, "mask", _("Mask of the {image}:"), include)
        self._add_masks(form, "exclude", _("Leave out of the {image}:"), exclude)
        tool_tip = _("Roughly puts the {moving} on the {fixed}. Not needed if the {moving} already lies under it.")
        selector = controls.node_selector(["vtkMRMLTransformNode"])
        self._add_selector(form, "initial", _("Initial transform:"), selector, tool_tip.format(**self._nouns))

    def _add_measured(self, form: Widget) -> None:
        tool_tip = _("The same points in both images, paired by label or else by order. They only measure the result.")
        for side in ("fixed", "moving"):
            title = _("Points on the {image}:").format(image=self._nouns[side])
            selector = controls.node_selector(["vtkMRMLMarkupsFiducialNode"])
            self._add_selector(form, f"{side}_landmarks", title, selector, tool_tip)
        tool_tip = _(
            "The same organs drawn on both images, to measure their overlap. Segments pair by name, and label maps by "
            "value. They never steer the result."
        )
        self._add_masks(form, "labels", _("Labels on the {image}:"), tool_tip)
        tool_tip = _("Segments on the {moving}, such as a tumour. Each gets its own error bound and volume change.")
        self._add_mask(form, "structures", _("Structures:"), tool_tip.format(**self._nouns))

    def _add_outputs(self, form: Widget) -> None:
        self.name_edit = controls.add_row(form, _("Name:"), qt.QLineEdit(), _("Begins the name of every new node."))
        self.name_edit.placeholderText = _("From the names of the volumes")
        self._parameters.bind_line_edit("name", self.name_edit)
        aligned = self._nouns["aligned"]
        for output, title, tool_tip in (
            (Output.TRANSFORM, _("Transform"), _("Moves volumes, segmentations, models and markups.")),
            (Output.WARPED, aligned[0].upper() + aligned[1:], _("A new volume. Most views of the review need it.")),
            (Output.UNCERTAINTY, _("Error bound and uncertainty"), _("Two maps, in mm, of where there is doubt.")),
            (Output.LANDMARKS, _("Landmark error table"), _("Made only when both landmark lists are chosen.")),
        ):
            self.outputs[output] = controls.check_box(title, tool_tip)
            form.addRow(self.outputs[output])
            self._parameters.bind_check_box(f"output_{output}", self.outputs[output], True)

    def _add_advanced(self, form: Widget) -> None:
        devices = {"auto": _("Automatic"), "cpu": _("CPU"), "cuda": _("NVIDIA graphics card")}
        tool_tip = _("Automatic takes a graphics card if PyTorch sees one.")
        self._add_choice(form, "device", _("Device:"), devices, tool_tip)
        tool_tip = _("The same seed gives the same result. Try another to see how much is left to chance.")
        self.seed_box = controls.add_row(form, _("Seed:"), self._spin_box("seed", 0, MAX_SEED), tool_tip)

    def _add_review(self, layout: Widget) -> None:
        self.result_box = PairBox(layout, self._logic.moduleName, self._nouns)
        self._parameters.bind_selector(RESULT_ROLE, self.result_box.selector)
        volumes = {side: (self._nouns[side], controls.volume_selector()) for side in ("fixed", "moving")}
        self.open_box = OpenBox(layout, self._logic.open_result, volumes)

    def _add_selector(self, form: Widget, role: str, title: str, selector: Widget, tool_tip: str) -> None:
        self.selectors[role] = controls.add_row(form, title, selector, tool_tip)
        self._parameters.bind_selector(role, selector)

    def _add_mask(self, form: Widget, role: str, title: str, tool_tip: str) -> None:
        self.masks[role] = MaskSelector(role, self._parameters)
        controls.add_row(form, title, self.masks[role].widget, tool_tip)

    def _add_masks(self, form: Widget, kind: str, title: str, tool_tip: str) -> None:
        for side in ("fixed", "moving"):
            self._add_mask(form, f"{side}_{kind}", title.format(image=self._nouns[side]), tool_tip)

    def _add_choice(self, form: Widget, name: str, title: str, titles: dict[Any, str], tool_tip: str) -> None:
        self.choices[name] = controls.add_row(form, title, controls.choice(titles), tool_tip)
        self._parameters.bind_choice(name, self.choices[name], getattr(self._defaults, name))

    def _add_switch(self, form: Widget, name: str, title: str, tool_tip: str) -> None:
        self.switches[name] = controls.check_box(title, tool_tip)
        form.addRow(self.switches[name])
        self._parameters.bind_check_box(name, self.switches[name], getattr(self._defaults, name))

    def _spin_box(self, name: str, lowest: int, highest: int) -> Widget:
        box = qt.QSpinBox()
        box.setRange(lowest, highest)
        self._parameters.bind_value(name, lambda: box.value, lambda text: box.setValue(int(text)), lowest)
        box.connect("valueChanged(int)", self._parameters.save)
        return box

    def _chosen_inputs(self, roles: Iterable[str] = KINDS) -> dict[str, Any]:
        """What has been chosen for these roles. By default, for a pair's."""
        nodes = {role: selector.currentNode() for role, selector in self.selectors.items()}
        paths = {role: edit.currentPath or None for role, edit in self.paths.items()}
        chosen = nodes | paths | {role: selector.mask for role, selector in self.masks.items()}
        return {role: chosen[role] for role in roles if role in chosen}

    def _chosen_outputs(self) -> list[Output]:
        return [output for output, box in self.outputs.items() if box.checked]

    def _options(self) -> dict[str, Any]:
        """All keywords of a run but its inputs."""
        return {
            **{name: combo.currentData for name, combo in self.choices.items()},
            **{name: box.checked for name, box in self.switches.items()},
            "seed": self.seed_box.value,
            "outputs": self._chosen_outputs(),
            "name": self.name_edit.text,
        }

    def _check_choices(self) -> None:
        PairInputs(self._chosen_inputs(), self._engine).checked_outputs(self._chosen_outputs())

    def _refresh(self) -> None:
        try:
            self._check_choices()
        except InputError as error:
            self.job_box.set_obstacle(str(error))
        else:
            self.job_box.set_obstacle("")

    def _start_run(self, **callbacks: Any) -> WorkerJob:
        inputs = {self._engine.keyword(role): value for role, value in self._chosen_inputs().items()}
        return self._logic.register(**inputs, **self._options(), **callbacks)

    def _start_check(self, **callbacks: Any) -> WorkerJob:
        return self._logic.check_setup(self.choices["device"].currentData, **callbacks)
