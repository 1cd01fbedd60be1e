"""Masks, from label maps and segmentations."""

from collections.abc import Iterator

import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _

from neuralreg.errors import InputError
from neuralreg_slicer.conversion.coordinates import to_world
from neuralreg_slicer.conversion.volumes import add_volume, image_from_segment_voxels, image_from_volume
from neuralreg_slicer.scene import Node, add_node

type Mask = Node | tuple[Node, str]
"""A label map, a segmentation (all its segments), or a segmentation with one segment's ID or name."""

BINARY_LABEL_MAP = "Binary labelmap"
LABEL_MAP_CLASS = "vtkMRMLLabelMapVolumeNode"


def split_mask(mask: Mask) -> tuple[Node, str]:
    """The node, and the segment's ID or name, which is empty for the whole node."""
    return mask if isinstance(mask, tuple) else (mask, "")


def segment_names(segmentation_node: Node) -> dict[str, str]:
    """Each segment's name, by its ID."""
    segmentation = segmentation_node.GetSegmentation()
    return {segment_id: segmentation.GetSegment(segment_id).GetName() for segment_id in segmentation.GetSegmentIDs()}


def segments_of(node: Node) -> dict[str, tuple[vtk.vtkDataSet, int]]:
    """By ID, the voxels or the surface of each segment that has any, and its label among those voxels."""
    segmentation = node.GetSegmentation()
    segments = {key: segmentation.GetSegment(key) for key in segmentation.GetSegmentIDs()}
    data = {key: each.GetRepresentation(segmentation.GetSourceRepresentationName()) for key, each in segments.items()}
    return {
        key: (each, segments[key].GetLabelValue()) for key, each in data.items() if each and each.GetNumberOfPoints()
    }


def chosen_segments(mask: Mask) -> dict[str, str]:
    """The names of the mask's segments, by ID. A label map has none."""
    node, segment = split_mask(mask)
    if node.IsA("vtkMRMLSegmentationNode"):
        names = segment_names(node)
        return {key: names[key] for key in ([_segment_id(node, segment)] if segment else names)}
    if segment:
        raise InputError(_('"{name}" is no segmentation, so it has no segments.').format(name=node.GetName()))
    return {}


def named_structures(structures: Mask) -> Iterator[tuple[str, Mask]]:
    """Each of the chosen `structures` by itself, under the name that a result gives it."""
    segments = chosen_segments(structures)
    if not segments:
        yield _("the structure"), structures  # a node's name may name the patient
    names = list(segments.values())
    for number, (segment_id, name) in enumerate(segments.items(), 1):
        yield name if names.count(name) == 1 else f"{name} ({number})", (split_mask(structures)[0], segment_id)


def image_from_mask(mask: Mask, place: vtk.vtkAbstractTransform | None = None) -> sitk.Image:
    """An image in world space that is non-zero inside the mask. The node is not changed."""
    node, segment_ids = split_mask(mask)[0], list(chosen_segments(mask))
    if node.IsA("vtkMRMLSegmentationNode"):
        return image_from_segments(node, segment_ids, place)
    return image_from_volume(node, place)


def _segment_id(node: Node, id_or_name: str) -> str:
    names = segment_names(node)
    matches = [id_or_name] if id_or_name in names else [key for key, name in names.items() if name == id_or_name]
    if len(matches) != 1:
        text = _('"{name}" has {count} segments called "{segment}". Choose one that exists, or give its ID.')
        raise InputError(text.format(name=node.GetName(), count=len(matches), segment=id_or_name))
    return matches[0]


def image_from_segments(node: Node, segment_ids: list[str], place: vtk.vtkAbstractTransform | None) -> sitk.Image:
    """The segments as labels 1, 2, ... in the given order. Where they overlap, the later one wins."""
    # A copy, because contours and surfaces have to be converted to a label map first.
    copy = slicer.vtkMRMLSegmentationNode()
    copy.GetSegmentation().DeepCopy(node.GetSegmentation())
    for unwanted in set(segment_names(node)) - set(segment_ids):
        copy.GetSegmentation().RemoveSegment(unwanted)
    merged = slicer.vtkOrientedImageData()
    if segment_ids and copy.GetSegmentation().CreateRepresentation(BINARY_LABEL_MAP):
        order = vtk.vtkStringArray()
        for segment_id in segment_ids:
            order.InsertNextValue(segment_id)
        extent = slicer.vtkSegmentation.EXTENT_UNION_OF_SEGMENTS_PADDED
        copy.GenerateMergedLabelmapForAllSegments(merged, extent, None, order)
    if merged.IsEmpty() or merged.GetScalarRange()[1] == 0:
        text = _('The mask chosen from "{name}" is empty. Paint it, or choose another.')
        raise InputError(text.format(name=node.GetName()))
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(merged, place or to_world(node))  # as hardening does
    return image_from_segment_voxels(merged)


def add_segmentation(labels: sitk.Image, name: str, segment_name: str = "", rgb: tuple[float, ...] = ()) -> Node:
    """A new node with a segment for each label. Give a mask's one segment a name and a colour."""
    node, label_map = add_node("vtkMRMLSegmentationNode", name), add_volume(labels, name, LABEL_MAP_CLASS)
    for each in (node, label_map):
        each.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(label_map)
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(label_map, node)
    slicer.mrmlScene.RemoveNode(label_map)
    for segment in map(node.GetSegmentation().GetSegment, segment_names(node)):
        segment.SetName(segment_name or _("Label {value}").format(value=segment.GetLabelValue()))
        segment.SetColor(rgb or segment.GetColor())
    return node
