"""The module's panel."""

from typing import Any

import qt
from slicer.i18n import tr as _

from INRRegistrationLib.logic import RESULT_ROLE, INRRegistrationLogic
from neuralreg.errors import InputError
from neuralreg.settings import Preset, Region, Settings, Similarity
from neuralreg_slicer.inputs import Inputs
from neuralreg_slicer.jobs.job import Job
from neuralreg_slicer.result import Output
from neuralreg_slicer.run import checked_outputs
from neuralreg_slicer.widgets import controls
from neuralreg_slicer.widgets.controls import Widget
from neuralreg_slicer.widgets.job_box import JobBox
from neuralreg_slicer.widgets.mask_selector import MaskSelector
from neuralreg_slicer.widgets.parameters import Parameters
from neuralreg_slicer.widgets.result_box import ResultBox

DEFAULTS = Settings()
MAX_SEED = 2**31 - 1


class Panel:
    """Controls are kept by the keyword that they give to `INRRegistrationLogic.register`."""

    def __init__(self, layout: Widget, logic: INRRegistrationLogic) -> None:
        self._logic = logic
        self._parameters = Parameters(logic.getParameterNode, self._refresh)
        self.selectors: dict[str, Widget] = {}
        self.masks: dict[str, MaskSelector] = {}
        self.choices: dict[str, Widget] = {}
        self.outputs: dict[Output, Widget] = {}

        self._add_main_inputs(controls.section(layout, _("Inputs")))
        self._add_optional_inputs(controls.section(layout, _("Masks, landmarks and initial transform"), collapsed=True))
        self._add_outputs(controls.section(layout, _("Outputs"), collapsed=True))
        self._add_advanced(controls.section(layout, _("Advanced"), collapsed=True))
        self.job_box = JobBox(layout, self._start_run, self._start_check)
        self.result_box = ResultBox(layout, logic.moduleName)
        self._parameters.bind_selector(RESULT_ROLE, self.result_box.selector)
        layout.addStretch(1)
        self._parameters.start()

    def cleanup(self) -> None:
        self.job_box.cancel()
        self._parameters.stop()
        self.result_box.removeObservers()
        for mask in self.masks.values():
            mask.removeObservers()

    def _add_main_inputs(self, form: Widget) -> None:
        for keyword, title, tool_tip in (
            ("fixed", _("Fixed volume:"), _("The image that stays where it is. The result lies on its voxels.")),
            ("moving", _("Moving volume:"), _("The image to deform until it matches the fixed one.")),
        ):
            selector = controls.node_selector(["vtkMRMLScalarVolumeNode"], subclasses=False)
            self._add_selector(form, keyword, title, selector, tool_tip)
        presets = {
            Preset.FAST: _("Fast"),
            Preset.DEFAULT: _("Default"),
            Preset.ACCURATE: _("Accurate"),
            Preset.PAPER: _("As in the paper (very slow without a GPU)"),
        }
        self._add_choice(form, "preset", _("Preset:"), presets, _("Trades waiting time for accuracy."))

    def _add_optional_inputs(self, form: Widget) -> None:
        include = _("Match only what lies inside this segment or label map, such as the lungs.")
        exclude = _("Ignore what lies inside this segment or label map, such as a tumour that only one image shows.")
        for keyword, title, tool_tip in (
            ("fixed_mask", _("Fixed mask:"), include),
            ("moving_mask", _("Moving mask:"), include),
            ("fixed_exclude", _("Leave out of fixed:"), exclude),
            ("moving_exclude", _("Leave out of moving:"), exclude),
        ):
            self.masks[keyword] = MaskSelector(keyword, self._parameters)
            controls.add_row(form, title, self.masks[keyword].widget, tool_tip)
        tool_tip = _("The same points in both images, paired by label or else by order. They only measure the result.")
        for keyword, title in (
            ("fixed_landmarks", _("Fixed landmarks:")),
            ("moving_landmarks", _("Moving landmarks:")),
        ):
            self._add_selector(form, keyword, title, controls.node_selector(["vtkMRMLMarkupsFiducialNode"]), tool_tip)
        self._add_selector(
            form,
            "initial",
            _("Initial transform:"),
            controls.node_selector(["vtkMRMLTransformNode"]),
            _("Roughly puts the moving volume on the fixed one. Not needed if the volume already lies under it."),
        )

    def _add_outputs(self, form: Widget) -> None:
        self.name_edit = controls.add_row(form, _("Name:"), qt.QLineEdit(), _("Begins the name of every new node."))
        self.name_edit.placeholderText = _("From the names of the volumes")
        self._parameters.bind_line_edit("name", self.name_edit)
        for output, title, tool_tip in (
            (Output.TRANSFORM, _("Transform"), _("Moves volumes, segmentations, models and markups.")),
            (Output.WARPED, _("Warped volume"), _("The moving volume, aligned, on the fixed volume's voxels.")),
            (Output.UNCERTAINTY, _("Uncertainty volume"), _("Where the alignment is in doubt, in mm.")),
            (Output.LANDMARKS, _("Landmark error table"), _("Made only when both landmark lists are chosen.")),
        ):
            self.outputs[output] = controls.check_box(title, tool_tip)
            form.addRow(self.outputs[output])
            self._parameters.bind_check_box(f"output_{output}", self.outputs[output], True)

    def _add_advanced(self, form: Widget) -> None:
        similarities = {
            Similarity.AUTO: _("Automatic"),
            Similarity.NCC: _("Same kind of image (NCC)"),
            Similarity.NMI: _("Different kinds of image (NMI)"),
        }
        tool_tip = _("How the images are compared. CT against MR, or T1 against T2, are different kinds.")
        self._add_choice(form, "similarity", _("Similarity:"), similarities, tool_tip)
        regions = {
            Region.AUTO: _("Automatic"),
            Region.LUNGS: _("Lungs"),
            Region.BODY: _("Body"),
            Region.WHOLE: _("Whole volume"),
        }
        self._add_choice(form, "region", _("Region:"), regions, _("What to match when no mask is chosen."))
        devices = {"auto": _("Automatic"), "cpu": _("CPU"), "cuda": _("NVIDIA graphics card")}
        self._add_choice(
            form, "device", _("Device:"), devices, _("Automatic takes a graphics card if PyTorch sees one.")
        )

        tool_tip = _("The same seed gives the same result. Try another to see how much is left to chance.")
        self.seed_box = controls.add_row(form, _("Seed:"), qt.QSpinBox(), tool_tip)
        self.seed_box.setRange(0, MAX_SEED)
        self._parameters.bind_spin_box("seed", self.seed_box, DEFAULTS.seed)
        tool_tip = _("Line the images up as a whole before deforming. Needed for scans from different sessions.")
        self.prealign_box = controls.check_box(_("Align linearly first"), tool_tip)
        form.addRow(self.prealign_box)
        self._parameters.bind_check_box("prealign", self.prealign_box, DEFAULTS.prealign)

    def _add_selector(self, form: Widget, keyword: str, title: str, selector: Widget, tool_tip: str) -> None:
        self.selectors[keyword] = controls.add_row(form, title, selector, tool_tip)
        self._parameters.bind_selector(keyword, selector)

    def _add_choice(self, form: Widget, keyword: str, title: str, titles: dict[Any, str], tool_tip: str) -> None:
        self.choices[keyword] = controls.add_row(form, title, controls.choice(titles), tool_tip)
        self._parameters.bind_choice(keyword, self.choices[keyword], getattr(DEFAULTS, keyword))

    def _chosen_inputs(self) -> dict[str, Any]:
        nodes = {keyword: selector.currentNode() for keyword, selector in self.selectors.items()}
        return nodes | {keyword: selector.mask for keyword, selector in self.masks.items()}

    def _chosen_outputs(self) -> list[Output]:
        return [output for output, box in self.outputs.items() if box.checked]

    def _refresh(self) -> None:
        try:
            checked_outputs(self._chosen_outputs(), Inputs(**self._chosen_inputs()))
        except InputError as error:
            self.job_box.set_obstacle(str(error))
        else:
            self.job_box.set_obstacle("")

    def _start_run(self, **callbacks: Any) -> Job:
        return self._logic.register(
            **self._chosen_inputs(),
            **{keyword: combo.currentData for keyword, combo in self.choices.items()},
            seed=self.seed_box.value,
            prealign=self.prealign_box.checked,
            outputs=self._chosen_outputs(),
            name=self.name_edit.text,
            **callbacks,
        )

    def _start_check(self, **callbacks: Any) -> Job:
        return self._logic.check_setup(self.choices["device"].currentData, **callbacks)
