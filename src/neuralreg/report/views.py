"""The pictures of a result. Each plane is a set of layers, which the browser lays over each other.

Finished pictures for every button would be several times as large, and slower to write.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import SimpleITK as sitk

from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import LandmarkErrors
from neuralreg.quality.record import Record, Structure, UncertainRegion
from neuralreg.quality.wording import shows_one_modality
from neuralreg.report import pictures, scales
from neuralreg.report.outlines import Shape
from neuralreg.report.planes import Box, Stack, densest_point, estimated_points, stacks_through
from neuralreg.report.windows import windows_of

MOST_OUTLINED = 6
_OVERVIEW_PIXELS, _OVERVIEW_ASPECT = 512, 1.25
_OVERVIEW_STEPS, _STEPS_IF_COSTLY = 9, 5
_COSTLY_VOXELS, _COSTLY_OUTLINES = 30_000_000, 3
"""The report is part of each command's time, so from either of these on it has fewer planes."""
_CLOSE_UP_PIXELS = 256
_STEPS_THROUGH_ONLY_STRUCTURE = 3
_MAP_PIXELS = 96
_PLACE_WIDTHS = 2.5
_CLOSE_UP_SHARE = 0.4
_NARROWEST_CLOSE_UP_VOXELS = 40


class Reportable(Protocol):
    """The parts of a result that its report shows."""

    record: Record
    fixed: sitk.Image
    moving: sitk.Image
    structures: Mapping[str, sitk.Image]

    @property
    def fixed_to_moving(self) -> sitk.Transform: ...
    @property
    def warped(self) -> sitk.Image: ...
    @property
    def uncertainty(self) -> sitk.Image: ...
    @property
    def error_bound(self) -> sitk.Image: ...
    @property
    def left_out(self) -> sitk.Image | None: ...
    @property
    def landmark_errors(self) -> LandmarkErrors | None: ...


@dataclass(frozen=True)
class Outlined:
    name: str
    number: int
    """Which of the outlines' colours it has."""
    before: Shape
    after: Shape


@dataclass(frozen=True)
class Pictures:
    """A stack's layers. Each list has an entry for each plane."""

    stack: Stack
    images: dict[str, list[str]]
    """Data URIs, for `fixed`, `before`, `after` and `bound`."""
    outlines: dict[int, dict[str, list[str]]]
    """SVG paths for `before` and `after`, by the structure's number."""
    left_out: list[str]
    """SVG paths around what the engine left out."""
    ring: list[float] | None = None


