import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg_slicer.conversion.markups import landmarks_from_markups
from neuralreg_slicer.conversion.masks import image_from_mask
from neuralreg_slicer.conversion.transforms import add_transform, transform_from_node
from neuralreg_slicer.conversion.volumes import add_volume, image_from_volume
from neuralreg_slicer.running.inputs import PairInputs
from slicer_tests import scenes
from slicer_tests.scenes import FLIP, PARENT_KINDS, POINTS_RAS, map_ras

# Slicer shows a composite of linear parts correctly, but its hardening takes one for the identity.
HARDENABLE_KINDS = [kind for kind in PARENT_KINDS if kind not in ("none", "composite linear")]


def centre_ras(mask):
    return scenes.voxel_centres_lps(mask)[sitk.GetArrayFromImage(mask) != 0].mean(0) * FLIP


@pytest.mark.parametrize("kind", PARENT_KINDS)
def test_a_volume_is_read_where_its_parents_put_it(kind):
    volume = scenes.load_volume(scenes.ramp_image(), "ramp")
    parent, world_to_local = scenes.parent_of_kind(kind)
    scenes.put_under(parent, volume)
    voxels, modified, nodes = slicer.util.arrayFromVolume(volume).copy(), volume.GetMTime(), scenes.node_ids()

    image = image_from_volume(volume)

    values = [image.EvaluateAtPhysicalPoint(point) for point in (POINTS_RAS * FLIP).tolist()]
    assert values == pytest.approx(scenes.ramp(map_ras(world_to_local, POINTS_RAS) * FLIP), abs=0.2)
    assert (volume.GetMTime(), scenes.node_ids()) == (modified, nodes)
    assert np.array_equal(slicer.util.arrayFromVolume(volume), voxels)


@pytest.mark.parametrize("kind", ["none", "linear", "chained"])
def test_a_volume_is_not_resampled_without_need(kind):
    volume = scenes.load_volume(scenes.ramp_image(), "ramp")
    scenes.put_under(scenes.parent_of_kind(kind)[0], volume)
    assert np.array_equal(sitk.GetArrayFromImage(image_from_volume(volume)), slicer.util.arrayFromVolume(volume))


@pytest.mark.parametrize("kind", HARDENABLE_KINDS)
@pytest.mark.parametrize("label_map", [False, True])
def test_a_volume_reads_the_same_after_hardening(kind, label_map):
    volume = scenes.load_volume(sitk.Cast(scenes.ramp_image(), sitk.sitkInt16), "ramp", label_map)
    scenes.put_under(scenes.parent_of_kind(kind)[0], volume)
    under_parent = image_from_volume(volume)
    volume.HardenTransform()
    hardened = image_from_volume(volume)
    assert Grid.of(hardened).matches(Grid.of(under_parent))
    assert np.array_equal(sitk.GetArrayFromImage(hardened), sitk.GetArrayFromImage(under_parent))


def test_a_label_map_under_a_non_linear_parent_does_not_grow():
    mask = sitk.Cast(scenes.ramp_image() > 500, sitk.sitkInt16) * 100
    volume = scenes.load_volume(mask, "mask", label_map=True)
    scenes.put_under(scenes.parent_of_kind("non-linear")[0], volume)
    assert np.unique(sitk.GetArrayFromImage(image_from_mask(volume))).tolist() == [0, 100]


def test_a_new_volume_lies_where_slicers_reader_puts_the_file():
    image = sitk.Flip(scenes.ramp_image(), [True, False, False])
    ours, theirs = add_volume(image, "ours"), scenes.load_volume(image, "theirs")
    del image
    assert scenes.ramp(scenes.voxel_centres_ras(ours) * FLIP) == pytest.approx(slicer.util.arrayFromVolume(ours))
    assert scenes.resampled_by_slicer(ours, theirs) == pytest.approx(slicer.util.arrayFromVolume(theirs), abs=0.01)


def test_an_empty_volume_is_refused():
    with pytest.raises(InputError, match="nothing yet"):
        image_from_volume(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "nothing yet"))


@pytest.mark.parametrize("kind", PARENT_KINDS)
def test_one_segment_is_read_where_its_parents_put_it(kind):
    contours = scenes.add_balls(scenes.load_volume(scenes.ramp_image(), "ramp"), left=(-10, 0, 3), right=(10, 5, 0))
    parent, world_to_local = scenes.parent_of_kind(kind)
    scenes.put_under(parent, contours)
    for segment in ("right", "id1"):
        centre = centre_ras(image_from_mask((contours, segment)))
        assert map_ras(world_to_local, centre[None])[0] == pytest.approx((10, 5, 0), abs=1.5)  # half a voxel


