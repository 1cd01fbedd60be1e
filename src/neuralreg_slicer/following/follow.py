"""Making nodes follow a result, and undoing that.

A result maps world to world. A follower is put under a link of its own, which holds a copy of its old
parent-to-world and lies under the result's transform. The old parent, which other nodes may share, is not touched:

    node -> link -> result's transform
             :
             old parent (remembered, for undo)
"""

from collections.abc import Iterable

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.conversion.coordinates import to_world
from neuralreg_slicer.conversion.transforms import copy_of
from neuralreg_slicer.results import scratch
from neuralreg_slicer.results.applied import (
    FOLLOWER_ROLE,
    LINK_ATTRIBUTE,
    OLD_PARENT_ROLE,
    REVERSE_ROLE,
    AppliedResult,
    Onto,
    is_link,
    links,
    links_of,
    results_left,
    results_on,
    transforms_in_effect,
)
from neuralreg_slicer.results.delivered import delivered_transform
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import Output
from neuralreg_slicer.results.snapshot import Snapshot
from neuralreg_slicer.results.space import Space
from neuralreg_slicer.scene import Node, add_node, id_of, remove_with_parts

RESULT_ROLE = "neuralRegistrationResult"


def follow(
    result: PairResult, nodes: Iterable[Node], onto: Onto | str = Onto.FIXED, allow_failed: bool = False
) -> None:
    """Carry nodes onto the fixed or the moving image. If one of them is refused, none is moved."""
    if result.verdict == "failed" and not allow_failed:
        raise InputError(_('"{name}" failed, so nothing should follow it.').format(name=result.name))
    delivered_transform(result)
    _refuse_if_outdated(result)
    wanted = AppliedResult(result, Onto(onto))
    for node, parent in {node: _parent_to_keep(node, wanted) for node in nodes}.items():
        node.SetAndObserveTransformNodeID(id_of(parent))
        link = _add_link(node, wanted)
        node.SetAndObserveTransformNodeID(link.GetID())
        _remove_unused([old for old in links_of(node) if old is not link])


def undo_follow(result: PairResult, nodes: Iterable[Node] | None = None) -> None:
    """Give followers (by default, all) their old parents back. Results that they followed since are undone too."""
    for node in list(followers(result) if nodes is None else nodes):
        if link := followers(result).get(node):
            _release(link)


def release_all(result: PairResult) -> None:
    """As `undo_follow`, and also remove the links whose followers have been deleted."""
    while own := _links_under(result):
        _release(own[0])


def place_like(node: Node, volume: Node) -> None:
    """Put a new node, given in the volume's own coordinates, where the volume is: it follows the same results."""
    parent, followed = volume.GetParentTransformNode(), []
    while is_link(parent):
        followed.append(AppliedResult.carried_by(parent.GetParentTransformNode()))
        parent = parent.GetNodeReference(OLD_PARENT_ROLE)
    node.SetAndObserveTransformNodeID(id_of(parent))
    for each in filter(None, reversed(followed)):
        follow(each.result, [node], each.onto, allow_failed=True)


def followers(result: PairResult) -> dict[Node, Node]:
    """The nodes that follow this result, each with its link."""
    return {node: link for link in _links_under(result) if (node := link.GetNodeReference(FOLLOWER_ROLE))}


def _links_under(result: PairResult) -> list[Node]:
    return [link for link in links() if link.GetNodeReference(RESULT_ROLE) is result.node]


def _refuse_if_outdated(result: PairResult) -> None:
    for role in Onto:
        if (volume := result.get(role)) is None:
            continue
        # Following another volume's result, or hardening, leaves this one right for the nodes that stayed behind.
        space = Space.of(result, role)
        carried = [each for each in results_on(volume) if each.source is not volume]
        if all(each.transform in space.included for each in carried + results_left(volume)):
            Snapshot.of(result, role).refuse_if_moved(volume, space.to_world(volume))


