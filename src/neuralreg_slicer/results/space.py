"""Where a volume and its masks and landmarks lie for one registration.

That is where their parent transforms put them, with one exception. A result of this same volume that they follow is
left out if it came after the registration, or if the registration is going to replace it.
"""

from dataclasses import dataclass

import vtk

from neuralreg_slicer.conversion.coordinates import merged_if_linear
from neuralreg_slicer.results.applied import (
    OLD_PARENT_ROLE,
    AppliedResult,
    followed_role,
    hardened_role,
    is_link,
    results_left,
    transforms_in_effect,
)
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.snapshot import Snapshot
from neuralreg_slicer.scene import Node, references


@dataclass(frozen=True)
class Space:
    """Masks and landmarks are read in their volume's space, so one that follows a result is not corrected twice."""

    volume: Node
    followed: list[Node]
    """The transforms that act on the volume there."""
    hardened: list[Node]
    """The results' transforms that are already in its voxels."""

    @classmethod
    def for_run(cls, volume: Node, restart: bool = False) -> "Space":
        """Where the volume lies now. With `restart`, where it lay before it followed its own earlier results."""
        hardened = [
            earlier.transform
            for earlier in results_left(volume)
            if earlier.source is volume
            and not Snapshot.of(earlier.result, earlier.source_role).has_voxels_of(volume, True)
        ]
        parent = volume.GetParentTransformNode()
        while restart and is_link(parent) and cls(volume, [], [])._leaves_out(parent.GetParentTransformNode()):
            parent = parent.GetNodeReference(OLD_PARENT_ROLE)
        return cls(volume, list(transforms_in_effect(parent)), hardened)

    @classmethod
    def of(cls, result: PairResult, role: str) -> "Space":
        roles = followed_role(role), hardened_role(role)
        return cls(result.get(role), *(references(result.node, each) for each in roles))

    def store(self, result: PairResult, role: str) -> None:
        for reference_role, transforms in ((followed_role(role), self.followed), (hardened_role(role), self.hardened)):
            for transform in filter(result.node.GetScene().IsNodePresent, transforms):
                result.node.AddNodeReferenceID(reference_role, transform.GetID())

    @property
    def included(self) -> list[Node]:
        return self.followed + self.hardened

    def to_world(self, node: Node) -> vtk.vtkAbstractTransform:
        """The node's chain of parents, up to the first result of the volume that is no part of this space."""
        parent = node.GetParentTransformNode()
        while is_link(parent) and any(map(self._leaves_out, transforms_in_effect(parent))):
            parent = parent.GetNodeReference(OLD_PARENT_ROLE)
        chain = vtk.vtkGeneralTransform()
        chain.PostMultiply()
        while parent and not self._leaves_out(parent):
            if step := parent.GetTransformToParent():
                chain.Concatenate(step)
            parent = parent.GetParentTransformNode()
        return merged_if_linear(chain)

    def _leaves_out(self, transform: Node | None) -> bool:
        applied = AppliedResult.carried_by(transform)
        return bool(applied and applied.source is self.volume and transform not in self.included)
