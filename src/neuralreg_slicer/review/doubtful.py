"""Stepping through the places that a reviewer should look at."""

from neuralreg.errors import InputError
from neuralreg.report.planes import highest_point
from neuralreg_slicer.results.delivered import delivered_image
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.review import own_view, screen

KEY = "doubtful_place"


def go_to_next_doubtful(result: PairResult | SeriesResult) -> int | None:
    """Show the next doubtful place of `result`, and after the last the first again.

    For a pair these are those of its record, or if it has none, the peak of the error bound. For a series
    they are the flagged frames. Returns the place's row or the frame's number, or None if there is nowhere to go.
    """
    if isinstance(result, SeriesResult):
        flagged = [number for number, frame in enumerate(result.frames) if frame.verdict in ("review", "failed")]
        if not flagged:
            return None
        result.show_frame(number := next((each for each in flagged if each > result.shown_frame), flagged[0]))
        return number
    if not (places := _places_mm(result)):
        return None
    if not ((shown := screen.shown()) and shown.result == result):
        screen.show_first(result)
    memory = own_view.keep()
    result_id, _, last = memory.GetParameter(KEY).partition(" ")
    row = (int(last) + 1) % len(places) if result_id == result.node.GetID() else 0
    memory.SetParameter(KEY, f"{result.node.GetID()} {row}")
    screen.point_out(places[row])
    return row


def _places_mm(result: PairResult) -> list[list[float]]:
    if regions := result.record["qc"].get("uncertain_regions"):
        return [each["position_mm"] for each in regions if None not in each["position_mm"]]
    try:
        peak_mm = highest_point(delivered_image(result, ERROR_BOUND_ROLE))
    except InputError:  # the maps were not asked for
        return []
    return [] if peak_mm is None else [peak_mm.tolist()]
