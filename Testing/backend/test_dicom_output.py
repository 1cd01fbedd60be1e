"""Doses, structures and images arrive in the other scan's study, and other programs read them as we mean them."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from backend import clinic as known
from backend.clinic import FIXED, LINEAR, Clinic, centres, circle, plastimatch, true_map, validated
from backend.helpers import run_command
from neuralreg import DicomIdentity, InputError, apply_to_file
from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom.structures import read_structures
from neuralreg.io.images import load_image

X, Y, _ = MIDDLE = LINEAR[:3, 3]
DOSE_GRID = Grid((41, 37, 33), np.array([2.0, 2.25, 2.5]), MIDDLE - 40, np.eye(3))
TUBE = [circle(X, Y, z, radius) for z in np.arange(5, 30, 2.5) for radius in (25, 12)]
STRUCTURES = {
    "Œsophage": ((10, 200, 30), TUBE),
    "Isocentre": ((255, 0, 0), [true_map(np.array([[1.0, 2, 3]]))]),
    "Wire": ((0, 0, 255), [true_map(np.array([[0.0, 0, 0], [9, 9, 9]]))]),
    "Unused": ((1, 2, 3), []),
}


def gray(points):
    return 60 * np.exp(-(((points - MIDDLE - (3, -2, 1)) / 15) ** 2).sum(-1))


@pytest.fixture(scope="module")
def dose(clinic):
    return known.store_dose(clinic.folder / "RD.dcm", DOSE_GRID, gray(centres(DOSE_GRID)), clinic.moving_tags)


@pytest.fixture(scope="module")
def structures(clinic):
    tags = clinic.moving_tags | {"SpecificCharacterSet": "ISO_IR 192"}
    return known.store_structures(clinic.folder / "RS.dcm", STRUCTURES, tags)


def apply(clinic, source, output, *options):
    return run_command(
        "apply", clinic.folder / "result", source, "-o", output, "--fixed-dicom", clinic.folder / "fixed", *options
    )


def assert_joins_the_fixed_scan(path, clinic):
    found = validated(path)
    assert all(found.get(key) == value for key, value in clinic.fixed_tags.items() if key != "SpecificCharacterSet")
    assert b"Elsewhere" not in path.read_bytes() and b"20190505" not in path.read_bytes()
    assert found.SOPInstanceUID.startswith("2.25.") and found.SeriesInstanceUID.startswith("2.25.")
    return found


def test_a_dose(clinic, dose, tmp_path):
    assert apply(clinic, dose, tmp_path / "out" / "RD.dcm") == 0
    found = assert_joins_the_fixed_scan(tmp_path / "out" / "RD.dcm", clinic)
    assert (found.DoseUnits, found.ImageType[0], found.SpatialTransformOfDose) == ("GY", "DERIVED", "NON_RIGID")
    assert found.ReferencedRTPlanSequence[0].ReferencedSOPInstanceUID == "1.2.3"
    plastimatch("convert", "--input", tmp_path / "out", "--output-dose-img", tmp_path / "dose.mha")
    read = sitk.ReadImage(tmp_path / "dose.mha")
    assert Grid.of(read).matches(FIXED)
    np.testing.assert_allclose(sitk.GetArrayFromImage(read), gray(true_map(centres(FIXED))), atol=1.1)


def test_a_dose_from_a_plain_image_goes_back_onto_a_flipped_grid(clinic, tmp_path):
    sitk.WriteImage(FIXED.image(gray(true_map(centres(FIXED)))), tmp_path / "dose.nii")
    flipped = sitk.PermuteAxes(DOSE_GRID.image(np.zeros(DOSE_GRID.shape))[:, ::-1, :], (2, 0, 1))
    options = {"to": "moving", "grid": flipped, "identity": clinic.identity}
    with pytest.raises(InputError, match="or dose if in Gy"):
        apply_to_file(clinic.result, tmp_path / "dose.nii", tmp_path / "RD.dcm", **options)
    apply_to_file(clinic.result, tmp_path / "dose.nii", tmp_path / "RD.dcm", content="dose", **options)
    found = validated(tmp_path / "RD.dcm")
    assert found.FrameOfReferenceUID == clinic.moving_tags["FrameOfReferenceUID"]
    assert [*found.ImagePositionPatient, *found.ImageOrientationPatient] == pytest.approx(
        [*MIDDLE - 40, 1, 0, 0, 0, 1, 0]
    )
    np.testing.assert_allclose(found.pixel_array * float(found.DoseGridScaling), gray(centres(DOSE_GRID)), atol=1.5)


def tube_depth_mm(points):
    radius = np.hypot(points[..., 0] - X, points[..., 1] - Y)
    return np.minimum(6.5 - np.abs(radius - 18.5), 12.5 - np.abs(points[..., 2] - 16.25))


def test_structures(clinic, structures, tmp_path, capsys):
    assert apply(clinic, structures, tmp_path / "out" / "RS.dcm") == 0
    assert "'Œsophage': 37.72 mL before" in capsys.readouterr().out
    found = assert_joins_the_fixed_scan(tmp_path / "out" / "RS.dcm", clinic)
    assert [(each.ROINumber, each.ROIName) for each in found.StructureSetROISequence] == list(enumerate(STRUCTURES, 5))
    assert [tuple(each.ROIDisplayColor) for each in found.ROIContourSequence] == [
        each[0] for each in STRUCTURES.values()
    ]
    assert (found.ApprovalStatus, found.RTROIObservationsSequence[0].RTROIInterpretedType) == ("UNAPPROVED", "ORGAN")
    tube, point, wire, _ = (each.get("ContourSequence") for each in found.ROIContourSequence)
    assert [*point[0].ContourData, *wire[0].ContourData] == pytest.approx([1, 2, 3, 0, 0, 0, 9, 9, 9], abs=0.05)
    slices = {each.SOPInstanceUID: each for each in map(pydicom.dcmread, (clinic.folder / "fixed").iterdir())}
    for contour in tube:
        on = slices[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
        assert set(contour.ContourData[2::3]) == {on.ImagePositionPatient[2]}

    fine = FIXED.with_size(np.array([4, 4, 1]) * FIXED.size)
    sitk.WriteImage(fine.image(np.zeros(fine.shape, np.uint8)), tmp_path / "fine.mha")
    plastimatch(
        "convert", "--input", tmp_path / "out", "--fixed", tmp_path / "fine.mha", "--output-prefix", tmp_path / "masks"
    )
    (mask,) = (sitk.GetArrayFromImage(sitk.ReadImage(each)) > 0 for each in (tmp_path / "masks").glob("*sophage*"))
    depth_mm = tube_depth_mm(true_map(centres(fine)))
    assert mask[depth_mm > 1.5].all() and not mask[depth_mm < -1.5].any(), "the hole too, without any option"
    assert mask.sum() == pytest.approx(np.sum(depth_mm > 0), rel=0.02)


@pytest.mark.parametrize("lean", [0, 0.3], ids=["uneven slices", "a tilted gantry"])
def test_unusual_scans(structures, dose, tmp_path, lean):
    direction = np.array([[1, 0, 0], [0, np.cos(lean), 0], [0, np.sin(lean), 1]])
    places = None if lean else np.r_[0:12, 12:16:0.5, 16:26]
    odd = Clinic.make(
        tmp_path, replace(FIXED, direction=direction, origin_mm=FIXED.origin_mm - (0, 0, 50 * lean)), places
    )
    for source in structures, dose:
        assert apply(odd, source, tmp_path / source.name) == 0
    positions = np.array([pydicom.dcmread(each).ImagePositionPatient for each in (tmp_path / "fixed").iterdir()], float)
    normal, region = np.cross(*direction.T[:2]), read_structures(tmp_path / "RS.dcm").structures[0].region
    assert np.abs(region.depths_mm[:, None] - positions @ normal).min(1).max() < 0.001
    depths = np.sort(positions @ normal)
    thicknesses = np.interp(region.depths_mm, depths, np.gradient(depths))
    areas = [sum(known.area_mm2(polygon) for polygon in plane) for plane in region.planes]
    assert thicknesses @ areas == pytest.approx(37720 / (1.04 * 0.97 * 1.06), rel=0.01)
    read = load_image(tmp_path / "RD.dcm", "dose")
    np.testing.assert_allclose(sitk.GetArrayFromImage(read), gray(true_map(centres(Grid.of(read)))), atol=1.1)


def test_structures_become_a_segmentation_and_that_structures_again(clinic, structures, tmp_path):
    carried = apply_to_file(clinic.result, f"{structures}#Œsophage#Wire", tmp_path / "all.seg.nrrd")
    assert carried.taken_for == "a segmentation" and "'Wire'" in carried.notes[-1]
    apply_to_file(clinic.result, tmp_path / "all.seg.nrrd", tmp_path / "RS.dcm", to="moving", identity=clinic.identity)
    tube, _ = read_structures(tmp_path / "RS.dcm").structures
    number = 5 + list(STRUCTURES).index("Œsophage")
    assert (tube.name, tube.colour, tube.number) == ("Œsophage", (10, 200, 30), number)
    assert tube.region.volume_mm3 == pytest.approx(37720, rel=0.03)


def test_what_leaves_the_scan_is_told_or_refused(clinic, tmp_path):
    def carry(**contours):
        source = known.store_structures(
            tmp_path / "RS.dcm", {name: ((1, 1, 1), each) for name, each in contours.items()}, clinic.moving_tags
        )
        return apply_to_file(
            clinic.result, source, tmp_path / "out.dcm", identity=clinic.identity, overwrite=True
        ).notes

    rod, far = ([circle(X, Y, z, 6) for z in np.arange(low, low + 30, 2.5)] for low in (55, 300))
    notes = " ".join(carry(rod=rod, far=far))
    assert "of 'rod' lands beyond the ends of the scan" in notes and "'far' lands on no slice" in notes
    with pytest.raises(InputError, match="all of it lands outside the fixed image"):
        carry(far=far)


def test_a_ct_series(clinic, tmp_path):
    assert apply(clinic, clinic.folder / "moving", tmp_path / "out") == 0
    files = sorted((tmp_path / "out").iterdir())
    found = assert_joins_the_fixed_scan(files[3], clinic)
    assert (found.SOPClassUID, found.ImageType[0]) == (uid.CTImageStorage, "DERIVED")
    assert len({pydicom.dcmread(each).SOPInstanceUID for each in files}) == len(files) == 30
    plastimatch("convert", "--input", tmp_path / "out", "--output-img", tmp_path / "ct.mha")
    read = sitk.ReadImage(tmp_path / "ct.mha")
    assert Grid.of(read).matches(FIXED)
    errors = sitk.GetArrayFromImage(read) - known.anatomy(true_map(centres(FIXED)))
    assert np.abs(errors[3:-3, 3:-3, 3:-3]).max() < 12


PET = {"Modality": "PT", "Units": "BQML", "DecayCorrection": "START", "DecayFactor": "1.02", "PatientWeight": "71"}
PET |= {"SeriesDate": "20190506", "SeriesTime": "090000", "RescaleSlope": "812.5", "RescaleIntercept": "0"}
MR = {"Modality": "MR", "ScanningSequence": "SE", "EchoTime": "12", "RepetitionTime": "500"}


@pytest.mark.parametrize("tags", [PET, MR, "mr", None], ids=["PET", "MR", "a file as MR", "any file"])
def test_other_series_keep_their_values(clinic, tmp_path, tags):
    small = Grid((12, 10, 8), np.full(3, 9.0), MIDDLE - 40, np.eye(3))
    voxels = np.rint(900 + centres(small) @ [3, -4, 5])
    if is_dicom := isinstance(tags, dict):
        sop_class = uid.MRImageStorage if tags is MR else uid.PositronEmissionTomographyImageStorage
        source = known.store_scan(tmp_path / "in", small, voxels, clinic.moving_tags | tags, sop_class=sop_class)
    else:
        sitk.WriteImage(small.image(voxels / 7001), source := tmp_path / "in.nrrd")
    like = FIXED.image(np.zeros(FIXED.shape))[14:34, 12:28, 12:16]
    options = {"grid": like, "identity": DicomIdentity(clinic.folder / "fixed"), "modality": None if is_dicom else tags}
    apply_to_file(clinic.result, source, tmp_path / "out", **options)
    found = assert_joins_the_fixed_scan(tmp_path / "out" / "slice-0002.dcm", clinic)
    if is_dicom:
        assert all(str(found.get(key)) == value for key, value in tags.items() if key != "RescaleSlope")
    else:
        assert found.Modality == (tags or "ot").upper()
    unit = float(tags.get("RescaleSlope", 1)) if is_dicom else 1 / 7001
    wanted = 900 + true_map(centres(Grid.of(like))[1]) @ [3, -4, 5]
    np.testing.assert_allclose(found.pixel_array * float(found.get("RescaleSlope", 1)) / unit, wanted, atol=1)


def test_a_series_replaces_only_its_own_files(clinic, tmp_path, capsys):
    out, thin = tmp_path / "out", tmp_path / "thin.nrrd"
    sitk.WriteImage(FIXED.image(np.zeros(FIXED.shape))[:, :, 10:13], thin)
    assert apply(clinic, clinic.folder / "moving", out) == 0
    (out / ".hidden").write_text("mine")
    for source, target, options, message in [
        (clinic.folder / "moving", out, (), "--overwrite"),
        (out, out, ("--overwrite",), "would replace the input"),
        (clinic.folder / "moving", clinic.folder / "fixed", ("--overwrite",), "holds other files"),
    ]:
        assert apply(clinic, source, target, *options) == 2
        assert message in capsys.readouterr().err
    assert apply(clinic, clinic.folder / "moving", out, "--overwrite", "--grid", thin) == 0
    assert sorted(each.name for each in out.iterdir()) == [".hidden", *(f"slice-000{n}.dcm" for n in (1, 2, 3))]


def test_identity_comes_from_the_named_scan_and_from_nothing_else(clinic, dose, tmp_path, capsys):
    out = tmp_path / "out.dcm"
    assert run_command("apply", clinic.folder / "result", dose, "-o", out) == 2
    assert "--fixed-dicom" in capsys.readouterr().err
    tags = clinic.moving_tags | {"PatientID": "STRANGER", "PatientName": "Stranger"}
    other = known.store_dose(tmp_path / "other.dcm", DOSE_GRID, gray(centres(DOSE_GRID)), tags)
    assert apply(clinic, other, out) == 2
    assert "'STRANGER', and the output's would be 'A1'" in capsys.readouterr().err and not out.exists()
    assert apply(clinic, other, out, "--different-patients") == 0
    assert pydicom.dcmread(out).PatientID == "A1" and b"stranger" not in out.read_bytes().lower()


def test_a_dose_from_the_wrong_side_is_noticed(clinic, tmp_path, capsys):
    wrong = known.store_dose(tmp_path / "RD.dcm", DOSE_GRID, gray(centres(DOSE_GRID)), clinic.fixed_tags)
    assert apply(clinic, wrong, tmp_path / "out.dcm", "--moving-dicom", clinic.folder / "moving") == 2
    assert "not in the moving scan's frame of reference" in capsys.readouterr().err
    assert apply(clinic, wrong, tmp_path / "out.dcm") == 0
    assert "has the fixed scan's frame of reference" in capsys.readouterr().err


def test_a_failed_result_is_written_only_when_asked(clinic, dose, structures, tmp_path, capsys):
    failed = clinic.result.with_parts(record=clinic.result.record | {"qc": {"verdict": "failed", "reasons": []}})
    failed.save(result := tmp_path / "result", compress=False, report=False)
    out, fixed = tmp_path / "out.dcm", ("--fixed-dicom", clinic.folder / "fixed")
    for command in [
        ("apply", result, dose, "-o", out),
        ("apply", result, structures, "-o", out),
        ("apply", result, clinic.folder / "moving", "-o", tmp_path / "series"),
        ("export", result, "--dicom-registration", out, "--moving-dicom", clinic.folder / "moving"),
        ("accumulate", result, dose, "-o", out),
    ]:
        assert run_command(*command, *fixed) == 2
        assert "--allow-failed" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [result]
    assert run_command("apply", result, dose, "-o", out, *fixed, "--allow-failed") == 3
    assert "FAILED" in pydicom.dcmread(out).SeriesDescription
