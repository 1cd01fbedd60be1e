"""Which results act on a node, read from its chain of parent transforms. `follow` makes those chains."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.scene import Node, nodes_with, references

LINK_ATTRIBUTE = "NeuralRegistration.Link"
FOLLOWER_ROLE = "neuralRegistrationFollower"
OLD_PARENT_ROLE = "neuralRegistrationOldParent"
REVERSE_ROLE = "reverseTransform"


class Onto(StrEnum):
    """The image that followers end up on. Each value is also the result's reference role for that image."""

    FIXED = "fixed"
    MOVING = "moving"


@dataclass(frozen=True)
class AppliedResult:
    """A result, applied in one direction."""

    result: PairResult
    onto: Onto

    @classmethod
    def carried_by(cls, transform: Node | None) -> "AppliedResult | None":
        for result in PairResult.in_scene():
            for onto in Onto:
                if transform and cls(result, onto).transform is transform:
                    return cls(result, onto)
        return None

    @property
    def transform(self) -> Node | None:
        return self.result.get(Output.TRANSFORM if self.onto == Onto.FIXED else REVERSE_ROLE)

    @property
    def source(self) -> Node | None:
        return self.result.get(self.source_role)

    @property
    def already_there(self) -> list[Node]:
        """The run's own nodes that lie on the image that followers end up on."""
        roles = [self.onto, f"{self.onto}_landmarks", f"{self.onto}_mask", f"{self.onto}_exclude"]
        other_side = [self.result.get(f"{self.source_role}_{part}") for part in ("mask", "exclude")]
        if self.onto == Onto.FIXED:
            roles += [Output.WARPED, Output.UNCERTAINTY, ERROR_BOUND_ROLE]
        return [node for role in roles if (node := self.result.get(role)) and node not in other_side]

    @property
    def built_on(self) -> list[Node]:
        """The transforms that were acting on the source image when it was registered."""
        return references(self.result.node, followed_role(self.source_role))

    def continues(self, earlier: "AppliedResult") -> bool:
        """Whether this one starts where the earlier one ended."""
        hardened = references(self.result.node, hardened_role(self.source_role))
        return earlier.transform in self.built_on + hardened or self.source in earlier.already_there

    def replaces(self, earlier: "AppliedResult") -> bool:
        """Whether both start from the same image, so that applying both would move a node twice."""
        same_start = self.source is not None and self.source is earlier.source and not self.continues(earlier)
        return same_start or self.result == earlier.result

    @property
    def source_role(self) -> Onto:
        return Onto.MOVING if self.onto == Onto.FIXED else Onto.FIXED


def followed_role(image_role: str) -> str:
    return f"{image_role}_followed"


def hardened_role(image_role: str) -> str:
    return f"{image_role}_hardened"


def transforms_in_effect(parent: Node | None) -> Iterator[Node]:
    """Every transform that acts on a child of `parent`, first to last, including those that a link stands in for."""
    while parent:
        yield from transforms_in_effect(parent.GetNodeReference(OLD_PARENT_ROLE))
        yield parent
        parent = parent.GetParentTransformNode()


def results_on(node: Node) -> list[AppliedResult]:
    """The results that move the node now, first to last."""
    return list(filter(None, map(AppliedResult.carried_by, transforms_in_effect(node.GetParentTransformNode()))))


def results_left(node: Node) -> list[AppliedResult]:
    """The results that the node followed until it was hardened or given another parent."""
    in_effect = list(transforms_in_effect(node.GetParentTransformNode()))
    carriers = [link.GetParentTransformNode() for link in links_of(node) if link not in in_effect]
    return list(filter(None, map(AppliedResult.carried_by, carriers)))


def is_link(transform: Node | None) -> bool:
    return bool(transform and transform.GetAttribute(LINK_ATTRIBUTE))


def links() -> list[Node]:
    return nodes_with(LINK_ATTRIBUTE, "vtkMRMLTransformNode")


def links_of(node: Node) -> list[Node]:
    return [link for link in links() if link.GetNodeReference(FOLLOWER_ROLE) is node]