class Views:
    """`sites` has the whole region and a close-up of each structure and place, as axial, coronal and sagittal stacks.

    Args:
        result: What to show.
        places: The record's doubtful places.
        structures: The record's entries, in the order in which they deserve a picture.
        voxel_mm: The size of the fit's voxels.
    """

    def __init__(
        self, result: Reportable, places: Sequence[UncertainRegion], structures: Sequence[Structure], voxel_mm: float
    ) -> None:
        self._result, self._grid = result, Grid.of(result.warped)
        self.one_modality = shows_one_modality(result.record)
        self.uncertainty_scale, self.bound_scale = scales.scales_for(voxel_mm, result.record["qc"].get("tolerance_mm"))
        points_mm = estimated_points(result.error_bound)
        images = [result.fixed, result.warped]
        groups = [images] if self.one_modality else [images[:1], images[1:]]
        self._fixed_window, self._moving_window = (each for group in groups for each in windows_of(group, points_mm))
        self.outlined = self._find_shapes(structures)
        self.left_out = None if result.left_out is None else Shape.of(result.left_out)

        self._region = Box.around(points_mm)
        whole_mm = float(self._region.size_mm.max())
        self._narrowest_mm = min(_NARROWEST_CLOSE_UP_VOXELS * voxel_mm, whole_mm) or voxel_mm
        width_mm = max(_CLOSE_UP_SHARE * whole_mm, self._narrowest_mm)
        self.sites = {
            "overview": self._overview(points_mm),
            **{f"structure{each.number}": self._structure(each) for each in self.outlined},
            **{f"place{number}": self._place(each, width_mm) for number, each in enumerate(places, 1)},
        }
        shown = (each.stack.only_shown() for each in self.sites["overview"])
        self.uncertainty = [self._map(each, result.uncertainty, self.uncertainty_scale)[0] for each in shown]

    def _find_shapes(self, structures: Sequence[Structure]) -> list[Outlined]:
        result, found = self._result, list[Outlined]()
        for each in structures:
            mask = result.structures.get(each["name"]) if len(found) < MOST_OUTLINED else None
            # A mask that was edited since is not the one that the figures describe.
            if (
                mask is not None
                and (shape := Shape.of(mask))
                and np.isclose(shape.volume_ml, each["volume_ml"], 1e-3, 0)
            ):
                found.append(Outlined(each["name"], len(found), shape, shape.carried(result.fixed_to_moving)))
        return found

    def _overview(self, points_mm: np.ndarray) -> list[Pictures]:
        seen = Box.around(points_mm, 0.05 * self._region.size_mm.max()).within(Box.around(self._grid.corners_mm()))
        point_mm = densest_point(self.outlined[0].after.points_mm if self.outlined else points_mm)
        point_mm = point_mm.clip(seen.low_mm, seen.high_mm)
        is_costly = np.prod(self._grid.size) >= _COSTLY_VOXELS or len(self.outlined) >= _COSTLY_OUTLINES
        steps = _STEPS_IF_COSTLY if is_costly else _OVERVIEW_STEPS
        stacks = stacks_through(point_mm, seen, self._grid, steps, self._region, _OVERVIEW_ASPECT)
        return [self._draw(each, _OVERVIEW_PIXELS, self.outlined, by_detail=not self.outlined) for each in stacks]

    def _place(self, place: UncertainRegion, least_width_mm: float) -> list[Pictures]:
        point_mm, across_mm = np.array(place["position_mm"]), 10 * np.cbrt(place["volume_ml"] or 0)
        width_mm = max(least_width_mm, min(_PLACE_WIDTHS * across_mm, self._region.size_mm.max()))
        return [
            replace(self._draw(each, _CLOSE_UP_PIXELS, []), ring=each.to_frame(point_mm).round().tolist())
            for each in stacks_through(point_mm, Box.cube(point_mm, width_mm), self._grid)
        ]

    def _structure(self, structure: Outlined) -> list[Pictures]:
        box = structure.after.box
        seen = box.close_up(self._narrowest_mm)
        steps = _STEPS_THROUGH_ONLY_STRUCTURE if len(self.outlined) == 1 else 1
        stacks = stacks_through(densest_point(structure.after.points_mm), seen, self._grid, steps, box)
        return [self._draw(each, _CLOSE_UP_PIXELS, [structure]) for each in stacks]

    def _draw(self, stack: Stack, pixels: int, structures: Sequence[Outlined], by_detail: bool = False) -> Pictures:
        """With `by_detail`, the plane with the most edges is shown first, rather than one between the lungs."""
        result, images = self._result, {}
        for layer, image in (("fixed", result.fixed), ("before", result.moving), ("after", result.warped)):
            window = self._fixed_window if layer == "fixed" else self._moving_window
            planes = pictures.windowed(stack.cut(image), *window)
            images[layer] = [pictures.grey_uri(plane, stack.size_mm, pixels) for plane in planes]
            if by_detail and layer == "fixed":
                stack = replace(stack, shown=int(np.abs(np.diff(planes[:, ::4])).sum((1, 2)).argmax()))
        images["bound"] = self._map(stack, result.error_bound, self.bound_scale)
        outlines = {
            each.number: {"before": each.before.paths(stack), "after": each.after.paths(stack)} for each in structures
        }
        left_out = self.left_out.paths(stack) if self.left_out else [""] * stack.grid.size[2]
        return Pictures(stack, images, outlines, left_out)

    @staticmethod
    def _map(stack: Stack, map_mm: sitk.Image, scale: scales.ColourScale) -> list[str]:
        planes = stack.coarsened(_MAP_PIXELS).cut(map_mm, nearest=True)
        return [pictures.map_uri(plane, scale) for plane in planes]
