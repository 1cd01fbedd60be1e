"""A voxel lattice placed in physical space."""

import itertools
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike


def apply_affine(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Send points (..., 3) through a 4 × 4 matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


@dataclass(frozen=True, eq=False)
class Grid:
    """The size of an image and its place in LPS mm.

    Indices are (i, j, k), count from 0 and name voxel centres. Arrays are indexed [k, j, i].

    Args:
        size: The number of voxels along i, j and k.
        spacing_mm: The distance between voxel centres along each of them.
        origin_mm: The centre of the first voxel.
        direction: 3 × 3. Column n is the world direction of index axis n.
    """

    size: tuple[int, ...]
    spacing_mm: np.ndarray
    origin_mm: np.ndarray
    direction: np.ndarray

    @classmethod
    def of(cls, image: sitk.Image | sitk.ImageFileReader) -> "Grid":
        """Give the grid of a 3D `image`."""
        direction = np.reshape(image.GetDirection(), (3, 3))
        return cls(image.GetSize(), np.array(image.GetSpacing()), np.array(image.GetOrigin()), direction)

    @classmethod
    def around(cls, points_mm: np.ndarray, spacing_mm: ArrayLike, direction: np.ndarray, margin_mm: float) -> "Grid":
        """Make the smallest grid of this `spacing_mm` and `direction` that holds `points_mm` (n, 3) and `margin_mm`."""
        spacing = np.ones(3) * np.asarray(spacing_mm)
        along_axes = points_mm @ np.linalg.inv(direction).T
        low, high = along_axes.min(0) - margin_mm, along_axes.max(0) + margin_mm
        size = np.ceil((high - low) / spacing - 1e-6).astype(int) + 1
        return cls(tuple(size.tolist()), spacing, direction @ low, direction)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def perpendicular_axes(self) -> np.ndarray:
        """The direction matrix, with any shear taken out."""
        left, _, right = np.linalg.svd(self.direction)
        return left @ right

    @property
    def index_to_world(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3] = self.direction * self.spacing_mm
        matrix[:3, 3] = self.origin_mm
        return matrix

    @property
    def world_to_index(self) -> np.ndarray:
        return np.linalg.inv(self.index_to_world)

    def to_world(self, indices: np.ndarray) -> np.ndarray:
        return apply_affine(self.index_to_world, indices)

    def to_index(self, points_mm: np.ndarray) -> np.ndarray:
        return apply_affine(self.world_to_index, points_mm)

    def corners_mm(self) -> np.ndarray:
        """The centres of the eight corner voxels, (8, 3)."""
        return self.to_world(np.array(list(itertools.product(*[(0, n - 1) for n in self.size]))))

    def points_mm(self, where: np.ndarray, stride: int = 1) -> np.ndarray:
        """Give the centres (n, 3) of the voxels at which `where` [k, j, i] is true, looking at every `stride`-th."""
        return self.to_world(stride * np.argwhere(where[::stride, ::stride, ::stride])[:, ::-1])

    def contains(self, points_mm: np.ndarray) -> np.ndarray:
        indices = self.to_index(points_mm)
        return np.all((indices >= -0.5) & (indices <= np.array(self.size) - 0.5), axis=-1)

    def matches(self, other: "Grid") -> bool:
        """Whether `other` puts the same voxels in the same places, to a hundredth of a voxel."""
        tolerance_mm = 0.01 * self.spacing_mm.min()
        return self.size == other.size and np.allclose(self.corners_mm(), other.corners_mm(), 0, tolerance_mm)

    def moved(self, world_to_world: np.ndarray) -> "Grid":
        """Move the voxels by the 4 × 4 matrix `world_to_world`. Shear stays in the direction matrix."""
        matrix = world_to_world @ self.index_to_world
        spacing = np.linalg.norm(matrix[:3, :3], axis=0)
        return Grid(self.size, spacing, matrix[:3, 3], matrix[:3, :3] / spacing)

    def padded(self, voxels: np.ndarray) -> "Grid":
        """Add this many `voxels` (i, j, k) on both sides."""
        size = tuple((self.size + 2 * voxels).tolist())
        return Grid(size, self.spacing_mm, self.to_world(-voxels), self.direction)

    def part(self, box: tuple[slice, ...]) -> "Grid":
        """Keep the voxels that `box` slices from a [k, j, i] array. Each slice has a start and a stop."""
        first = np.array([each.start for each in box[::-1]])
        size = tuple(each.stop - each.start for each in box[::-1])
        return Grid(size, self.spacing_mm, self.to_world(first), self.direction)

    def with_size(self, size: np.ndarray) -> "Grid":
        """Divide the same box into `size` voxels (i, j, k)."""
        factors = self.size / size
        return Grid(tuple(size.tolist()), self.spacing_mm * factors, self.to_world((factors - 1) / 2), self.direction)

    def image(self, array: np.ndarray) -> sitk.Image:
        """Copy a [k, j, i] or [k, j, i, component] `array` into an image on this grid."""
        return self.place(sitk.GetImageFromArray(array, isVector=array.ndim == 4))

    def place(self, image: sitk.Image) -> sitk.Image:
        """Give `image` this grid's spacing, origin and direction, in place, and return it."""
        image.SetSpacing(self.spacing_mm.tolist())
        image.SetOrigin(self.origin_mm.tolist())
        image.SetDirection(self.direction.ravel().tolist())
        return image
