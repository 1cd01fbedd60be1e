"""A result's transform in the forms that other programs read. Imports without torch."""

import os
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import displacement_image, displacement_on
from neuralreg.io.atomic import atomic_write
from neuralreg.io.images import ImageSource
from neuralreg.io.volumes.voxel_limits import check_size
from neuralreg.io.volumes.writing import check_image_path, write_image
from neuralreg.results.destination import check_files
from neuralreg.results.identity import DicomIdentity, series_description
from neuralreg.results.result import Result, ResultSource
from neuralreg.results.sides import Side, chosen_grid, transform_from
from neuralreg.settings import parse_choice

_SLAB_VOXELS = 2**22


class Direction(StrEnum):
    FIXED_TO_MOVING = "fixed-to-moving"
    MOVING_TO_FIXED = "moving-to-fixed"

    @property
    def start(self) -> Side:
        return Side.FIXED if self is Direction.FIXED_TO_MOVING else Side.MOVING


def displacement_field(
    result: ResultSource, *, direction: Direction | str = Direction.FIXED_TO_MOVING, grid: ImageSource | None = None
) -> sitk.Image:
    """The whole transform, its linear part included, as a vector T(x) − x in LPS mm at each voxel.

    Args:
        result: A `Result`, or its folder.
        direction: `fixed-to-moving` lies on the fixed side, and resamples the moving image onto it. `moving-to-fixed`
            is its inverse.
        grid: An image on the side where the vectors start, whose grid they take. By default, that side's own.
    """
    transform, target = _transform_and_grid(result, direction, grid)
    check_size(target.size, 3)
    return displacement_image(transform, target)


def jacobian_determinant(
    result: ResultSource, *, direction: Direction | str = Direction.FIXED_TO_MOVING, grid: ImageSource | None = None
) -> sitk.Image:
    """The volume that each voxel's tissue has on the other side, as a multiple of its own. Below 0 is a fold.

    Args:
        result: A `Result`, or its folder.
        direction: As for `displacement_field`.
        grid: As for `displacement_field`. The derivatives are central differences over its voxels.
    """
    transform, target = _transform_and_grid(result, direction, grid)
    determinants, (width, height, depth) = np.empty(target.shape, np.float32), target.size
    steps_mm, thickness = target.index_to_world[:3, :3].T.astype(np.float32), _SLAB_VOXELS // (width * height) + 1
    for first in range(0, depth, thickness):
        size = width, height, min(thickness, depth - first)
        slab = replace(target, size=size, origin_mm=target.to_world(np.array([0, 0, first])))
        u = displacement_on(transform, slab.padded(np.ones(3, int)))
        # Not ITK's filter, which ignores the directions of the axes.
        along_i = (u[1:-1, 1:-1, 2:] - u[1:-1, 1:-1, :-2]) / 2 + steps_mm[0]
        along_j = (u[1:-1, 2:, 1:-1] - u[1:-1, :-2, 1:-1]) / 2 + steps_mm[1]
        along_k = (u[2:, 1:-1, 1:-1] - u[:-2, 1:-1, 1:-1]) / 2 + steps_mm[2]
        volumes = np.einsum("...a,...a", np.cross(along_i, along_j), along_k)
        determinants[first : first + thickness] = volumes / np.linalg.det(steps_mm)
    return target.image(determinants)


def export(
    result: ResultSource,
    *,
    field: str | os.PathLike[str] | None = None,
    jacobian: str | os.PathLike[str] | None = None,
    dicom_registration: str | os.PathLike[str] | None = None,
    direction: Direction | str = Direction.FIXED_TO_MOVING,
    grid: ImageSource | None = None,
    identity: DicomIdentity | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Write a result's transform for other programs, each file whole or not at all. Returns warnings.

    Args:
        result: A `Result`, or its folder.
        field: An image file for `displacement_field`.
        jacobian: An image file for `jacobian_determinant`.
        dicom_registration: A file for a Spatial Registration if the transform is linear, or else a Deformable one.
        direction: As for `displacement_field`. A DICOM object lies in the study of the side that it starts from.
        grid: As for `displacement_field`. A DICOM object has a grid of its own.
        identity: Both scans as DICOM, which `dicom_registration` needs.
        overwrite: Whether to replace files that are there.
    """
    stored, identity = Result.of(result), identity or DicomIdentity()
    start = parse_choice("direction", direction, Direction).start
    images = [
        (Path(path), make) for path, make in ((field, displacement_field), (jacobian, jacobian_determinant)) if path
    ]
    outputs = [path for path, _ in images] + ([Path(dicom_registration)] if dicom_registration else [])
    if not outputs:
        raise InputError("output: none was named; give --field, --jacobian or --dicom-registration")
    for path, _ in images:
        check_image_path(path)
    check_files(outputs, [grid, *stored.files(), *identity.files()], overwrite=overwrite)
    notes = _write_registration(stored, start, Path(dicom_registration), identity) if dicom_registration else []
    for path, make in images:
        write_image(make(stored, direction=direction, grid=grid), path)
    return notes


def _transform_and_grid(
    result: ResultSource, direction: Direction | str, grid: ImageSource | None
) -> tuple[sitk.Transform, Grid]:
    stored, start = Result.of(result), parse_choice("direction", direction, Direction).start
    return transform_from(stored, start), chosen_grid(grid, stored.grid(start))


def _write_registration(result: Result, start: Side, path: Path, identity: DicomIdentity) -> list[str]:
    from neuralreg.io.dicom_export.registration import write_registration

    identity.check_verdicts([result])
    description = series_description("Registration", [result])
    registered, source = identity.scan(result, start), identity.scan(result, start.other)
    identity.check_patient(source.headers[0], registered.headers[0], f"{start.other} DICOM")
    with atomic_write(path) as scratch:
        write_registration(transform_from(result, start), scratch, registered, source, description)
    if registered.frame_of_reference != source.frame_of_reference:
        return []
    return ["Both scans have one frame of reference. A planning system may ignore a registration between such scans."]
