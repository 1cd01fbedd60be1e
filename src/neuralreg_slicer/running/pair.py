"""One registration, from input nodes to a result in the scene. A result folder's content takes the same way in."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.io import result_folder
from neuralreg_slicer.conversion.tables import add_landmark_table
from neuralreg_slicer.conversion.transforms import add_transform
from neuralreg_slicer.conversion.volumes import add_volume
from neuralreg_slicer.jobs.delivery import errors_from_lists
from neuralreg_slicer.results.delivered import remember_transform
from neuralreg_slicer.results.pair import ERROR_BOUND_ROLE, Output, PairResult
from neuralreg_slicer.results.snapshot import Snapshot
from neuralreg_slicer.review import landmarks, screen
from neuralreg_slicer.review.colours import display_like
from neuralreg_slicer.review.overlay import prepare_overlays
from neuralreg_slicer.running.inputs import VOLUMES, Inputs

OUTPUT_FOLDER = "result"


@dataclass(frozen=True)
class Delivery:
    record: dict[str, Any]
    fixed_to_moving: sitk.Transform
    warped: sitk.Image
    uncertainty: sitk.Image
    error_bound: sitk.Image
    landmark_errors: LandmarkErrors | None


class PairRun:
    """`prepare` and `collect` are the two ends of a `WorkerJob`."""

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

    def prepare(self, folder: Path) -> dict[str, Any]:
        written = self._inputs.write(folder)
        self.note_inputs()
        engine = self._inputs.engine.name
        return {**written, "engine": engine, "settings": self._settings, "output_folder": OUTPUT_FOLDER}

    def note_inputs(self) -> None:
        """The result will belong to the inputs as they are now."""
        self._spaces, self._label_names = self._inputs.spaces(), self._inputs.label_names()
        self._snapshots = {
            role: Snapshot.take(space.volume, space.to_world(space.volume)) for role, space in self._spaces.items()
        }

    def collect(self, folder: Path, landmark_errors: dict[str, list] | None) -> PairResult:
        with chdir(folder / OUTPUT_FOLDER):  # as in `Inputs.write`
            names = result_folder.WARPED, result_folder.UNCERTAINTY, result_folder.ERROR_BOUND
            warped, uncertainty, error_bound = map(sitk.ReadImage, names)
            record, transform = result_folder.read_record("."), sitk.ReadTransform(result_folder.TRANSFORM)
        for row in record["qc"]["labels"] if self._label_names else ():
            row["label"] = self._label_names[row["label"] - 1]
        return self.add(
            Delivery(record, transform, warped, uncertainty, error_bound, errors_from_lists(landmark_errors))
        )

    def add(self, delivery: Delivery) -> PairResult:
        name = unused_name(marked(self._name, delivery.record["qc"]["verdict"]), slicer.mrmlScene.GetFirstNodeByName)
        result = PairResult.add(self._module_name, name, delivery.record)
        for role, node in self._inputs.nodes().items():
            result.set(role, node)
        for role in VOLUMES:
            self._spaces[role].store(result, role)
            self._snapshots[role].store(result, role)
        self._add_outputs(result, delivery)
        landmarks.keep(result, delivery.landmark_errors, delivery.record["landmarks"])
        if self._show:
            screen.show_first(result)
        return result

    def _add_outputs(self, result: PairResult, delivery: Delivery) -> None:
        def named(part: str) -> str:
            return f"{result.name}: {part}"

        if Output.TRANSFORM in self._outputs:
            result.set(Output.TRANSFORM, add_transform(delivery.fixed_to_moving, named(_("transform"))))
            remember_transform(result, delivery.fixed_to_moving)
        if Output.WARPED in self._outputs:
            result.set(Output.WARPED, add_volume(delivery.warped, named(result.engine.nouns()["aligned"])))
            display_like(result.warpedVolume, self._inputs.moving)
        if Output.UNCERTAINTY in self._outputs:
            result.set(Output.UNCERTAINTY, add_volume(delivery.uncertainty, named(_("uncertainty"))))
            result.set(ERROR_BOUND_ROLE, add_volume(delivery.error_bound, named(_("error bound"))))
            prepare_overlays(result)
        if Output.LANDMARKS in self._outputs and delivery.landmark_errors:
            result.set(Output.LANDMARKS, add_landmark_table(named(_("landmark errors"))))


def marked(name: str, verdict: str) -> str:
    """The verdict is in every node's name, so that it shows wherever the node does."""
    marks = {"review": _("REVIEW {name}"), "failed": _("FAILED {name}"), "pending": _("UNFINISHED {name}")}
    return name if verdict == "ok" else marks[verdict].format(name=name)


def unused_name(first_choice: str, is_taken: Callable[[str], object]) -> str:
    numbered = (f"{first_choice} ({number})" for number in itertools.count(2))
    return next(itertools.filterfalse(is_taken, itertools.chain([first_choice], numbered)))


def known_outputs(outputs: Iterable[str] | None, known: Sequence[str]) -> set[str]:
    """All of them by default."""
    chosen = set(known if outputs is None else outputs)
    if unknown := chosen - set(known):
        text = _("Unknown outputs: {unknown}. Give a list of any of: {known}.")
        raise InputError(text.format(unknown=", ".join(sorted(unknown)), known=", ".join(known)))
    return chosen


def checked_outputs(outputs: Iterable[str] | None, inputs: Inputs) -> set[str]:
    chosen = known_outputs(outputs, list(Output))
    if inputs.fixed_landmarks is None:
        chosen.discard(Output.LANDMARKS)
    if not chosen:
        raise InputError(_("Choose at least one output. The landmark table needs landmarks."))
    return chosen