@pytest.mark.parametrize("kind", HARDENABLE_KINDS)
def test_a_segment_reads_the_same_after_hardening(kind):
    contours = scenes.add_balls(scenes.load_volume(scenes.ramp_image(), "ramp"), ball=(10, 5, 0))
    scenes.put_under(scenes.parent_of_kind(kind)[0], contours)
    under_parent = centre_ras(image_from_mask(contours))
    contours.HardenTransform()
    assert centre_ras(image_from_mask(contours)) == pytest.approx(under_parent, abs=1e-6)


def test_a_whole_segmentation_is_the_union_of_its_segments():
    reference = scenes.load_volume(scenes.ramp_image(), "ramp")
    centres = {"first": (0, 0, 0), "overlapping": (5, 0, 0), "apart": (-10, 15, 0)}
    mask = image_from_mask(scenes.add_balls(reference, **centres))
    points = scenes.voxel_centres_ras(reference)
    inside = np.any([np.linalg.norm(points - centre, axis=-1) < 8 for centre in centres.values()], axis=0)
    on_reference = sitk.Resample(mask, scenes.ramp_image(), interpolator=sitk.sitkNearestNeighbor)
    assert np.array_equal(sitk.GetArrayFromImage(on_reference) != 0, inside)


def test_a_surface_segment_is_converted_without_changing_the_segmentation():
    sphere = vtk.vtkSphereSource(center=(5, -8, 2), radius=10, theta_resolution=24, phi_resolution=24)
    sphere.Update()
    contours = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    contours.SetSourceRepresentationToClosedSurface()
    contours.SetReferenceImageGeometryParameterFromVolumeNode(scenes.load_volume(scenes.ramp_image(), "ramp"))
    contours.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    assert centre_ras(image_from_mask((contours, "ball"))) == pytest.approx((5, -8, 2), abs=0.5)
    assert not contours.GetSegmentation().ContainsRepresentation("Binary labelmap")


@pytest.mark.parametrize(("segment", "cause"), [("blank", "is empty"), ("liver", "0 segments"), ("twin", "2 segments")])
def test_an_empty_missing_or_ambiguous_segment_is_refused(segment, cause):
    contours = scenes.add_balls(scenes.load_volume(scenes.ramp_image(), "ramp"), twin=(0, 0, 0))
    contours.GetSegmentation().AddEmptySegment("other", "twin")
    contours.GetSegmentation().AddEmptySegment("blank", "blank")
    with pytest.raises(InputError, match=cause):
        image_from_mask((contours, segment))


@pytest.mark.parametrize("kind", PARENT_KINDS)
def test_landmarks_are_read_where_their_parents_put_them(kind):
    markups = scenes.add_points()
    parent, world_to_local = scenes.parent_of_kind(kind)
    scenes.put_under(parent, markups)
    points_ras = landmarks_from_markups(markups).points_mm * FLIP
    assert map_ras(world_to_local, points_ras) == pytest.approx(POINTS_RAS, abs=0.1)


def test_an_unplaced_landmark_keeps_its_row():
    markups = scenes.add_points()
    markups.UnsetNthControlPointPosition(2)
    assert landmarks_from_markups(markups).placed.tolist() == [row != 2 for row in range(len(POINTS_RAS))]


@pytest.mark.parametrize("kind", PARENT_KINDS[1:])
def test_an_initial_transform_maps_fixed_points_to_moving_points(kind):
    node, expected = scenes.parent_of_kind(kind)
    transform = transform_from_node(node, Grid.of(scenes.ramp_image()))
    points = np.vstack([POINTS_RAS, 2 * POINTS_RAS])
    assert map_ras(transform, points) == pytest.approx(map_ras(expected, points), abs=0.1)
    far_away = np.array([[0.0, 0.0, 200.0]])
    assert map_ras(transform, far_away) == pytest.approx(map_ras(expected, far_away), abs=1)


def test_an_initial_transform_that_already_acts_is_not_applied_again(tmp_path):
    fixed, moving = scenes.add_pair()
    initial = scenes.load_transform(scenes.rigid())
    assert "initial" in PairInputs({"fixed": fixed, "moving": moving, "initial": initial}).write(tmp_path)
    scenes.put_under(initial, moving)
    assert "initial" not in PairInputs({"fixed": fixed, "moving": moving, "initial": initial}).write(tmp_path)


@pytest.mark.parametrize("inner", [scenes.known_transform(), scenes.rigid((0, 20, 0))], ids=["field", "linear"])
def test_a_transform_node_agrees_with_itk_in_both_directions(inner):
    transform = sitk.CompositeTransform([scenes.rigid(), inner])
    markups = scenes.add_points(map_ras(transform, POINTS_RAS))
    node = add_transform(transform, "result")
    scenes.put_under(node, markups)
    from_parent = [node.GetTransformFromParent().TransformPoint(point) for point in POINTS_RAS]
    assert np.array(from_parent) == pytest.approx(map_ras(transform, POINTS_RAS), abs=1e-4)
    assert scenes.world_points(markups) == pytest.approx(POINTS_RAS, abs=0.02)
