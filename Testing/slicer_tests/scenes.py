"""Small scenes with known answers. Nothing here uses the product's conversions to say what is right."""

import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from scipy.spatial.transform import Rotation

from neuralreg import Result
from neuralreg.geometry.content_hash import describe_image
from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.quality.record import summarise_errors
from neuralreg_slicer.engines import INR
from neuralreg_slicer.running.inputs import PairInputs
from neuralreg_slicer.running.pair import PairRun
from standins import widgets
from standins.pythonqt import unwrap

FLIP = np.array([-1.0, -1.0, 1.0])
POINTS_RAS = np.random.default_rng(0).uniform(-12, 12, (8, 3))


def wait_until(condition, limit_s=120):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        slicer.app.processEvents()
        time.sleep(0.005)


def node_ids():
    slicer.mrmlScene.GetSubjectHierarchyNode()  # the application always has one
    return {node.GetID() for node in slicer.mrmlScene.GetNodes()}


def placed(array, spacing, degrees):
    """An image on an oblique grid around the world's origin."""
    image = sitk.GetImageFromArray(array, isVector=array.ndim == 4)
    direction = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    image.SetSpacing(spacing)
    image.SetDirection(direction.ravel().tolist())
    image.SetOrigin((-direction @ (np.array(spacing) * (np.array(image.GetSize()) - 1) / 2)).tolist())
    return image


def voxel_centres_lps(image):
    source = sitk.PhysicalPointSource(
        sitk.sitkVectorFloat64, image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    )
    return sitk.GetArrayFromImage(source)


def ramp(points_lps):
    """Linear, so that interpolation is exact, and different along every axis."""
    return points_lps @ [1.0, 2.0, -3.0] + 500


def ramp_image(degrees=(10, -20, 30)):
    image = placed(np.zeros((24, 28, 32), np.float32), (2.0, 2.5, 3.0), degrees)
    return placed(ramp(voxel_centres_lps(image)).astype(np.float32), (2.0, 2.5, 3.0), degrees)


def bump_field():
    """A smooth displacement of up to 5 mm, on an oblique grid."""
    geometry = (4.0, 3.0, 5.0), (-15, 5, 20)
    points = voxel_centres_lps(placed(np.zeros((32, 48, 40)), *geometry))
    bump = np.exp(-(points**2).sum(-1, keepdims=True) / (2 * 20**2))
    return sitk.DisplacementFieldTransform(placed(bump * [4.0, -3.0, 2.0], *geometry))


def known_transform(shift=(3.0, -2.0, 4.0)):
    """Shaped like a result: an affine after a field."""
    affine = sitk.AffineTransform([1.03, 0.05, 0, -0.04, 0.98, 0.02, 0.01, 0, 1.02], shift, (5, 0, -5))
    return sitk.CompositeTransform([affine, bump_field()])


def map_ras(transform, points_ras):
    return np.array([transform.TransformPoint(point) for point in (points_ras * FLIP).tolist()]) * FLIP


def load_volume(image, name, label_map=False):
    """Through a file and Slicer's own reader."""
    with tempfile.TemporaryDirectory() as folder:
        sitk.WriteImage(image, f"{folder}/image.nrrd")
        volume = slicer.util.loadVolume(f"{folder}/image.nrrd", {"name": name, "labelmap": label_map})
    slicer.mrmlScene.RemoveNode(volume.GetStorageNode())
    return volume


def load_transform(transform, name="parent"):
    with tempfile.TemporaryDirectory() as folder:
        sitk.WriteTransform(transform, f"{folder}/{name}.h5")
        node = slicer.util.loadTransform(f"{folder}/{name}.h5")
    slicer.mrmlScene.RemoveNode(node.GetStorageNode())
    return node


def rigid(degrees=(5, -10, 15), shift=(4.0, -3.0, 2.0)):
    return sitk.Euler3DTransform((0, 0, 0), *np.radians(degrees), shift)


def parent_of_kind(kind):
    """A transform node, and the ITK transform from the world to its children's space."""
    if kind == "none":
        return None, sitk.Transform(3, sitk.sitkIdentity)
    inner = known_transform() if "non-linear" in kind else rigid()
    if kind == "composite linear":
        inner = sitk.CompositeTransform([inner, rigid((3, 0, -6), (-2.0, 1.0, 1.0))])
    node = load_transform(inner)
    if "chained" not in kind:
        return node, inner
    outer = rigid((-8, 4, 0), (0.0, 5.0, -3.0))
    put_under(load_transform(outer, "grandparent"), node)
    return node, sitk.CompositeTransform([inner, outer])


PARENT_KINDS = ["none", "linear", "chained", "composite linear", "non-linear", "chained non-linear"]


def put_under(parent, *nodes):
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)


def add_points(points_ras=POINTS_RAS, name="points"):
    markups = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    slicer.util.updateMarkupsControlPointsFromArray(markups, np.asarray(points_ras))
    return markups


def world_points(markups):
    return slicer.util.arrayFromMarkupsControlPoints(markups, world=True)


