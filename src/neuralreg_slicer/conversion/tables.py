"""The table of landmark errors."""

import numpy as np
import vtk
from slicer.i18n import tr as _

from neuralreg_slicer.scene import Node, add_node


def add_landmark_table(name: str, labels: list[str], before_mm: list[float], after_mm: list[float]) -> Node:
    """The columns are named as in `landmarks.csv`, and titled in the user's language."""
    table = add_node("vtkMRMLTableNode", name)
    for column_name, title, column, values in (
        ("label", _("Landmark"), vtk.vtkStringArray(), labels),
        ("before_mm", _("Before (mm)"), vtk.vtkDoubleArray(), np.round(before_mm, 2).tolist()),
        ("after_mm", _("After (mm)"), vtk.vtkDoubleArray(), np.round(after_mm, 2).tolist()),
    ):
        column.SetName(column_name)
        for value in values:
            column.InsertNextValue(value)
        table.AddColumn(column)
        table.SetColumnTitle(column_name, title)
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    return table
