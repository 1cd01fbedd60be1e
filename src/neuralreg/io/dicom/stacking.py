"""Slices stacked into a volume.

ITK's series reader spreads whatever slices it finds evenly and at right angles. Here each slice must end up where
its own header puts it, or the series is refused.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.contours import usual_gaps
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.slices import Slices
from neuralreg.io.dicom.pixels import real_values
from neuralreg.io.dicom.slices import Slice, is_damaged_neighbour
from neuralreg.io.notes import FRAME_OF_REFERENCE, INSTANCE, SLICE_PLACES, with_notes
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.voxel_limits import SERIES_HINT, check_size

MOSAIC = "it is a Siemens mosaic, with all its slices tiled in one picture; convert it to NIfTI with dcm2niix"
UNPLACED = "it is multi-frame DICOM that does not state where each frame lies; save it as NRRD in Slicer's DICOM module"
SAME_PLACE_MM = 0.01
_ROUNDING_MM = 0.11
"""Scanners round positions to as little as 0.1 mm."""
_DOSE_METADATA = {"3004|0002": "dose units", "3004|0004": "dose type", "3004|000a": "dose summation"}


@dataclass(frozen=True)
class Stack:
    slices: list[Slice]
    """In order along their normal."""
    grid: Grid
    """It is sheared if the gantry was tilted."""
    uneven_depths_mm: np.ndarray | None = None
    """If the slices are unevenly spaced, how far each lies from the first."""

    @property
    def placed(self) -> Slices:
        if (depths := self.uneven_depths_mm) is None:
            return Slices.even(self.grid)
        return Slices(self.grid, depths / depths[-1] * (self.grid.size[2] - 1))


def read_slices(slices: list[Slice], unreadable: list[Path]) -> sitk.Image:
    """Read `slices` as one volume, unless one of the `unreadable` files beside them may be a slice of it."""
    first = slices[0]
    # A lost end slice would leave no gap to notice.
    for path in unreadable:
        if is_damaged_neighbour(path, first):
            raise InputError(f"{path.name}: {DAMAGED}")
    stack = stacked(slices)
    values, depths = real_values(stack.slices), stack.uneven_depths_mm
    image = stack.grid.image(values if depths is None else _resampled(values, depths, stack.grid.size[2]))
    if depths is not None:
        gaps, step = np.diff(depths), depths[-1] / (stack.grid.size[2] - 1)
        spread = f"{gaps.min():.4g} to {gaps.max():.4g} mm apart"
        with_notes(image, f"Its slices are unevenly spaced, {spread}, and were resampled linearly to {step:.4g} mm.")
        image.SetMetaData(SLICE_PLACES, " ".join(f"{each:.4f}" for each in stack.placed.places))
    metadata = {FRAME_OF_REFERENCE: "frame of reference", INSTANCE: "instance uid"}
    for key, name in (metadata | _DOSE_METADATA).items():
        if first.tags[name]:
            image.SetMetaData(key, first.tags[name])
    if first.is_dose:
        image.SetMetaData("0008|0060", "RTDOSE")  # so that a dose in a few flat steps is not taken for labels
        if first.tags["dose units"].upper() != "GY":
            with_notes(image, "Its Dose Units are not GY, so its values are relative and not in Gy.")
    return image


def stacked(slices: list[Slice]) -> Stack:
    """Order the `slices` and find their grid, from their headers alone."""
    first = slices[0]
    if first.is_mosaic:
        raise InputError(MOSAIC)
    if any(each.frame is None and each.tags["frames"] != "1" for each in slices):
        raise InputError(UNPLACED)
    check_size((*first.size, len(slices)), first.channels)
    normal = common_normal(slices)
    ordered = sorted(slices, key=lambda each: float(each.position_mm @ normal))
    positions = np.array([each.position_mm for each in ordered])
    gaps = np.diff(positions @ normal)
    if gaps.min() < SAME_PLACE_MM:
        raise InputError(
            f"{_pair(ordered, gaps.argmin())} lie at one position, so the series mixes phases or scans; "
            f"give each its own folder, {SERIES_HINT}"
        )
    depths, tolerance_mm = np.append(0, gaps.cumsum()), min(_ROUNDING_MM, 0.2 * gaps.mean())
    if _off_line_mm(positions, np.arange(len(ordered))) <= tolerance_mm:
        return Stack(ordered, grid_through(first, positions, len(ordered)))
    if _off_line_mm(positions, depths) > tolerance_mm:
        raise InputError("the slices are shifted sideways against each other; resample them to a regular grid")
    _refuse_missing_slices(ordered, gaps)
    count = _even_count(depths, most_divisions=8 if first.is_dose else 1)
    check_size((*first.size, count), first.channels)
    return Stack(ordered, grid_through(first, positions, count), depths)


def common_normal(slices: list[Slice]) -> np.ndarray:
    """The unit normal of `slices`, which must agree in size, pixel spacing and orientation."""
    first, pixel_steps = slices[0], slices[0].pixel_steps_mm
    normal = np.cross(*pixel_steps)
    if not normal.any():
        raise InputError(f"{first.path.name} states no valid orientation and pixel spacing; export the series again")
    for each in slices:
        same_size = (each.size, each.channels) == (first.size, first.channels)
        if not (same_size and np.abs(each.pixel_steps_mm - pixel_steps).max() * max(first.size) < 0.1):
            raise InputError(
                f"{_pair([first, each], 0)} differ in size or orientation; "
                "load it in Slicer's DICOM module and save the volume that you need as NRRD"
            )
    return normal / np.linalg.norm(normal)


def grid_through(image: Slice, positions_mm: np.ndarray, count: int) -> Grid:
    """The grid of `count` planes like `image`, from the first of the ordered `positions_mm` to the last."""
    normal = common_normal([image])
    slice_step = (positions_mm[-1] - positions_mm[0]) / (count - 1)
    # A step that leans only by the rounding of the positions is no tilt.
    upright_step = normal * (np.diff(positions_mm @ normal).sum() / (count - 1))
    if np.linalg.norm(slice_step - upright_step) * (count - 1) < 0.15:
        slice_step = upright_step
    steps = np.column_stack([*image.pixel_steps_mm, slice_step])
    spacing = np.linalg.norm(steps, axis=0)
    return Grid((*image.size, count), spacing, positions_mm[0], steps / spacing)


def _off_line_mm(positions: np.ndarray, places: np.ndarray) -> float:
    """How far the positions stray from the line between the first and the last, if they lie at `places` on it."""
    expected = positions[0] + np.outer(places / places[-1], positions[-1] - positions[0])
    return float(np.linalg.norm(positions - expected, axis=1).max())


def _refuse_missing_slices(ordered: list[Slice], gaps: np.ndarray) -> None:
    """A change of spacing lasts for some slices. A lone gap of a whole number of slices is a loss, unless numbered."""
    widths = gaps / np.maximum(usual_gaps(gaps), gaps.min())
    for index in np.flatnonzero(widths > 1.5):
        one, other = ordered[index : index + 2]
        numbers = one.number("instance number"), other.number("instance number")
        counts_on = numbers[0] is not None and numbers[1] is not None and abs(numbers[0] - numbers[1]) == 1
        is_whole_number = abs(widths[index] - round(widths[index])) < 0.1
        if one.path != other.path and (widths[index] > 4.5 or (is_whole_number and not counts_on)):
            raise InputError(
                f"a slice is missing: {_pair(ordered, index)} lie {gaps[index]:.4g} mm apart, others "
                f"{gaps[index] / widths[index]:.4g} mm; copy the whole series"
            )


def _even_count(depths: np.ndarray, most_divisions: int) -> int:
    """The number of planes at the finest spacing, or at a fraction of it if that keeps every slice as it is."""
    finest = max(np.diff(depths).min(), np.diff(depths).mean() / 4)
    counts = [round(depths[-1] / finest * divisions) + 1 for divisions in range(1, most_divisions + 1)]
    misses = (np.abs(depths[:, None] - np.linspace(0, depths[-1], count)).min(1).max() for count in counts)
    return next((count for count, miss in zip(counts, misses, strict=True) if miss < SAME_PLACE_MM), counts[0])


def _resampled(values: np.ndarray, depths: np.ndarray, count: int) -> np.ndarray:
    even = np.empty((count, *values.shape[1:]), values.dtype)
    for plane, place in zip(
        even, np.interp(np.linspace(0, depths[-1], count), depths, range(len(depths))), strict=True
    ):
        below = min(int(place), len(values) - 2)
        blend = values[below] * (below + 1 - place) + values[below + 1] * (place - below)
        plane[:] = blend if values.dtype.kind == "f" else np.rint(blend)
    return even


def _pair(slices: list[Slice], index: int | np.integer) -> str:
    def name(each: Slice) -> str:
        return each.path.name if each.frame is None else f"frame {each.frame + 1} of {each.path.name}"

    return f"{name(slices[index])} and {name(slices[index + 1])}"
