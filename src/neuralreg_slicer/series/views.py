"""What the slice views show of a series."""

from neuralreg_slicer.conversion.sequences import proxy_of
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.results.series import BANNER_ROLE, INPUT_ROLE, SeriesResult
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.views import Layers

LAYER_ROLES: dict[str, list[str]] = {
    "input": [INPUT_ROLE],
    "carried": [INPUT_ROLE],  # the views below lie on the reference frame, where the carried nodes do not belong
    "corrected": [Output.WARPED],
    "uncertainty": [Output.WARPED, Output.UNCERTAINTY],
    "error_bound": [Output.WARPED, ERROR_BOUND_ROLE],
}
"""For each view, the sequences in the background and the foreground."""


def can_show(result: SeriesResult, view: str) -> bool:
    return all(proxy_of(result.get(role)) for role in LAYER_ROLES[view])


def show(result: SeriesResult, view: str) -> None:
    volumes = (proxy_of(result.get(role)) for role in LAYER_ROLES[view])
    screen.leave()
    screen.show_layers(Layers(next(volumes), next(volumes, None)))
    bring_forward(None if view == "input" else result, with_carried=view == "carried")


def show_first(result: SeriesResult) -> None:
    wanted = ["uncertainty", "corrected"] if not result.carriedSequences else []
    for view in [*wanted, "carried"]:
        if can_show(result, view):
            return show(result, view)


def bring_forward(result: SeriesResult | None, with_carried: bool = True) -> None:
    """Show this run's banner and carried nodes, and hide those of every other run. With None, hide them all."""
    for each in SeriesResult.in_scene():
        if (legend := proxy_of(each.get(BANNER_ROLE))) and (holder := legend.GetDisplayableNode()):
            holder.GetDisplayNode().SetVisibility(each == result)
        for carried in filter(None, map(proxy_of, each.carriedSequences)):
            carried.SetDisplayVisibility(each == result and with_carried)
