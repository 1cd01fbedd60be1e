"""What the slice views show of a series."""

from enum import StrEnum

from neuralreg_slicer.conversion.sequences import proxy_of
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE, Output
from neuralreg_slicer.results.series import INPUT_ROLE, SeriesResult
from neuralreg_slicer.review import screen
from neuralreg_slicer.review.views import Layers
from neuralreg_slicer.series.banner import banner_holder


class SeriesView(StrEnum):
    INPUT = "input"
    CARRIED = "carried"
    """The input, with what was carried. The views below lie on the reference frame, where that does not belong."""
    CORRECTED = "corrected"
    UNCERTAINTY = "uncertainty"
    ERROR_BOUND = "error_bound"


_ROLES: dict[SeriesView, list[str]] = {
    SeriesView.INPUT: [INPUT_ROLE],
    SeriesView.CARRIED: [INPUT_ROLE],
    SeriesView.CORRECTED: [Output.WARPED],
    SeriesView.UNCERTAINTY: [Output.WARPED, Output.UNCERTAINTY],
    SeriesView.ERROR_BOUND: [Output.WARPED, ERROR_BOUND_ROLE],
}


def can_show(result: SeriesResult, view: SeriesView) -> bool:
    return all(proxy_of(result.get(role)) for role in _ROLES[view])


def show(result: SeriesResult, view: SeriesView) -> None:
    volumes = (proxy_of(result.get(role)) for role in _ROLES[view])
    screen.leave()
    screen.show_layers(Layers(next(volumes), next(volumes, None)))
    bring_forward(None if view is SeriesView.INPUT else result, with_carried=view is SeriesView.CARRIED)


def show_first(result: SeriesResult) -> None:
    wanted = [SeriesView.UNCERTAINTY, SeriesView.CORRECTED] if not result.carriedSequences else []
    for view in [*wanted, SeriesView.CARRIED]:
        if can_show(result, view):
            return show(result, view)


def bring_forward(result: SeriesResult | None, with_carried: bool = True) -> None:
    """One run's banner at a time, and so no other run's carried nodes. With None, hide them all."""
    for each in SeriesResult.in_scene():
        if holder := banner_holder(each):
            holder.GetDisplayNode().SetVisibility(each == result)
        for carried in filter(None, map(proxy_of, each.carriedSequences)):
            carried.SetDisplayVisibility(each == result and with_carried)
