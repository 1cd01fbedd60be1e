"""A hash of what an image shows, however its voxels are stored. Slicer may flip an axis or widen a type on loading."""

import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Required, TypedDict

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.transforms import parts_of

_BLOCK_EDGE = 128
"""Voxels are hashed in cubes of this edge, which are quick to gather in any axis order and small enough to convert."""
_FEW_VOXELS_STRIDE = 1009


@dataclass(frozen=True)
class Reordering:
    """New index axis n is the old axis `axes[n]`, reversed where `signs[n]` is −1."""

    axes: tuple[int, ...]
    signs: tuple[int, ...]

    @classmethod
    def between(cls, direction: np.ndarray, wanted_direction: np.ndarray) -> "Reordering":
        """The reordering that brings one direction matrix closest to another."""
        cosines = np.linalg.solve(wanted_direction, direction)
        axes = max(itertools.permutations(range(3)), key=lambda order: np.abs(cosines[range(3), order]).sum())
        return cls(axes, tuple(-1 if cosine < 0 else 1 for cosine in cosines[range(3), axes]))

    def of_grid(self, grid: Grid) -> Grid:
        axes, first_voxel = list(self.axes), np.zeros(3)
        first_voxel[axes] = [
            grid.size[axis] - 1 if sign < 0 else 0 for axis, sign in zip(axes, self.signs, strict=True)
        ]
        size = tuple(grid.size[axis] for axis in axes)
        return Grid(size, grid.spacing_mm[axes], grid.to_world(first_voxel), grid.direction[:, axes] * self.signs)

    def of_voxels(self, voxels: np.ndarray) -> np.ndarray:
        """Reorder a [k, j, i] array, without copying it."""
        return voxels.T.transpose(self.axes)[tuple(slice(None, None, sign) for sign in self.signs)].T


def content_hash(voxels: np.ndarray, direction: np.ndarray) -> str:
    """SHA-256 of the values of a [k, j, i] array, taken along the axes nearest to L, P and S."""
    upright = Reordering.between(direction, np.eye(3)).of_voxels(voxels)
    digest = hashlib.sha256(repr(upright.shape).encode())
    for corner in itertools.product(*(range(0, length, _BLOCK_EDGE) for length in upright.shape)):
        block = _narrowest(upright[tuple(slice(start, start + _BLOCK_EDGE) for start in corner)])
        digest.update(block.dtype.str.encode())
        digest.update(block.data)
    return digest.hexdigest()


def _narrowest(block: np.ndarray) -> np.ndarray:
    """The block, contiguous and in the first type that holds it exactly."""
    if block.dtype.kind == "f":
        # ITK's NIfTI reader, and so Slicer, loads NaN and infinity as 0. And adding 0 turns −0 into 0.
        block = np.add(block, 0, order="C")
        block[~np.isfinite(block)] = 0
    block = np.ascontiguousarray(block)
    with np.errstate(invalid="ignore", over="ignore"):
        for narrow in ("u1", "<i2", "<f4"):
            if block.dtype == narrow:
                return block
            # A few voxels usually rule a type out.
            few = block.ravel()[::_FEW_VOXELS_STRIDE]
            if np.array_equal(few.astype(narrow), few) and np.array_equal(converted := block.astype(narrow), block):
                return converted
    return block.astype("<f8", copy=False)


class InputDescription(TypedDict, total=False):
    """An input without its content. A transform has only the last two keys, and an image all but `linear`."""

    size: list[int]
    spacing_mm: list[float]
    origin_mm: list[float]
    direction: list[float]
    type: str
    linear: bool
    sha256: Required[str]


def describe_image(image: sitk.Image) -> InputDescription:
    voxels = sitk.GetArrayViewFromImage(image)
    return {
        "size": list(image.GetSize()),
        "spacing_mm": list(image.GetSpacing()),
        "origin_mm": list(image.GetOrigin()),
        "direction": list(image.GetDirection()),
        "type": voxels.dtype.name,
        "sha256": content_hash(voxels, Grid.of(image).direction),
    }


def described_grid(description: InputDescription) -> Grid:
    geometry = description["spacing_mm"], description["origin_mm"], np.reshape(description["direction"], (3, 3))
    return Grid(tuple(description["size"]), *map(np.array, geometry))


def is_same_image(description: InputDescription, image: sitk.Image) -> bool:
    """Tell whether `image` has the voxels and the position in `description`, whatever its axis order and type."""
    described, grid = described_grid(description), Grid.of(image)
    # By way of the described axes, because rounding could tip an axis at 45° towards another of L, P and S.
    reordering = Reordering.between(grid.direction, described.direction)
    if not described.matches(reordering.of_grid(grid)):
        return False
    voxels = reordering.of_voxels(sitk.GetArrayViewFromImage(image))
    return content_hash(voxels, described.direction) == description["sha256"]


def is_same_description(one: InputDescription, other: InputDescription) -> bool:
    """Tell whether two descriptions are of one image, whatever its axis order and type."""
    grid, other_grid = described_grid(one), described_grid(other)
    reordered = Reordering.between(other_grid.direction, grid.direction).of_grid(other_grid)
    return one["sha256"] == other["sha256"] and grid.matches(reordered)


def describe_transform(transform: sitk.Transform) -> InputDescription:
    digest = hashlib.sha256()
    for part in parts_of(transform):
        digest.update(np.array(part.GetFixedParameters() + part.GetParameters()).data)
    return {"linear": transform.IsLinear(), "sha256": digest.hexdigest()}


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