def add_balls(reference, **centres_ras):
    """A segmentation with one ball of 8 mm radius for each name, painted on the reference volume's voxels."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "contours")
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(reference)
    points = voxel_centres_ras(reference)
    for number, (name, centre) in enumerate(centres_ras.items()):
        segment_id = node.GetSegmentation().AddEmptySegment(f"id{number}", name, (0.2 + 0.3 * number, 0.5, 0.1))
        inside = np.linalg.norm(points - centre, axis=-1) < 8
        slicer.util.updateSegmentBinaryLabelmapFromArray(inside.astype(np.uint8), node, segment_id, reference)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)  # as in a loaded file: segments share a layer if they can
    return node


def voxel_centres_ras(volume):
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    ijk_to_ras = slicer.util.arrayFromVTKMatrix(matrix)
    indices = np.moveaxis(np.indices(slicer.util.arrayFromVolume(volume).shape)[::-1], 0, -1)
    return indices @ ijk_to_ras[:3, :3].T + ijk_to_ras[:3, 3]


def add_pair():
    return load_volume(ramp_image((0, 0, 0)), "fixed"), load_volume(ramp_image(), "moving")


def banded_uncertainty(image):
    """From the patient's left to right: not estimated, then 0.1 mm, then 3 mm."""
    left = voxel_centres_lps(image)[..., 0]
    bands = sitk.GetImageFromArray(np.select([left > 10, left > -10], [np.nan, 0.1], 3.0).astype(np.float32))
    bands.CopyInformation(image)
    return bands


def add_result(fixed, moving, transform=None, verdict="ok", reasons=(), outputs=None, **inputs):
    """A result with a known transform, brought into the scene as a worker's would be."""
    transform, inputs = (
        transform or known_transform(),
        PairInputs({"fixed": fixed, "moving": moving, **inputs}, inputs.get("engine", INR)),
    )
    run = PairRun(inputs, outputs=outputs, module_name="INRRegistration" if inputs.engine is INR else "MRUSBrainShift")
    with tempfile.TemporaryDirectory() as name:
        request = run.prepare(Path(name))
        images = {role: sitk.ReadImage(f"{name}/{role}.nrrd") for role in ("fixed", "moving")}
    errors = None
    if lists := [value for role, value in request["inputs"].items() if role.endswith("landmarks")]:
        fixed_mm, moving_mm = (np.array(each["points_mm"]) for each in lists)
        errors = LandmarkErrors(lists[0]["labels"], fixed_mm, moving_mm, map_ras(transform, fixed_mm * FLIP) * FLIP)
    regions = [{"position_mm": [-15.0, 6.0, 9.0], "error_bound_mm": 6.0, "volume_ml": 2.0}]
    qc = {"verdict": verdict, "reasons": list(reasons), "uncertain_regions": regions, "error_bound_note": "A note."}
    record = {
        "format_version": 1,
        "engine": inputs.engine.name,
        "similarity": "ncc",
        "settings": {},
        "qc": qc,
        "landmarks": errors
        and {"count": len(errors.labels), "paired_by": "order", "notes": [], **summarise_errors(errors)},
        "inputs": {role: describe_image(image) for role, image in images.items()},
    }
    warped, uncertainty = (
        sitk.Resample(images["moving"], images["fixed"], transform),
        banded_uncertainty(images["fixed"]),
    )
    return run.add(
        Result(
            record,
            fixed_to_moving=transform,
            warped=warped,
            uncertainty=uncertainty,
            error_bound=2 * uncertainty,
            landmark_errors=errors,
        )
    )


def add_landmark_pair(transform=None, errors_ras=0.0):
    """Lists that the transform takes onto each other, but for the given errors."""
    moving_ras = map_ras(transform or known_transform(), POINTS_RAS) + errors_ras
    return {"fixed_landmarks": add_points(name="F"), "moving_landmarks": add_points(moving_ras, "M")}


def resampled_by_slicer(volume, reference):
    """The volume, with its parent transforms, on the reference's voxels."""
    node = slicer.modules.volumes.logic().ResampleVolumeToReferenceVolume(volume, reference)
    return slicer.util.arrayFromVolume(node)


def save_and_reload(folder):
    path = str(folder / "scene.mrb")
    assert slicer.util.saveScene(path)
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(path)


def press_apply(panel):
    panel.job_box.apply_button.click()
    wait_until(lambda: panel.job_box.job is None)


def pick(selector, node):
    unwrap(selector).pick(node)


def click_row(table, row):
    assert not table.isHidden() and row < table.rowCount
    unwrap(table).cellClicked.emit(row, 0)


def decision_box(panel):
    return (
        panel.series_box if hasattr(panel, "mode") and panel.mode.currentData == "series" else panel.result_box
    ).decision_box


def decide(panel, button="accept_button", reviewer="A. Reviewer", comment=""):
    box = decision_box(panel)
    box.reviewer_edit.text, box.comment_edit.text = reviewer, comment
    getattr(box, button).click()


def export(panel, path):
    """The text of the report that the Export button writes."""
    widgets.QFileDialog.answers.append(path)
    decision_box(panel).export_button.click()
    assert path.exists(), decision_box(panel).export_label.text
    return path.read_text(encoding="utf-8")
