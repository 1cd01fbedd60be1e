"""Table nodes."""

from collections.abc import Iterable, Mapping

import numpy as np
import vtk

from neuralreg_slicer.scene import Node, add_node


def add_table(name: str) -> Node:
    table = add_node("vtkMRMLTableNode", name)
    table.SetUseColumnTitleAsColumnHeader(True)
    table.SetLocked(True)
    return table


def fill_table(table: Node | None, columns: Mapping[str, Iterable]) -> None:
    """Replace what the table holds, unless it has been deleted. Arrays are columns of numbers, and the rest of text."""
    filled = vtk.vtkTable()
    for name, values in columns.items():
        column = vtk.vtkDoubleArray() if isinstance(values, np.ndarray) else vtk.vtkStringArray()
        column.SetName(name)
        for value in values.round(3).tolist() if isinstance(values, np.ndarray) else values:
            column.InsertNextValue(value)
        filled.AddColumn(column)
    if table:
        table.SetAndObserveTable(filled)
