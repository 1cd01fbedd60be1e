"""Markups and segmentations, as they were when the run began, and their copies on each frame."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg_slicer.conversion.coordinates import FLIP, flip_points
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.masks import BINARY_LABEL_MAP, image_from_segments, segment_names
from neuralreg_slicer.results.series import SeriesResult
from neuralreg_slicer.results.stored import marked
from neuralreg_slicer.scene import Node, add_node

CLOSED_SURFACE = "Closed surface"


class Carried:
    def __init__(self, node: Node) -> None:
        self.node, self.name = node, node.GetName()
        self._original = node.NewInstance()
        self._original.CopyContent(node)

    def add_proxy(self) -> Node:
        """An empty node that looks like the original, and is visible."""
        proxy = add_node(self.node.GetClassName(), "")
        proxy.CreateDefaultDisplayNodes()
        if display := self.node.GetDisplayNode():
            proxy.GetDisplayNode().CopyContent(display)
        proxy.SetDisplayVisibility(True)
        return proxy


class CarriedMarkups(Carried):
    def __init__(self, node: Node, place: vtk.vtkAbstractTransform) -> None:
        super().__init__(node)
        if not node.GetNumberOfDefinedControlPoints():
            raise InputError(_('"{name}" has no points. Place some, or do not carry it.').format(name=self.name))
        self.points_mm = landmarks_from_markups(node, place).points_mm

    def labels(self) -> list[str]:
        return list(map(self._original.GetNthControlPointLabel, range(len(self.points_mm))))

    def on_frame(self, columns: Mapping[str, np.ndarray], verdict: str) -> Node:
        """`columns` are a frame's rows of `Tracks`, for these points."""
        item = self._original.NewInstance()
        with slicer.util.NodeModify(item):
            item.CopyContent(self._original)
            for row, point_ras in enumerate(flip_points(columns["points_mm"])):
                if np.isnan(point_ras).any():
                    item.UnsetNthControlPointPosition(row)
                else:
                    item.SetNthControlPointPosition(row, *point_ras)
                    item.SetNthControlPointDescription(row, _describe(columns, row, verdict))
            item.SetLocked(True)
        return item


class CarriedSegments(Carried):
    """Segments that overlap lie in different layers, and each layer travels as a label map of its own."""

    def __init__(self, node: Node, place: vtk.vtkAbstractTransform) -> None:
        super().__init__(node)
        self._original.SetName(self.name)
        segmentation = self._original.GetSegmentation()
        if not segmentation.GetNumberOfSegments() or not segmentation.CreateRepresentation(BINARY_LABEL_MAP):
            raise InputError(_('"{name}" has no segments. Paint one, or do not carry it.').format(name=self.name))
        segmentation.CollapseBinaryLabelmaps(False)
        self.layers: dict[str, dict[int, str]] = {}
        """For each label map's file, the segment IDs by label."""
        for segment_id in segmentation.GetSegmentIDs():
            file_name = f"{node.GetID()}-{segmentation.GetLayerIndex(segment_id, BINARY_LABEL_MAP)}.nrrd"
            layer = self.layers.setdefault(file_name, {})
            layer[len(layer) + 1] = segment_id
        self._place = place

    def write_layers(self, folder: Path) -> dict[str, list[str]]:
        """Write the label maps, and return the names of labels 1, 2, ... for each file."""
        names = segment_names(self._original)
        for file_name, ids in self.layers.items():
            sitk.WriteImage(image_from_segments(self._original, list(ids.values()), self._place), folder / file_name)
        return {file_name: [names[each] for each in ids.values()] for file_name, ids in self.layers.items()}

    def by_segment(self, figures: Mapping[str, Iterable[tuple[int, list[float]]]]) -> dict[str, list[float]]:
        """Key by segment ID the `figures` that each label map's file lists with their labels."""
        return {ids[label]: each for file_name, ids in self.layers.items() for label, each in figures[file_name]}

    def on_frame(self, folder: Path) -> Node:
        """The segments on one frame, from the files of the same names in that frame's folder."""
        places: dict[str, tuple[vtk.vtkImageData, int]] = {}
        for file_name, ids in self.layers.items():
            voxels = oriented_voxels(sitk.ReadImage(folder / file_name))
            places |= {segment_id: (voxels, label) for label, segment_id in ids.items()}
        item, originals = slicer.vtkMRMLSegmentationNode(), self._original.GetSegmentation()
        for segment_id in originals.GetSegmentIDs():
            segment, (voxels, label) = slicer.vtkSegment(), places[segment_id]
            segment.DeepCopyMetadata(originals.GetSegment(segment_id))
            segment.SetLabelValue(label)
            segment.AddRepresentation(BINARY_LABEL_MAP, voxels)
            item.GetSegmentation().AddSegment(segment, segment_id)
        if originals.ContainsRepresentation(CLOSED_SURFACE):
            item.CreateClosedSurfaceRepresentation()
        return item


def add_selection_nodes(result: SeriesResult) -> None:
    """A markup asks its scene's selection node for the unit when it is saved, and warns if there is none."""
    for sequence in filter(None, result.carriedSequences):
        scene = sequence.GetSequenceScene()
        if scene.GetFirstNodeByClass("vtkMRMLMarkupsNode") and not scene.GetFirstNodeByClass("vtkMRMLSelectionNode"):
            scene.AddNode(slicer.vtkMRMLSelectionNode())


def _describe(columns: Mapping[str, np.ndarray], row: int, verdict: str) -> str:
    uncertainty_mm, bound_mm = columns["uncertainty_mm"][row], columns["error_bound_mm"][row]
    text = _("Uncertainty {uncertainty:.2f} mm, 95% error bound {bound:.1f} mm")
    if np.isnan(uncertainty_mm):
        text = _("Outside the registered region: this position is a guess")
    return marked(text.format(uncertainty=uncertainty_mm, bound=bound_mm), verdict)


def oriented_voxels(image: sitk.Image) -> vtk.vtkImageData:
    voxels = slicer.vtkOrientedImageData()
    voxels.SetDimensions(image.GetSize())
    voxels.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(FLIP @ Grid.of(image).index_to_world))
    voxels.GetPointData().SetScalars(numpy_support.numpy_to_vtk(sitk.GetArrayViewFromImage(image).ravel(), deep=True))
    return voxels
