"""Making nodes follow a result, and undoing that.

A result maps world to world. A follower is put under a link of its own, which holds a copy of its old
parent-to-world and lies under the result's transform. The old parent, which other nodes may share, is not touched:

    node -> link -> result's transform
             :
             old parent (remembered, for undo)
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.conversion.frames import to_world
from neuralreg_slicer.conversion.transforms import copy_of
from neuralreg_slicer.placement import has_moved
from neuralreg_slicer.result import Output, Result
from neuralreg_slicer.scene import Node, add_node, id_of, references

LINK_ATTRIBUTE = "NeuralRegistration.Link"
FOLLOWER_ROLE = "neuralRegistrationFollower"
OLD_PARENT_ROLE = "neuralRegistrationOldParent"
RESULT_ROLE = "neuralRegistrationResult"
REVERSE_ROLE = "reverseTransform"


class Onto(StrEnum):
    """The image that followers end up on. Each value is also the result's reference role for that image."""

    FIXED = "fixed"
    MOVING = "moving"


@dataclass(frozen=True)
class Correction:
    """A result, applied in one direction."""

    result: Result
    onto: Onto

    @classmethod
    def carried_by(cls, transform: Node | None) -> "Correction | None":
        for result in Result.in_scene():
            for onto in Onto:
                if transform and cls(result, onto).transform is transform:
                    return cls(result, onto)
        return None

    @property
    def transform(self) -> Node | None:
        return self.result.get(Output.TRANSFORM if self.onto == Onto.FIXED else REVERSE_ROLE)

    @property
    def source(self) -> Node | None:
        return self.result.get(self._source_role)

    @property
    def already_there(self) -> list[Node]:
        """The run's own nodes that lie where this correction leads."""
        roles = [self.onto, f"{self.onto}_landmarks", f"{self.onto}_mask", f"{self.onto}_exclude"]
        other_side = [self.result.get(f"{self._source_role}_{part}") for part in ("mask", "exclude")]
        if self.onto == Onto.FIXED:
            roles += [Output.WARPED, Output.UNCERTAINTY]
        return [node for role in roles if (node := self.result.get(role)) and node not in other_side]

    @property
    def built_on(self) -> list[Node]:
        """The transforms that were acting on the source image when it was registered."""
        return references(self.result.node, followed_role(self._source_role))

    def continues(self, earlier: "Correction") -> bool:
        """Whether this one starts where the earlier one ended."""
        return earlier.transform in self.built_on or self.source in earlier.already_there

    def replaces(self, earlier: "Correction") -> bool:
        """Whether both are answers to the same question, so that applying both would correct twice."""
        same_start = self.source is not None and self.source is earlier.source and not self.continues(earlier)
        return same_start or self.result == earlier.result

    @property
    def _source_role(self) -> Onto:
        return Onto.MOVING if self.onto == Onto.FIXED else Onto.FIXED


def followed_role(image_role: str) -> str:
    return f"{image_role}_followed"


def placement_parameter(image_role: str) -> str:
    return f"{image_role}_placement"


def transforms_in_effect(parent: Node | None) -> Iterator[Node]:
    """Every transform that acts on a child of `parent`, first to last, including those that a link stands in for."""
    while parent:
        yield from transforms_in_effect(parent.GetNodeReference(OLD_PARENT_ROLE))
        yield parent
        parent = parent.GetParentTransformNode()


def follow(result: Result, nodes: Iterable[Node], onto: Onto | str = Onto.FIXED, allow_failed: bool = False) -> None:
    """Carry nodes onto the fixed or the moving image. If one of them is refused, none is moved."""
    if result.verdict == "failed" and not allow_failed:
        raise InputError(_('"{name}" failed, so nothing should follow it.').format(name=result.name))
    if result.transformNode is None:
        text = _('"{name}" has no transform. Register again, with Transform among the outputs.')
        raise InputError(text.format(name=result.name))
    _refuse_if_outdated(result)
    correction = Correction(result, Onto(onto))
    for node, parent in {node: _parent_to_keep(node, correction) for node in nodes}.items():
        node.SetAndObserveTransformNodeID(id_of(parent))
        link = _add_link(node, correction)
        node.SetAndObserveTransformNodeID(link.GetID())
        _remove_unused(links=[old for old in _links_of(node) if old is not link])


def undo_follow(result: Result, nodes: Iterable[Node] | None = None) -> None:
    """Give followers (by default, all) their old parents back. Results that they followed since are undone too."""
    chosen = followers(result) if nodes is None else list(nodes)
    for node in chosen:
        for link in _links_of(node):
            if link.GetNodeReference(RESULT_ROLE) is result.node:
                _release(link)
                break


def followers(result: Result) -> list[Node]:
    links = [link for link in _links() if link.GetNodeReference(RESULT_ROLE) is result.node]
    return [node for link in links if (node := link.GetNodeReference(FOLLOWER_ROLE))]


