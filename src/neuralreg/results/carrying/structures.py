"""Carrying named structures through a result, as contours on the slices of the other scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.contours import Contours
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Structure, empty_box
from neuralreg.geometry.transforms import map_points
from neuralreg.quality.coverage import Coverage, bounds_at
from neuralreg.results.carrying.outlines import carried_outlines, filled_shares
from neuralreg.results.result import Result
from neuralreg.results.sides import Side, transform_from

_SAMPLES = 2000
_NOTICEABLE_SHARE = 0.01


@dataclass(frozen=True)
class CarriedStructure:
    structure: Structure
    volume_before_mm3: float
    volume_after_mm3: float
    error_bound_mm: np.ndarray
    """At points that are spread through it, and NaN where nothing was estimated."""
    cut_share: float
    """The share of it that lands beyond the first or the last slice."""

    def summary(self) -> str:
        known = self.error_bound_mm[np.isfinite(self.error_bound_mm)]
        before, after = self.volume_before_mm3 / 1000, self.volume_after_mm3 / 1000
        digits = 2 if before >= 1 else 4
        parts = [f"{before:.{digits}f} mL before, {after:.{digits}f} mL after"] * (before > 0)
        parts += [f"error bound {known.mean():.1f} mm on average"] if len(known) else []
        return f"{self.structure.name!r}: {', '.join(parts) or ('carried' if len(self.error_bound_mm) else 'empty')}"


def carry_structures(
    result: Result, structures: Sequence[Structure], to: Side, slices: Slices
) -> list[CarriedStructure]:
    """Carry `structures` to the side `to`, onto these `slices`. Raises `InputError` if none arrives."""
    backward, forward = transform_from(result, to), transform_from(result, to.other)
    error_bound = result.error_bound

    def carry(structure: Structure) -> CarriedStructure:
        polygons: list[np.ndarray] = []
        volume_mm3, inside_mm = 0.0, np.empty((0, 3))
        if before_mm3 := structure.region.volume_mm3:
            shares = filled_shares(structure.region, slices)
            polygons, volume_mm3 = carried_outlines(shares, before_mm3, slices, forward, backward)
            inside_mm = _samples_mm(shares)
        carried = replace(
            structure,
            region=Contours.from_polygons(polygons, slices.thickness_mm),
            points_mm=map_points(forward, structure.points_mm),
            lines_mm=tuple(map_points(forward, line) for line in structure.lines_mm),
        )
        before_mm = np.concatenate([inside_mm, structure.points_mm, *structure.lines_mm])
        after_mm = map_points(forward, before_mm)
        k = slices.grid.to_index(after_mm[: len(inside_mm)])[:, 2]
        cut_share = np.sum((k < slices.borders[0]) | (k > slices.borders[-1])) / max(len(k), 1)
        bounds = bounds_at(after_mm if to is Side.FIXED else before_mm, error_bound)
        return CarriedStructure(carried, before_mm3, volume_mm3, bounds, cut_share)

    carried = [carry(each) for each in structures]
    drawn = [each.structure.region.corners_mm() for each in carried if each.volume_before_mm3]
    if drawn and not any(empty_box(corners_mm, slices.grid).inside.size for corners_mm in drawn):
        raise InputError(f"all of it lands outside the {to} image; check --to, and that it belongs to this pair")
    return carried


def structure_notes(carried: Sequence[CarriedStructure]) -> list[str]:
    """Warn of the structures that are cut, lost, or outside the registered region."""
    notes = []
    for each in carried:
        name = repr(each.structure.name)
        if each.volume_before_mm3 and not each.volume_after_mm3:
            notes.append(f"{name} lands on no slice, and is now empty.")
        elif each.cut_share > _NOTICEABLE_SHARE:
            notes.append(f"{each.cut_share:.0%} of {name} lands beyond the ends of the scan, and is cut off.")
        if len(each.error_bound_mm):
            notes.append(Coverage(float(np.isnan(each.error_bound_mm).mean())).sentence(name))
    return list(filter(None, notes))


def _samples_mm(shares: sitk.Image) -> np.ndarray:
    """Points (n, 3) that are spread evenly through a region, from its `shares`."""
    values = sitk.GetArrayViewFromImage(shares)
    rows = values.sum(2, np.int64).ravel().cumsum()
    wanted = (np.arange(_SAMPLES * bool(rows[-1])) + 0.5) / _SAMPLES * rows[-1]
    k, j = np.unravel_index(np.searchsorted(rows, wanted), values.shape[:2])
    along = values[k, j].cumsum(1)
    i = (along > np.random.default_rng(0).random((len(k), 1)) * along[:, -1:]).argmax(1)
    return Grid.of(shares).to_world(np.column_stack([i, j, k]))
