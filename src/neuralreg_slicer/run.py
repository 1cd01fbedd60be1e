"""One registration, from input nodes to a result in the scene."""

from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.io import result_folder
from neuralreg_slicer.conversion.tables import add_landmark_table
from neuralreg_slicer.conversion.transforms import add_transform
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.follow import followed_role, placement_parameter, transforms_in_effect
from neuralreg_slicer.inputs import VOLUMES, Inputs
from neuralreg_slicer.overlay import prepare_overlay, show_unless_failed
from neuralreg_slicer.placement import describe_placement
from neuralreg_slicer.result import Output, Result
from neuralreg_slicer.scene import Node

OUTPUT_FOLDER = "result"


class Run:
    """`prepare` and `collect` are the two ends of a `Job`."""

    def __init__(
        self,
        module_name: str,
        inputs: Inputs,
        settings: dict[str, Any],
        outputs: Iterable[str] | None = None,
        name: str = "",
        show: bool = True,
    ) -> None:
        self._module_name, self._inputs, self._settings, self._show = module_name, inputs, settings, show
        self._outputs = checked_outputs(outputs, inputs)
        default_name = _("{moving} to {fixed}").format(moving=inputs.moving.GetName(), fixed=inputs.fixed.GetName())
        self._name = name.strip() or default_name
        self._followed: dict[str, list[Node]] = {}
        self._placements: dict[str, str] = {}

    def prepare(self, folder: Path) -> dict[str, Any]:
        written = self._inputs.write(folder)
        for role in VOLUMES:
            volume = getattr(self._inputs, role)
            self._followed[role] = list(transforms_in_effect(volume.GetParentTransformNode()))
            self._placements[role] = describe_placement(volume)
        return {**written, "settings": self._settings, "output_folder": OUTPUT_FOLDER}

    def collect(self, folder: Path, landmark_errors: dict[str, list] | None) -> Result:
        with chdir(folder / OUTPUT_FOLDER):  # as in `Inputs.write`
            record = result_folder.read_record(".")
            result = Result.add(self._module_name, self._unused_name(record["qc"]["verdict"]), record)
            self._remember_inputs(result)
            self._add_outputs(result, landmark_errors)
        if self._show:
            show_unless_failed(result)
            slicer.app.applicationLogic().FitSliceToAll()
        return result

    def _unused_name(self, verdict: str) -> str:
        """The verdict is in every node's name, so that it shows wherever the node does."""
        marked = {"ok": "{name}", "review": _("REVIEW {name}"), "failed": _("FAILED {name}")}[verdict]
        first_choice = name = marked.format(name=self._name)
        number = 1
        while slicer.mrmlScene.GetFirstNodeByName(name):
            number += 1
            name = f"{first_choice} ({number})"
        return name

    def _remember_inputs(self, result: Result) -> None:
        for keyword, node in self._inputs.nodes().items():
            result.set(keyword, node)
        for role, transforms in self._followed.items():
            result.node.SetParameter(placement_parameter(role), self._placements[role])
            for transform in filter(slicer.mrmlScene.IsNodePresent, transforms):
                result.node.AddNodeReferenceID(followed_role(role), transform.GetID())

    def _add_outputs(self, result: Result, landmark_errors: dict[str, list] | None) -> None:
        if Output.TRANSFORM in self._outputs:
            name = _("{result}: transform").format(result=result.name)
            result.set(Output.TRANSFORM, add_transform(sitk.ReadTransform(result_folder.TRANSFORM), name))
        if Output.WARPED in self._outputs:
            warped = add_volume(sitk.ReadImage(result_folder.WARPED), _("{result}: warped").format(result=result.name))
            _display_like(warped, self._inputs.moving)
            result.set(Output.WARPED, warped)
        if Output.UNCERTAINTY in self._outputs:
            name = _("{result}: uncertainty").format(result=result.name)
            result.set(Output.UNCERTAINTY, add_volume(sitk.ReadImage(result_folder.UNCERTAINTY), name))
            prepare_overlay(result)
        if Output.LANDMARKS in self._outputs and landmark_errors:
            name = _("{result}: landmark errors").format(result=result.name)
            result.set(Output.LANDMARKS, add_landmark_table(name, **landmark_errors))


def checked_outputs(outputs: Iterable[str] | None, inputs: Inputs) -> set[str]:
    chosen: set[str] = set(Output if outputs is None else outputs)
    if unknown := chosen - set(Output):
        text = _("Unknown outputs: {unknown}. Give a list of any of: {known}.")
        raise InputError(text.format(unknown=", ".join(sorted(unknown)), known=", ".join(Output)))
    if inputs.fixed_landmarks is None:
        chosen.discard(Output.LANDMARKS)
    if not chosen:
        raise InputError(_("Choose at least one output. The landmark table needs landmarks."))
    return chosen


def _display_like(volume: Node, model: Node) -> None:
    volume.CreateDefaultDisplayNodes()
    display, model_display = volume.GetDisplayNode(), model.GetDisplayNode()
    if model_display and model_display.IsA("vtkMRMLScalarVolumeDisplayNode"):
        display.AutoWindowLevelOff()
        display.SetWindowLevel(model_display.GetWindow(), model_display.GetLevel())
        display.SetAndObserveColorNodeID(model_display.GetColorNodeID())
