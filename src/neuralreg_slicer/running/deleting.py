"""Taking a run out of the scene, with all that it added."""

import slicer
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.conversion.sequences import SEQUENCE_CLASS, browser_of, proxy_of
from neuralreg_slicer.following.follow import release_all
from neuralreg_slicer.results.applied import REVERSE_ROLE
from neuralreg_slicer.results.folders import remove_empty_folders
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, REFINED_ROLE, Output
from neuralreg_slicer.results.series import CHART_ROLE, INPUT_ROLE, SeriesResult
from neuralreg_slicer.results.stored import SceneResult
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.colours import PALETTE_ATTRIBUTE
from neuralreg_slicer.review.own_view import layer_nodes
from neuralreg_slicer.scene import Node, id_of, nodes_with, references, remove_with_parts

OUTPUT_ROLES = (*Output, ERROR_BOUND_ROLE, "notEstimated", REVERSE_ROLE, "fixed_place", "moving_place")
"""A pair of the first release has no list of its own nodes, and refers to them under these roles only."""


def delete_result(result: SceneResult) -> None:
    """Raises `InputError`, and changes nothing, if another result builds on this one."""
    refuse_if_needed(result)
    if (shown := screen.shown()) and shown.result == result:
        screen.leave()
    if isinstance(result, PairResult):
        release_all(result)
    nodes = _own_nodes(result)
    if isinstance(result, SeriesResult):
        _show_input_instead(result, nodes)
        if chart := result.get(CHART_ROLE):
            nodes += map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes()))
    slicer.mrmlScene.RemoveNode(result.node)  # first: that stops a series that is still running
    for sequence in (node for node in nodes if node.IsA(SEQUENCE_CLASS)):
        _stop_playing(sequence)
    for node in filter(None, nodes):
        remove_with_parts(node)
    remove_empty_folders()
    _remove_unused_palettes()


def refuse_if_needed(result: SceneResult) -> None:
    """Raise `InputError` unless the result is in the scene, and no other was made from it or from one of its nodes."""
    results = [*PairResult.in_scene(), *SeriesResult.in_scene()]
    if result not in results:
        raise InputError(_("That result is not in the scene. It may have been deleted already."))
    users = {user for node in (result.node, *_own_nodes(result)) for user in _users_of(node)}
    if later := [each for each in results if each != result and each.node in users]:
        text = _('"{later}" builds on "{name}". Delete that later result first.')
        raise InputError(text.format(later=later[-1].name, name=result.name))


def _own_nodes(result: SceneResult) -> list[Node]:
    # A browser replaces a proxy node that the user has deleted, and the result does not list the new one.
    proxies = [proxy_of(node) for node in result.owned if node.IsA(SEQUENCE_CLASS)]
    return list(dict.fromkeys(filter(None, [*result.owned, *proxies, *map(result.get, OUTPUT_ROLES)])))


def _users_of(node: Node) -> list[Node]:
    def refers_to_it(user: Node) -> bool:
        roles = map(user.GetNthNodeReferenceRole, range(user.GetNumberOfNodeReferenceRoles()))
        return any(node in references(user, role) for role in roles if role != REFINED_ROLE)

    return list(filter(refers_to_it, slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")))


def _show_input_instead(result: SeriesResult, nodes: list[Node]) -> None:
    for view in layer_nodes():
        if view.GetBackgroundVolumeID() in map(id_of, nodes):
            view.SetBackgroundVolumeID(id_of(proxy_of(result.get(INPUT_ROLE))))


def _stop_playing(sequence: Node) -> None:
    """The browser would replace a deleted proxy node with a new one."""
    while browser := browser_of(sequence):
        browser.RemoveSynchronizedSequenceNode(sequence.GetID())


def _remove_unused_palettes() -> None:
    used = {display.GetColorNodeID() for display in slicer.util.getNodesByClass("vtkMRMLDisplayNode")}
    for table in nodes_with(PALETTE_ATTRIBUTE, "vtkMRMLColorTableNode"):
        if table.GetID() not in used:
            remove_with_parts(table)