def _parent_to_keep(node: Node, wanted: AppliedResult) -> Node | None:
    """The node's parent, once the results that this one replaces are taken off. Refuses what would be wrong."""
    names = {"node": node.GetName(), "result": wanted.result.name}
    if not node.IsA("vtkMRMLTransformableNode") or node.IsA("vtkMRMLTransformNode"):
        raise InputError(_('"{node}" cannot follow: choose volumes, segmentations, models or markups.').format(**names))
    if node in scratch.nodes():
        raise InputError(_('"{node}" is only a part of the review. Choose the node that it shows.').format(**names))
    if node in wanted.already_there:
        raise InputError(_('"{node}" already lies there. Leave it out, or choose the other direction.').format(**names))

    parent = node.GetParentTransformNode()
    for left in results_left(node):
        if wanted.replaces(left):
            text = _(
                '"{node}" followed "{earlier}" and was then hardened or given another parent, so it may be corrected '
                "already. If it is not, undo that result's following first."
            )
            raise InputError(text.format(earlier=left.result.name, **names))

    while is_link(parent):
        earlier = AppliedResult.carried_by(parent.GetParentTransformNode())
        if earlier and not wanted.replaces(earlier):
            break
        parent = parent.GetNodeReference(OLD_PARENT_ROLE)

    kept = list(transforms_in_effect(parent))
    applied = [earlier for transform in kept if (earlier := AppliedResult.carried_by(transform))]
    if applied and (not wanted.continues(applied[-1]) or wanted.result in [c.result for c in applied]):
        text = _('"{node}" is already moved by "{earlier}", and "{result}" does not start from there. Undo that first.')
        raise InputError(text.format(earlier=applied[-1].result.name, **names))
    if node is wanted.source:
        for earlier in filter(None, map(AppliedResult.carried_by, wanted.built_on)):
            if earlier not in applied:
                text = _('"{result}" was computed while "{node}" followed "{earlier}". Let it follow that first.')
                raise InputError(text.format(earlier=earlier.result.name, **names))
    return parent


def _add_link(node: Node, wanted: AppliedResult) -> Node:
    link = wanted.result.own(add_node("vtkMRMLTransformNode", ""), _("link for {node}").format(node=node.GetName()))
    link.SetAttribute(LINK_ATTRIBUTE, "true")
    link.SetNodeReferenceID(FOLLOWER_ROLE, node.GetID())
    link.SetNodeReferenceID(OLD_PARENT_ROLE, node.GetTransformNodeID())
    link.SetNodeReferenceID(RESULT_ROLE, wanted.result.node.GetID())
    # Even if that moves nothing: the Save dialog leaves out a transform that was never set, and the scene needs it.
    link.SetAndObserveTransformToParent(copy_of(to_world(node)))
    link.SetAndObserveTransformNodeID((wanted.transform or _add_reverse(wanted.result)).GetID())
    return link


def _add_reverse(result: PairResult) -> Node:
    reverse = result.own(add_node("vtkMRMLTransformNode", ""), _("reverse transform"))
    reverse.SetAndObserveTransformToParent(copy_of(result.get(Output.TRANSFORM).GetTransformFromParent()))
    result.set(REVERSE_ROLE, reverse)
    return reverse


def _children(transform: Node) -> list[Node]:
    nodes = slicer.util.getNodesByClass("vtkMRMLTransformableNode")
    return [node for node in nodes if node.GetParentTransformNode() is transform]


def _later_links(link: Node) -> list[Node]:
    return [later for later in links() if later.GetNodeReference(OLD_PARENT_ROLE) is link]


def _release(link: Node) -> None:
    for later in _later_links(link):
        _release(later)
    for child in _children(link):  # the follower unless it was hardened, and any clone of it
        child.SetAndObserveTransformNodeID(link.GetNodeReferenceID(OLD_PARENT_ROLE))
    remove_with_parts(link)


def _remove_unused(candidates: list[Node]) -> None:
    for link in reversed(candidates):
        if not _children(link) and not _later_links(link):
            remove_with_parts(link)
