"""A series' figures: a table of the frames with its chart, and a table of the carried points."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from slicer.i18n import tr as _

from neuralreg_slicer.conversion.coordinates import flip_points
from neuralreg_slicer.conversion.tables import fill_table
from neuralreg_slicer.results.series import CHART_ROLE, FRAME_TABLE_ROLE, SeriesResult
from neuralreg_slicer.scene import add_node

CURVE_RGB = {
    "motion_mm": (86, 180, 233),
    "error_bound_mm": (230, 159, 0),
    "uncertainty_mm": (0, 190, 140),
    "discrepancy_mm": (204, 121, 167),
}


def curve_titles() -> dict[str, str]:
    titles = _("Motion"), _("95% error bound"), _("Uncertainty"), _("Discrepancy")
    return dict(zip(CURVE_RGB, titles, strict=True))


def curves(result: SeriesResult) -> dict[str, np.ndarray]:
    """Each figure over the frames, with NaN where there is none."""
    frames = result.frames
    values = {name: np.array([getattr(frame, name) for frame in frames], float) for name in CURVE_RGB}
    return {name: each for name, each in values.items() if name != "discrepancy_mm" or np.isfinite(each).any()}


def fill_frame_table(result: SeriesResult) -> None:
    frames = result.frames
    columns: dict[str, Iterable] = {
        "frame": np.arange(len(frames)),
        "index_value": [frame.index_value for frame in frames],
        "verdict": [frame.verdict for frame in frames],
        **curves(result),
        "reasons": [" ".join(frame.reasons) for frame in frames],
    }
    fill_table(result.frameTable, columns)


def fill_point_table(
    result: SeriesResult, names: Sequence[tuple[str, str]], by_frame: Mapping[int, Mapping[str, np.ndarray]]
) -> None:
    """`names` has each point's list and label. Positions are in RAS, as Slicer shows them."""
    numbers, frames = sorted(by_frame), result.frames
    columns: dict[str, Iterable] = {
        "frame": np.repeat(numbers, len(names)),
        "verdict": [frames[number].verdict for number in numbers for _name in names],
        "list": [name for name, _label in names] * len(numbers),
        "label": [label for _name, label in names] * len(numbers),
    }
    for key in by_frame[numbers[0]]:
        values = np.concatenate([by_frame[number][key] for number in numbers])
        if values.ndim == 1:
            columns[key] = values
        else:
            prefix = "consensus_" if key == "consensus_mm" else ""
            columns |= {prefix + axis: each for axis, each in zip("ras", flip_points(values).T, strict=True)}
    fill_table(result.pointTable, columns)


def add_chart(result: SeriesResult, with_discrepancy: bool) -> None:
    """Add a chart of the table of frames, for Slicer's plot view."""
    chart = result.own(add_node("vtkMRMLPlotChartNode", ""), _("motion and uncertainty"))
    chart.SetXAxisTitle(_("Frame"))
    chart.SetYAxisTitle(_("mm"))
    for name, title in curve_titles().items():
        if with_discrepancy or name != "discrepancy_mm":
            curve = add_node("vtkMRMLPlotSeriesNode", title)
            curve.SetPlotType(curve.PlotTypeScatter)
            curve.SetAndObserveTableNodeID(result.get(FRAME_TABLE_ROLE).GetID())
            curve.SetXColumnName("frame")
            curve.SetYColumnName(name)
            curve.SetColor(*(channel / 255 for channel in CURVE_RGB[name]))
            chart.AddAndObservePlotSeriesNodeID(curve.GetID())
    result.set(CHART_ROLE, chart)
