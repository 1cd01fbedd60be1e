"""The planes that the report shows. Only these are resampled, so that a huge image costs little."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.resampling import resample

PIXELS = 320
_MARGIN = 1.15
_SAMPLES_AN_AXIS = 48

# As radiologists and Slicer show them: the LPS directions that run to the right and down, and the letters at the
# left, right, top and bottom edge.
_VIEWS = {
    "Axial": ((1, 0, 0), (0, 1, 0), "RLAP"),
    "Coronal": ((1, 0, 0), (0, 0, -1), "RLSI"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), "APSI"),
}


@dataclass(frozen=True)
class Plane:
    """A square of square pixels, along the patient's axes whatever those of the images are."""

    name: str
    letters: str
    width_mm: float
    grid: Grid

    def cut(
        self, image: sitk.Image, plane_to_image: sitk.Transform | None = None, *, fill: float, nearest: bool = False
    ) -> np.ndarray:
        """Resample an image onto this plane, as floats [row, column]."""
        cut = resample(image, self.grid, plane_to_image, fill=fill, nearest=nearest)
        return sitk.GetArrayFromImage(cut)[0].astype(np.float32)


def planes_through(point_mm: np.ndarray, width_mm: float, middle_mm: np.ndarray | None = None) -> list[Plane]:
    """The three planes that meet at a point. Each is centred on that point, or as near to `middle_mm` as it can be."""
    middle_mm = point_mm if middle_mm is None else middle_mm
    pixel_mm, planes = width_mm / PIXELS, []
    for name, (right, down, letters) in _VIEWS.items():
        normal = np.cross(right, down)
        corner_mm = np.where(normal, point_mm, middle_mm) - np.add(right, down) * (width_mm - pixel_mm) / 2
        direction = np.column_stack([right, down, normal]).astype(float)
        planes.append(
            Plane(name, letters, width_mm, Grid((PIXELS, PIXELS, 1), np.full(3, pixel_mm), corner_mm, direction))
        )
    return planes


def overview_planes(estimate_mm: sitk.Image) -> list[Plane]:
    """Planes that frame the region where a map is not NaN. Each lies where it cuts much of that region."""
    points = estimated_points(estimate_mm)
    low, high = points.min(0), points.max(0)
    width_mm = _MARGIN * float((high - low).max()) + float(_thinned(estimate_mm)[0].spacing_mm.max())
    return planes_through(densest_point(points), width_mm, (low + high) / 2)


def estimated_points(estimate_mm: sitk.Image) -> np.ndarray:
    """A sample (n, 3) of the region where a map is not NaN, in LPS mm. If there is none, the map's corners."""
    grid, values = _thinned(estimate_mm)
    points = grid.points_mm(~np.isnan(values))
    return points if len(points) else grid.corners_mm()


def densest_point(points_mm: np.ndarray) -> np.ndarray:
    """Where the three planes meet that each cut many of the points."""
    return np.array([_densest(along) for along in points_mm.T])


def highest_point(estimate_mm: sitk.Image) -> np.ndarray | None:
    """Find roughly where a map peaks, in LPS mm. None if it is NaN throughout."""
    grid, values = _thinned(estimate_mm)
    return None if np.isnan(values).all() else grid.points_mm(values == np.nanmax(values))[0]


def _thinned(image: sitk.Image) -> tuple[Grid, np.ndarray]:
    grid = Grid.of(image)
    strides = np.array(grid.size) // _SAMPLES_AN_AXIS + 1
    values = sitk.GetArrayViewFromImage(image)[:: strides[2], :: strides[1], :: strides[0]]
    return Grid(values.shape[::-1], grid.spacing_mm * strides, grid.origin_mm, grid.direction), values


def _densest(coordinates_mm: np.ndarray) -> float:
    """Find the middle of the narrowest span that holds a third of the values. The mean would fall between two lungs."""
    ordered, count = np.sort(coordinates_mm), len(coordinates_mm) // 3
    spans = ordered[count:] - ordered[: len(ordered) - count]
    narrowest = np.flatnonzero(spans <= spans.min() + 1e-6)
    return float(ordered[narrowest[len(narrowest) // 2] + count // 2])