def _refuse_if_outdated(result: Result) -> None:
    for role in Onto:
        if (volume := result.get(role)) is None:
            continue
        # Following a result moves a volume too, but leaves this result right for the nodes that stayed behind.
        transforms = [*transforms_in_effect(volume.GetParentTransformNode()), *_links_of(volume)]
        newer = [node for node in transforms if node not in references(result.node, followed_role(role))]
        has_followed = any(node.GetAttribute(LINK_ATTRIBUTE) or Correction.carried_by(node) for node in newer)
        if not has_followed and has_moved(volume, result.node.GetParameter(placement_parameter(role))):
            text = _('"{volume}" has been moved since "{result}" was computed. Move it back, or register again.')
            raise InputError(text.format(volume=volume.GetName(), result=result.name))


def _parent_to_keep(node: Node, correction: Correction) -> Node | None:
    """The node's parent, once the corrections that this one replaces are taken off. Refuses what would be wrong."""
    names = {"node": node.GetName(), "result": correction.result.name}
    if not node.IsA("vtkMRMLTransformableNode") or node.IsA("vtkMRMLTransformNode"):
        raise InputError(_('"{node}" cannot follow: choose volumes, segmentations, models or markups.').format(**names))
    if node in correction.already_there:
        raise InputError(_('"{node}" already lies there. Leave it out, or choose the other direction.').format(**names))

    parent = node.GetParentTransformNode()
    in_effect = list(transforms_in_effect(parent))
    for link in _links_of(node):
        earlier = Correction.carried_by(link.GetParentTransformNode())
        if link not in in_effect and earlier and correction.replaces(earlier):
            text = _(
                '"{node}" followed "{earlier}" and was then hardened or given another parent, so it may be corrected '
                "already. If it is not, undo that result's following first."
            )
            raise InputError(text.format(earlier=earlier.result.name, **names))

    while parent and parent.GetAttribute(LINK_ATTRIBUTE):
        earlier = Correction.carried_by(parent.GetParentTransformNode())
        if earlier and not correction.replaces(earlier):
            break
        parent = parent.GetNodeReference(OLD_PARENT_ROLE)

    kept = list(transforms_in_effect(parent))
    applied = [earlier for transform in kept if (earlier := Correction.carried_by(transform))]
    if applied and (not correction.continues(applied[-1]) or correction.result in [c.result for c in applied]):
        text = _('"{node}" is already moved by "{earlier}", and "{result}" does not start from there. Undo that first.')
        raise InputError(text.format(earlier=applied[-1].result.name, **names))
    if node is correction.source:
        for earlier in filter(None, map(Correction.carried_by, correction.built_on)):
            if earlier not in applied:
                text = _('"{result}" was computed while "{node}" followed "{earlier}". Let it follow that first.')
                raise InputError(text.format(earlier=earlier.result.name, **names))
    return parent


def _add_link(node: Node, correction: Correction) -> Node:
    link = add_node("vtkMRMLTransformNode", _("{node}: place before following").format(node=node.GetName()))
    link.SetAttribute(LINK_ATTRIBUTE, "true")
    link.SetNodeReferenceID(FOLLOWER_ROLE, node.GetID())
    link.SetNodeReferenceID(OLD_PARENT_ROLE, node.GetTransformNodeID())
    link.SetNodeReferenceID(RESULT_ROLE, correction.result.node.GetID())
    if node.GetParentTransformNode():
        link.SetAndObserveTransformToParent(copy_of(to_world(node)))
    link.SetAndObserveTransformNodeID((correction.transform or _add_reverse(correction.result)).GetID())
    return link


def _add_reverse(result: Result) -> Node:
    reverse = add_node("vtkMRMLTransformNode", _("{result}: reverse transform").format(result=result.name))
    reverse.SetAndObserveTransformToParent(copy_of(result.get(Output.TRANSFORM).GetTransformFromParent()))
    result.set(REVERSE_ROLE, reverse)
    return reverse


def _links() -> list[Node]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLTransformNode") if node.GetAttribute(LINK_ATTRIBUTE)]


def _links_of(node: Node) -> list[Node]:
    return [link for link in _links() if link.GetNodeReference(FOLLOWER_ROLE) is node]


def _children(transform: Node) -> list[Node]:
    nodes = slicer.util.getNodesByClass("vtkMRMLTransformableNode")
    return [node for node in nodes if node.GetParentTransformNode() is transform]


def _later_links(link: Node) -> list[Node]:
    return [later for later in _links() if later.GetNodeReference(OLD_PARENT_ROLE) is link]


def _release(link: Node) -> None:
    for later in _later_links(link):
        _release(later)
    for child in _children(link):  # the follower unless it was hardened, and any clone of it
        child.SetAndObserveTransformNodeID(link.GetNodeReferenceID(OLD_PARENT_ROLE))
    slicer.mrmlScene.RemoveNode(link)


def _remove_unused(links: list[Node]) -> None:
    for link in reversed(links):
        if not _children(link) and not _later_links(link):
            slicer.mrmlScene.RemoveNode(link)
