"""The files that the manual's examples name, made from the generated phantoms."""

import numpy as np
import SimpleITK as sitk
from pydicom import uid

from backend import clinic
from neuralreg import Landmarks
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import affine_transform, field_transform
from neuralreg.io.landmarks import write_landmarks
from neuralreg.phantoms.brain import brain_shift_phantom
from neuralreg.phantoms.breathing import breathing_phantom
from neuralreg.preparation.warping import Content, warp_image

SPACING_MM = 3.0
PHASES = 6
TUMOUR_MM, TUMOUR_RADIUS_MM = np.array([-75.0, 15.0, 0.0]), 14.0
"""In the right lung, at exhalation."""


def write_example_data(folder):
    chest = breathing_phantom(SPACING_MM)
    grid = Grid.of(chest.fixed)
    points_mm = clinic.centres(grid)
    exhaled_mm = chest.fixed_to_moving(points_mm.reshape(-1, 3)).reshape(points_mm.shape)
    inhaled_tumour_mm = points_mm.reshape(-1, 3)[np.linalg.norm(exhaled_mm - TUMOUR_MM, axis=-1).argmin()]
    inhale, exhale = _with_tumour(chest.fixed, exhaled_mm), _with_tumour(chest.moving, points_mm)
    tumour = np.linalg.norm(points_mm - TUMOUR_MM, axis=-1) < TUMOUR_RADIUS_MM
    images = {
        "inhale.nii.gz": inhale,
        "exhale.nii.gz": exhale,
        "inhale-lungs.nii.gz": chest.fixed_mask,
        "exhale-lungs.nii.gz": chest.moving_mask,
        "tumour.nrrd": grid.image(tumour.astype(np.uint8)),
    }
    lists = {
        "inhale.csv": chest.fixed_landmarks,
        "exhale.csv": chest.moving_landmarks,
        "inhale-guides.csv": Landmarks(chest.fixed_landmarks.points_mm[:3]),
        "exhale-guides.csv": Landmarks(chest.moving_landmarks.points_mm[:3]),
        "marker.mrk.json": Landmarks(TUMOUR_MM[None], ["marker"]),
    }
    _write_export(folder / "current", inhale, inhaled_tumour_mm)
    _write_export(folder / "earlier", exhale, TUMOUR_MM)

    tags = clinic.study()
    for number, phase in enumerate(np.arange(PHASES) / PHASES):
        motion = field_transform(np.sin(np.pi * phase) ** 2 * (exhaled_mm - points_mm), grid)
        images[f"phase{number}.nii.gz"] = frame = warp_image(exhale, grid, motion, Content.IMAGE)
        described = tags | {"SeriesNumber": number + 1, "SeriesDescription": f"Gated, {100 * phase:.0f}%"}
        clinic.store_scan(folder / f"4dct/{number}", grid, sitk.GetArrayFromImage(frame), described)
    _write_plan(folder / "plan", grid, TUMOUR_MM, tags)

    images |= _atlas(chest) | _head(folder)
    for name, image in images.items():
        sitk.WriteImage(image, folder / name)
    for name, points in lists.items():
        write_landmarks(points, folder / name)


def _with_tumour(scan, exhaled_mm):
    share = np.clip((TUMOUR_RADIUS_MM - np.linalg.norm(exhaled_mm - TUMOUR_MM, axis=-1)) / SPACING_MM + 0.5, 0, 1)
    hu = sitk.GetArrayFromImage(scan)
    return Grid.of(scan).image((hu + share * (30 - hu)).astype(np.int16))


def _write_export(folder, scan, tumour_mm):
    tags = clinic.study()
    clinic.store_scan(folder, Grid.of(scan), sitk.GetArrayFromImage(scan), tags)
    _write_plan(folder, Grid.of(scan), tumour_mm, tags)


def _write_plan(folder, grid, tumour_mm, tags):
    """A GTV around the tumour, and a dose of 60 Gy on it."""
    x, y, z = tumour_mm
    depths = clinic.centres(grid)[:, 0, 0, 2]
    near = depths[np.abs(depths - z) < TUMOUR_RADIUS_MM]
    outline = [clinic.circle(x, y, each, np.sqrt(TUMOUR_RADIUS_MM**2 - (each - z) ** 2)) for each in near]
    clinic.store_structures(folder / "RS.dcm", {"GTV": ((255, 0, 0), outline)}, tags)
    gray = 60 * np.exp(-((np.linalg.norm(clinic.centres(grid) - tumour_mm, axis=-1) / 35) ** 4))
    clinic.store_dose(folder / "RD.dcm", grid, gray, tags, uid.generate_uid())


def _atlas(chest):
    """Another chest: with vessels of its own, and broader and shorter."""
    other, grid = breathing_phantom(SPACING_MM, seed=1), Grid.of(chest.fixed)
    left = clinic.centres(grid)[..., 0] > 0

    def labels(mask):
        return grid.image((sitk.GetArrayFromImage(mask) * (1 + left)).astype(np.uint8))

    build = affine_transform(np.diag([1.12, 0.95, 1.08, 1]))
    return {
        "patient.nii.gz": chest.fixed,
        "patient-labels.nrrd": labels(chest.fixed_mask),
        "atlas.nii.gz": warp_image(other.moving, grid, build, Content.IMAGE),
        "atlas-labels.nrrd": warp_image(labels(other.moving_mask), grid, build, Content.LABELS),
    }


def _head(folder):
    head = brain_shift_phantom()
    pairs_ras = np.hstack([head.mr_landmarks.points_mm, head.us_landmarks.points_mm]) * np.tile([-1, -1, 1], 2)
    rows = "\n".join(" ".join(f"{each:.3f}" for each in row) + ' ""' for row in pairs_ras)
    (folder / "points.tag").write_text(f"MNI Tag Point File\nVolumes = 2;\n\nPoints =\n{rows};\n")
    t1 = sitk.Cast(head.mr, sitk.sitkFloat32)
    turned = sitk.Resample(sitk.Sqrt(sitk.Abs(t1)), sitk.Euler3DTransform((0, 0, 0), 0.1, 0, 0.15, (4, -3, 2)))
    return {
        "t1.nii.gz": t1,
        "flair.nii.gz": turned,
        "t1-tumour.nrrd": head.tumour_mask,
        "sweep.nii.gz": head.us,
        "after.nii.gz": sitk.Resample(head.us, sitk.TranslationTransform(3, (1.5, 0, 1))),
    }
