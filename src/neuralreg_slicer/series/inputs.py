"""The nodes that go into the registration of a series."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral

import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.conversion.masks import Mask, image_from_mask, split_mask
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, browser_driving, items, proxy_of, shown_item
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.results.roles import MASK_CLASSES, Output
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.running.base import BaseInputs, check_node
from neuralreg_slicer.scene import Node

FRAME_CLASSES = ("vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode")
# A plane or a box is no set of points, and would keep its shape while the tissue does not.
CARRIED_CLASSES = (
    *("vtkMRMLMarkupsFiducialNode", "vtkMRMLMarkupsCurveNode", "vtkMRMLMarkupsLineNode", "vtkMRMLMarkupsAngleNode"),
    "vtkMRMLSegmentationNode",
)


@dataclass(frozen=True)
class SeriesInputs(BaseInputs):
    """All nodes but the sequence lie on the reference frame."""

    OUTPUTS = Output.TRANSFORM, Output.WARPED, Output.UNCERTAINTY
    sequence: Node
    reference: int = 0
    carry: Sequence[Node] = ()
    mask: Mask | None = None
    exclude: Mask | None = None
    seeds: int = 1

    def check(self) -> None:
        if self.sequence is None:
            raise InputError(_("Choose a sequence of volumes."))
        check_node("sequence", self.sequence, [SEQUENCE_CLASS])
        count, name = self.sequence.GetNumberOfDataNodes(), self.sequence.GetName()
        if count < 2 or any(item.GetClassName() not in FRAME_CLASSES for item in items(self.sequence)):
            raise InputError(_('"{name}" is no sequence of two or more volumes. Choose another.').format(name=name))
        if not isinstance(self.reference, Integral) or not 0 <= self.reference < count:
            text = _('"{name}" has no frame {reference!r}. Choose a reference frame from 0 to {last}.')
            raise InputError(text.format(name=name, reference=self.reference, last=count - 1))
        for node in self.carry:
            check_node("carry", node, CARRIED_CLASSES)
        for role, mask in self.regions().items():
            check_node(role, split_mask(mask)[0], MASK_CLASSES)
        if self.seeds != 1 and not any(node.IsA("vtkMRMLMarkupsNode") for node in self.carry):
            raise InputError(_("Seeds are compared at points. Carry a point list or a curve, or use one seed."))

    def checked_outputs(self, outputs: Iterable[str] | None) -> set[str]:
        if not (chosen := super().checked_outputs(outputs)) and not self.carry:
            raise InputError(_("Choose at least one output, or something to carry."))
        return chosen

    def refuse_what_varies(self) -> None:
        """Refuse an input that depends on the frame that happens to be shown, because each is read only once."""
        for node in filter(None, [proxy_of(self.sequence), *self._on_reference()]):
            parent = node
            while parent := parent.GetParentTransformNode():
                if browser_driving(parent):
                    text = _('"{name}" lies under "{parent}", which changes with the frames. Take it out from there.')
                    raise InputError(text.format(name=node.GetName(), parent=parent.GetName()))
        for node in self._on_reference():
            browser = browser_driving(node)
            in_step = browser and browser.IsSynchronizedSequenceNode(self.sequence, True)
            if in_step and shown_item(self.sequence) != self.reference:
                text = _('"{name}" changes with the frames. Show the reference frame, {reference}, and start again.')
                raise InputError(text.format(name=node.GetName(), reference=self.reference))

    def nodes(self) -> dict[str, Node]:
        return {node.GetID(): node for node in (self.sequence, *self._on_reference())}

    def regions(self) -> dict[str, Mask]:
        return {role: mask for role in ("mask", "exclude") if (mask := getattr(self, role)) is not None}

    def place(self, node: Node | None = None) -> vtk.vtkAbstractTransform:
        """From a node's own coordinates to the world. By default the frames', which lie where their proxy does."""
        proxy = proxy_of(self.sequence) or slicer.vtkMRMLScalarVolumeNode()
        return Space.for_run(proxy).to_world(node or proxy)

    def frame_images(self) -> Iterator[sitk.Image]:
        """The frames in the world, one at a time, to keep a single copy in memory."""
        place = self.place()
        return (image_from_volume(item, place) for item in items(self.sequence))

    def region_images(self) -> dict[str, sitk.Image]:
        return {role: image_from_mask(mask, self.place(split_mask(mask)[0])) for role, mask in self.regions().items()}

    def _on_reference(self) -> list[Node]:
        return [*self.carry, *(split_mask(mask)[0] for mask in self.regions().values())]
