"""How much of a follower lies outside the region that was registered, and the error bound of each of its points."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support

from neuralreg.errors import InputError
from neuralreg.preparation.warping import Content
from neuralreg.quality.anatomy import label_samples_mm
from neuralreg.quality.coverage import Coverage, bounds_at, content_samples_mm, point_coverage
from neuralreg_slicer.conversion.coordinates import carry, flip_points, to_world
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.masks import LABEL_MAP_CLASS, segment_names, segments_of
from neuralreg_slicer.conversion.volumes import image_from_segment_voxels, image_from_volume
from neuralreg_slicer.following.follow import follow, followers
from neuralreg_slicer.results.applied import Onto
from neuralreg_slicer.results.delivered import delivered_image
from neuralreg_slicer.results.pair import PairResult
from neuralreg_slicer.results.roles import ERROR_BOUND_ROLE
from neuralreg_slicer.scene import Node

NOTE_ATTRIBUTE = "NeuralRegistration.FollowNote"
"""On a link: what the panel says of its follower."""
MOST_SAMPLES, MOST_LISTED = 2000, 10


@dataclass(frozen=True, eq=False)
class Followed:
    node: Node
    outside_shares: dict[str, float]
    """From 0 to 1, by the name of each segment or label, or else of the node. Empty if it could not be measured."""
    warning: str
    error_bounds_mm: np.ndarray | None = None
    """For markups, at each control point. NaN outside the registered region."""


def follow_and_measure(result: PairResult, nodes: Iterable[Node], onto: str, allow_failed: bool) -> list[Followed]:
    """As `follow`. Warnings go to the console, and are kept for the panel."""
    nodes = list(dict.fromkeys(nodes))
    follow(result, nodes, onto, allow_failed)
    measured = []
    for node in nodes:
        link = followers(result)[node]
        try:
            to_fixed = to_world(node) if onto == Onto.FIXED else link.GetTransformToParent() or vtk.vtkTransform()
            followed = _measure(node, to_fixed, delivered_image(result, ERROR_BOUND_ROLE))
        except InputError as error:
            text = _('It is not known how much of "{node}" lies outside the registered region. {cause}')
            followed = Followed(node, {}, text.format(node=node.GetName(), cause=error))
        if followed.warning:
            logging.warning(followed.warning)
        link.SetAttribute(NOTE_ATTRIBUTE, f"{followed.warning}\n{_describe_bounds(followed)}".strip())
        measured.append(followed)
    return measured


def _measure(node: Node, to_fixed: vtk.vtkAbstractTransform, error_bound: sitk.Image) -> Followed:
    name = node.GetName()
    if node.IsA("vtkMRMLMarkupsNode"):
        points_mm = landmarks_from_markups(node, to_fixed).points_mm
        coverage, bounds_mm = point_coverage(points_mm, error_bound), bounds_at(points_mm, error_bound)
        return Followed(node, {name: coverage.outside_share}, coverage.sentence(f'"{name}"'), bounds_mm)
    shares = {}
    for part, samples_mm in _samples_mm(node).items():
        fixed_ras = carry(to_fixed, flip_points(samples_mm[:: len(samples_mm) // MOST_SAMPLES + 1]))
        shares[part] = point_coverage(flip_points(fixed_ras), error_bound).outside_share
    worst_first = sorted(shares, key=lambda part: -shares[part])
    warnings = list(filter(None, (Coverage(shares[part]).sentence(f'"{part}"') for part in worst_first)))
    if (more := len(warnings) - MOST_LISTED) > 0:
        warnings[MOST_LISTED:] = [_('So do parts of {count} more in "{node}".').format(count=more, node=name)]
    return Followed(node, shares, "\n".join(warnings))


def _samples_mm(node: Node) -> dict[str, np.ndarray]:
    """Points in the node's own LPS, spread over each of its parts."""
    name = node.GetName()
    if node.IsA("vtkMRMLSegmentationNode"):
        names = segment_names(node)
        unique = {key: text if [*names.values()].count(text) == 1 else f"{text} ({key})" for key, text in names.items()}
        return {f"{name}: {unique[key]}": _points_of(*segment) for key, segment in segments_of(node).items()}
    if not node.IsA("vtkMRMLVolumeNode"):
        return {name: _points_of(node.GetMesh() if node.IsA("vtkMRMLModelNode") else None)}
    image = image_from_volume(node, vtk.vtkTransform())
    if node.IsA(LABEL_MAP_CLASS):
        return {f"{name}: {label}": each for label, each in label_samples_mm(image, 20 * MOST_SAMPLES).items()}
    image = sitk.VectorMagnitude(image) if image.GetNumberOfComponentsPerPixel() > 1 else image
    is_dose = node.GetAttribute("DicomRtImport.DoseVolume")  # as SlicerRT marks it
    return {name: content_samples_mm(image, Content.DOSE if is_dose else Content.IMAGE)}


def _points_of(data: vtk.vtkDataSet | None, label: int = 0) -> np.ndarray:
    if not (data and data.GetNumberOfPoints()):
        raise InputError(_("It has no points or voxels."))
    if data.IsA("vtkImageData"):
        return content_samples_mm(image_from_segment_voxels(data) == label, Content.LABELS)
    return flip_points(numpy_support.vtk_to_numpy(data.GetPoints().GetData()))


def _describe_bounds(followed: Followed) -> str:
    if (bounds_mm := followed.error_bounds_mm) is None:
        return ""
    node, listed = followed.node, []
    placed = [n for n in range(len(bounds_mm)) if node.GetNthControlPointPositionStatus(n) == node.PositionDefined]
    for row in sorted(placed, key=lambda row: -np.nan_to_num(bounds_mm[row], nan=np.inf))[:MOST_LISTED]:
        bound = _("outside") if np.isnan(bounds_mm[row]) else f"{bounds_mm[row]:.1f} mm"
        listed.append(f"{node.GetNthControlPointLabel(row)}: {bound}")
    return _('95% error bounds of "{node}", worst first: {list}.').format(node=node.GetName(), list=", ".join(listed))
