"""Building, combining and evaluating SimpleITK transforms, which map points in LPS mm."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid


def map_points(transform: sitk.Transform, points_mm: np.ndarray) -> np.ndarray:
    """Send points (n, 3) through an ITK transform."""
    return np.array([transform.TransformPoint(point) for point in points_mm.tolist()]).reshape(-1, 3)


def fit_affine(transform: sitk.Transform, grid: Grid) -> np.ndarray:
    """The 4 × 4 matrix closest to a transform over a grid."""
    lattice = np.stack(np.meshgrid(*[np.linspace(0, n - 1, 9) for n in grid.size]), -1).reshape(-1, 3)
    points = grid.to_world(lattice)
    mapped, centre = map_points(transform, points), points.mean(0)
    linear = np.linalg.lstsq(points - centre, mapped - mapped.mean(0), rcond=None)[0].T
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, mapped.mean(0) - linear @ centre
    return matrix


def far_field_matrix(transform: sitk.Transform) -> np.ndarray:
    """The 4 × 4 matrix that a transform becomes far beyond its displacement fields."""
    return fit_affine(transform, Grid((2, 2, 2), np.full(3, 1e4), np.full(3, 1e4), np.eye(3)))


def affine_transform(matrix: np.ndarray) -> sitk.Transform:
    return sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())


def field_transform(displacement_mm: np.ndarray, grid: Grid) -> sitk.Transform:
    """Make the transform x + u(x) from displacements u, given as a [k, j, i, 3] array."""
    return sitk.DisplacementFieldTransform(grid.image(np.ascontiguousarray(displacement_mm, np.float64)))


def chain(*transforms: sitk.Transform) -> sitk.Transform:
    """One transform that applies the given ones from first to last."""
    composite = sitk.CompositeTransform(transforms[::-1])
    composite.FlattenTransform()
    return composite


def displacement_image(transform: sitk.Transform, grid: Grid) -> sitk.Image:
    """T(x) − x at a grid's points, as an image of vectors."""
    geometry = grid.origin_mm.tolist(), grid.spacing_mm.tolist(), grid.direction.ravel().tolist()
    return sitk.TransformToDisplacementField(transform, sitk.sitkVectorFloat32, grid.size, *geometry)


def displacement_on(transform: sitk.Transform, grid: Grid) -> np.ndarray:
    """T(x) − x at a grid's points, as a [k, j, i, 3] array."""
    return sitk.GetArrayFromImage(displacement_image(transform, grid))


def parts_of(transform: sitk.Transform) -> Iterator[sitk.Transform]:
    """The single transforms that make up `transform`, in ITK's order: the last is applied first."""
    composite = sitk.CompositeTransform(transform)
    composite.FlattenTransform()
    return (composite.GetNthTransform(number) for number in range(composite.GetNumberOfTransforms()))


def rigid_part(matrix: np.ndarray, centre_mm: np.ndarray) -> np.ndarray:
    """A 4 × 4 `matrix` without its stretch and shear, which still takes `centre_mm` to the same place."""
    left, _, right = np.linalg.svd(matrix[:3, :3])
    rigid = matrix.copy()
    rigid[:3, :3] = left @ right
    rigid[:3, 3] += (matrix - rigid)[:3, :3] @ centre_mm
    return rigid


def is_rigid(matrix: np.ndarray) -> bool:
    """Whether a 4 × 4 `matrix` only turns and shifts."""
    turn = matrix[:3, :3]
    return bool(np.allclose(turn.T @ turn, np.eye(3), 0, 1e-5) and np.linalg.det(turn) > 0)
