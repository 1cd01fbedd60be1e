"""What the registrations of a pair and of a series share: checking the inputs, and starting the worker."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.jobs.job import WorkerJob
from neuralreg_slicer.jobs.torch_setup import ensure_torch
from neuralreg_slicer.results import scratch
from neuralreg_slicer.results.roles import Output
from neuralreg_slicer.results.stored import refuse_newer_scene
from neuralreg_slicer.scene import Node


class BaseInputs:
    """A subclass is a dataclass of nodes. Its checks are quick, so that a panel can run them often."""

    OUTPUTS: ClassVar[Sequence[Output]]

    def __post_init__(self) -> None:
        refuse_newer_scene()
        self.check()

    def check(self) -> None:
        raise NotImplementedError

    def nodes(self) -> dict[str, Node]:
        """The nodes that were given, each under a name. Deleting one stops the run."""
        raise NotImplementedError

    def checked_outputs(self, outputs: Iterable[str] | None) -> set[str]:
        """The outputs to make: by default, all."""
        chosen = set(self.OUTPUTS if outputs is None else outputs)
        if unknown := chosen - set(self.OUTPUTS):
            text = _("Unknown outputs: {unknown}. Give a list of any of: {known}.")
            raise InputError(text.format(unknown=", ".join(sorted(unknown)), known=", ".join(self.OUTPUTS)))
        return chosen


@dataclass(eq=False)
class BaseRun[InputsType: BaseInputs]:
    """A subclass has the `prepare`, `collect` and `collect_part` that a `WorkerJob` takes."""

    TASK: ClassVar[str]
    inputs: InputsType
    settings: dict[str, Any] = field(default_factory=dict)
    outputs: Iterable[str] | None = None
    name: str = ""
    subject: str = ""
    """Follows the run's number where there is no `name`. By default it is made of the inputs' names."""
    show: bool = True
    on_added: Callable[[Any], None] = field(default=lambda result: None)
    """Gets the result as soon as it is in the scene."""

    def __post_init__(self) -> None:
        self._outputs = self.inputs.checked_outputs(self.outputs)
        self._needed: list[Node] = []
        """Deleting one of these nodes stops the run."""

    def start(self, on_progress: Callable | None, on_done: Callable | None) -> Any:
        """Wait for the result and return it, or with `on_done` return the job at once."""
        ensure_torch()
        self.inputs.check()  # again, because a node may have been deleted while torch was being installed
        self._needed += self.inputs.nodes().values()
        job = WorkerJob(self.TASK, self.prepare, self.collect, self._needed, on_progress, on_done, self.collect_part)
        return job if on_done else job.result()

    def prepare(self, folder: Path) -> dict[str, Any]:
        raise NotImplementedError

    def collect(self, folder: Path, value: Any) -> Any:
        raise NotImplementedError

    def collect_part(self, folder: Path, value: Any) -> None:
        """Only a series arrives in parts."""


def check_node(keyword: str, node: Node, classes: Sequence[str]) -> None:
    is_right_kind = isinstance(node, slicer.vtkMRMLNode) and any(map(node.IsA, classes))
    if not is_right_kind or not slicer.mrmlScene.IsNodePresent(node):
        text = _("{keyword} must be a {wanted} in the scene, and this {given} is not.")
        raise InputError(text.format(keyword=keyword, wanted=" / ".join(classes), given=type(node).__name__))
    if node.GetAttribute(scratch.KEY_ATTRIBUTE):
        text = _('"{node}" is only a part of the review. Choose the node that it shows.')
        raise InputError(text.format(node=node.GetName()))


def write_for_worker(image: sitk.Image, folder: Path, stem: str) -> str:
    """Write an image into the job's folder, and return its name there."""
    sitk.WriteImage(image, folder / f"{stem}.nrrd")
    return f"{stem}.nrrd"
