"""One registration, from input nodes to a result in the scene. A result folder's content takes the same way in."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from neuralreg.quality.record import name_guide_structures, name_labels
from neuralreg.results.result import Result
from neuralreg_slicer.conversion.masks import split_mask
from neuralreg_slicer.conversion.tables import add_table
from neuralreg_slicer.conversion.transforms import add_transform
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.jobs.tasks import OUTPUT_FOLDER
from neuralreg_slicer.results.delivered import remember_transform
from neuralreg_slicer.results.left_out import add_left_out
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, VOLUMES, Output
from neuralreg_slicer.results.snapshot import Snapshot
from neuralreg_slicer.results.stored import RUN_ATTRIBUTE, marked, name_and_number, unused_name
from neuralreg_slicer.review import landmarks, screen
from neuralreg_slicer.review.colours import display_like
from neuralreg_slicer.review.overlay import prepare_overlays
from neuralreg_slicer.running.base import BaseRun
from neuralreg_slicer.running.inputs import PairInputs
from neuralreg_slicer.scene import Node, add_store


@dataclass(eq=False)
class PairRun(BaseRun[PairInputs]):
    TASK = "neuralreg_slicer.jobs.tasks:register"
    module_name: str = field(kw_only=True)

    def prepare(self, folder: Path) -> dict[str, Any]:
        engine, written = self.inputs.engine, self.inputs.write(folder)
        self.note_inputs()
        return {
            "engine": engine.name,
            "inputs": written,
            "settings": self.settings,
            "whole_head": engine.fixed_is_sweep,
        }

    def note_inputs(self) -> None:
        """Note where the inputs lie and what they hold now, which is what the result will be valid for."""
        self._spaces, self._label_names = self.inputs.spaces(), self.inputs.label_names()
        self._outline_names = self.inputs.label_names("guide_structures")
        self._snapshots = {
            role: Snapshot.take(space.volume, space.to_world(space.volume)) for role, space in self._spaces.items()
        }

    def collect(self, folder: Path, value: None) -> PairResult:
        return self.add(self.named(Result.of(folder / OUTPUT_FOLDER)))

    def named(self, delivery: Result) -> Result:
        """Put the segments' names in the record, in place of the numbers that the backend knew them by."""
        if self._label_names:
            name_labels(delivery.record, self._label_names)
        if self._outline_names:
            name_guide_structures(delivery.record, self._outline_names)
        return delivery

    def add(self, delivery: Result) -> PairResult:
        names = {side: self.inputs.given[side].GetName() for side in VOLUMES}
        name, number = name_and_number(self.name, self.subject or _("{moving} to {fixed}").format(**names))
        name = unused_name(marked(name, delivery.verdict), slicer.mrmlScene.GetFirstNodeByName)
        result = PairResult(add_store(PairResult.ATTRIBUTE, self.module_name, name, record=json.dumps(delivery.record)))
        result.node.SetAttribute(RUN_ATTRIBUTE, number)
        for role, node in self.inputs.nodes().items():
            result.set(role, node)
            if segment := split_mask(self.inputs.given[role])[1]:
                result.remember(f"{role}_segment", segment)
        for role in VOLUMES:
            self._spaces[role].store(result, role)
            self._snapshots[role].store(result, role)
        self._add_outputs(result, delivery)
        landmarks.keep(result, delivery.landmark_errors, delivery.record["landmarks"])
        if self.show:
            screen.show_first(result)
        self.on_added(result)
        return result

    def _add_outputs(self, result: PairResult, delivery: Result) -> None:
        def keep(role: str, node: Node, part: str) -> None:
            result.set(role, result.own(node, part))

        if Output.TRANSFORM in self._outputs:
            keep(Output.TRANSFORM, add_transform(delivery.fixed_to_moving, ""), _("transform"))
            remember_transform(result, delivery.fixed_to_moving)
        if Output.WARPED in self._outputs:
            keep(Output.WARPED, add_volume(delivery.warped, ""), result.engine.words()["aligned"])
            display_like(result.warpedVolume, self.inputs.given["moving"])
        if Output.UNCERTAINTY in self._outputs:
            keep(Output.UNCERTAINTY, add_volume(delivery.uncertainty, ""), _("uncertainty"))
            keep(ERROR_BOUND_ROLE, add_volume(delivery.error_bound, ""), _("error bound"))
            prepare_overlays(result)
            if delivery.left_out is not None:
                add_left_out(result, delivery.left_out)
        if Output.LANDMARKS in self._outputs and delivery.landmark_errors:
            keep(Output.LANDMARKS, add_table(""), _("landmark errors"))
            for column, title in landmarks.column_titles().items():
                result.get(Output.LANDMARKS).SetColumnTitle(column, title)
