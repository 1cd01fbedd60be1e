"""The nodes that go into a registration, and the files that the worker gets for them."""

from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.masks import Mask, image_from_mask, split_mask
from neuralreg_slicer.conversion.transforms import transform_from_node
from neuralreg_slicer.conversion.volumes import image_from_volume
from neuralreg_slicer.follow import transforms_in_effect
from neuralreg_slicer.scene import Node

VOLUMES = ("fixed", "moving")
MASKS = ("fixed_mask", "moving_mask", "fixed_exclude", "moving_exclude")
LANDMARKS = ("fixed_landmarks", "moving_landmarks")
NODE_CLASSES = {
    **dict.fromkeys(VOLUMES, ("vtkMRMLScalarVolumeNode",)),
    **dict.fromkeys(MASKS, ("vtkMRMLSegmentationNode", "vtkMRMLScalarVolumeNode")),
    **dict.fromkeys(LANDMARKS, ("vtkMRMLMarkupsNode",)),
    "initial": ("vtkMRMLTransformNode",),
}


@dataclass(frozen=True)
class Inputs:
    """Named as the keywords of `neuralreg.register`. The checks here are quick, so a panel can run them often."""

    fixed: Node
    moving: Node
    fixed_mask: Mask | None = None
    moving_mask: Mask | None = None
    fixed_exclude: Mask | None = None
    moving_exclude: Mask | None = None
    fixed_landmarks: Node | None = None
    moving_landmarks: Node | None = None
    initial: Node | None = None

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        if self.fixed is None or self.moving is None:
            raise InputError(_("Choose a fixed and a moving volume."))
        for keyword, node in self.nodes().items():
            classes = NODE_CLASSES[keyword]
            is_right_kind = isinstance(node, slicer.vtkMRMLNode) and any(map(node.IsA, classes))
            if not is_right_kind or not slicer.mrmlScene.IsNodePresent(node):
                text = _("{keyword} must be a {wanted} in the scene, and this {given} is not.")
                raise InputError(text.format(keyword=keyword, wanted=" / ".join(classes), given=type(node).__name__))
        if self.fixed is self.moving:
            raise InputError(_("Choose two different volumes."))
        if (self.fixed_landmarks is None) != (self.moving_landmarks is None):
            raise InputError(_("Choose both landmark lists, or neither."))
        if self.fixed_landmarks and self.fixed_landmarks is self.moving_landmarks:
            raise InputError(_("Choose two different landmark lists."))

    def nodes(self) -> dict[str, Node]:
        """The nodes that were given, by keyword."""
        given = {keyword: value for keyword, value in vars(self).items() if value is not None}
        return {keyword: split_mask(value)[0] if keyword in MASKS else value for keyword, value in given.items()}

    def write(self, folder: Path) -> dict[str, Any]:
        """Write everything as it lies in the world now. Returns the worker's `files` and `landmarks` arguments."""
        self.check()  # again, because a node may have been deleted while torch was being installed
        given = self.nodes()
        landmarks = {keyword: landmarks_from_markups(given[keyword]) for keyword in LANDMARKS if keyword in given}
        images = {keyword: image_from_volume(given[keyword]) for keyword in VOLUMES}
        images |= {keyword: image_from_mask(getattr(self, keyword)) for keyword in MASKS if keyword in given}
        files = {keyword: f"{keyword}.nrrd" for keyword in images}
        with chdir(folder):  # SimpleITK on Windows may not open a path with non-ASCII characters
            for keyword, image in images.items():
                sitk.WriteImage(image, files[keyword])
            # A transform that the moving volume already lies under has had its effect, and must not have it twice.
            if self.initial and self.initial not in transforms_in_effect(self.moving.GetParentTransformNode()):
                files["initial"] = "initial.h5"
                sitk.WriteTransform(transform_from_node(self.initial, Grid.of(images["fixed"])), files["initial"])
        points = {key: {"points_mm": v.points_mm.tolist(), "labels": v.labels} for key, v in landmarks.items()}
        return {"files": files, "landmarks": points}
