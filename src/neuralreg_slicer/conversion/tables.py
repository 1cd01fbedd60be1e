"""The table of landmark errors."""

import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg_slicer.scene import Node, add_node


def landmark_titles() -> dict[str, str]:
    """The columns are named as in `landmarks.csv`, and titled in the user's language."""
    return {"label": _("Landmark"), "before_mm": _("Before (mm)"), "after_mm": _("After (mm)")}


def add_landmark_table(name: str) -> Node:
    table = add_node("vtkMRMLTableNode", name)
    for column_name, title in landmark_titles().items():
        column = vtk.vtkStringArray() if column_name == "label" else vtk.vtkDoubleArray()
        column.SetName(column_name)
        table.AddColumn(column)
        table.SetColumnTitle(column_name, title)
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    return table


def fill_landmark_table(table: Node, errors: LandmarkErrors | None) -> None:
    columns: list[list] = [[], [], []]
    if errors:
        columns = [list(errors.labels), errors.before_mm.round(2).tolist(), errors.after_mm.round(2).tolist()]
    with slicer.util.NodeModify(table):
        for column_name, values in zip(landmark_titles(), columns, strict=True):
            column = table.GetTable().GetColumnByName(column_name)
            column.SetNumberOfValues(len(values))
            for row, value in enumerate(values):
                column.SetValue(row, value)
            column.Modified()
        table.GetTable().Modified()
