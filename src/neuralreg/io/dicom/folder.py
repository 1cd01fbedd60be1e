"""A folder of DICOM slices.

ITK's series reader spreads whatever slices it finds evenly and at right angles. Here each slice must end up where
its own header puts it, or the series is refused.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.io.dicom.phases import stated_phase
from neuralreg.io.dicom.slices import (
    Slice,
    by_series,
    by_tag,
    is_damaged_neighbour,
    scan_folder,
    series_names,
    series_summary,
)
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.itk_reader import file_reader, read_voxels
from neuralreg.io.volumes.voxel_limits import SERIES_HINT, check_size

# Tags that can tell apart the volumes within one series, in order of trust.
_VOLUME_TAGS = ("temporal position", "respiratory phase", "cardiac phase", "echo", "trigger time")
_SAME_PLACE_MM = 0.01
_CONVERT = "load it in Slicer's DICOM module and save the volume that you need as NRRD"


@dataclass(frozen=True)
class _Series:
    slices: list[Slice]
    part: str = ""
    """A suffix such as "/2" when this is one of several volumes in a series."""
    part_meaning: str = ""

    @property
    def names(self) -> list[str]:
        return [name + self.part for name in series_names(self.slices)]


def read_dicom_folder(folder: Path, series: str | None, series_option: str) -> sitk.Image:
    """Read one volume from in or below `folder`. `series` and `series_option` are as for `load_image`."""
    slices, others = scan_folder(folder)
    groups = by_series(each for each in slices if not each.is_localiser)
    if not groups:
        raise InputError("the folder holds no DICOM images; give a DICOM folder, or an image file itself")
    found = [volume for group in groups for volume in _split_volumes(group)]
    return read_slices(_choose(found, series, series_option).slices, others)


def read_slices(slices: list[Slice], unreadable: list[Path]) -> sitk.Image:
    """Read `slices` as one volume, unless one of the `unreadable` files beside them may be a slice of it."""
    # A lost end slice would leave no gap to notice.
    for path in unreadable:
        if is_damaged_neighbour(path, slices[0]):
            raise InputError(f"{path.name}: {DAMAGED}")
    is_dose = slices[0].tags["modality"] == "RTDOSE"
    if is_dose and len(slices) == 1 and slices[0].size[2] > 1:
        image = _read_dose_frames(slices[0])
    elif any(each.size[2] > 1 for each in slices):
        raise InputError(f"the series is multi-frame DICOM, whose slice positions cannot be checked; {_CONVERT}")
    else:
        check_size((*slices[0].size[:2], len(slices)), slices[0].channels)
        ordered, grid = _arrange(slices)
        # Slice by slice, because each may have a rescaling, and so a type, of its own.
        image = grid.image(np.concatenate([_real_values(each) for each in ordered]))
    if is_dose:
        image.SetMetaData("0008|0060", "RTDOSE")  # so that a dose in a few flat steps is not taken for labels
    return image


def _real_values(file: Slice) -> np.ndarray:
    """A file's [frame, row, column] values. GDCM applies an image's rescaling, but not a dose's."""
    values = sitk.GetArrayFromImage(read_voxels(file_reader(file.path, "GDCMImageIO")))
    if file.tags["modality"] != "RTDOSE":
        return values
    if file.number("rescale slope") not in (None, 1) or file.number("rescale intercept"):
        raise InputError(f"{file.path.name} scales its dose in two ways; export it with Dose Grid Scaling alone")
    return (values * file.numbers("dose scaling", 1)).astype(np.float32)


def _read_dose_frames(file: Slice) -> sitk.Image:
    """Read an RT Dose that holds all its planes in one file."""
    check_size(file.size, file.channels)
    # The offsets start at 0, or else are the planes' own z.
    offsets = file.numbers("frame offsets", file.size[2])
    normal = np.cross(*file.numbers("orientation", 6).reshape(2, 3))
    positions = file.position_mm + np.outer(offsets - offsets[0], normal)
    planes = [replace(file, tags=file.tags | {"position": "\\".join(map(str, each))}) for each in positions.tolist()]
    _, grid = _arrange(planes)
    return grid.image(_real_values(file)[np.argsort(offsets)])


def _split_volumes(slices: list[Slice]) -> list[_Series]:
    """Split a series that visits each position several times, if some tag sorts it into whole volumes."""
    positions = sorted(by_tag(slices, "position"))
    if len(positions) < len(slices):
        for name in _VOLUME_TAGS:
            parts = by_tag(slices, name)
            if all(sorted(each.tags["position"] for each in part) == positions for part in parts.values()):
                return [_Series(part, f"/{value}", f"{name} {value}") for value, part in parts.items()]
    return [_Series(slices)]


def _choose(found: list[_Series], wanted: str | None, option: str) -> _Series:
    if wanted is None:
        # Screenshots and dose reports come as series of their own.
        volumes = [each for each in found if len(each.slices) > 1 and each.slices[0].tags["position"]]
        matches = volumes + [each for each in found if each not in volumes and each.slices[0].size[2] > 1] or found
    else:
        matches = [each for each in found if wanted.strip().casefold() in map(str.casefold, each.names)]
    if len(matches) == 1:
        return matches[0]
    all_names = [name.casefold() for each in found for name in each.names]
    listing = ", ".join(
        f"{next((name for name in each.names if all_names.count(name.casefold()) == 1), '')!r} "
        f"({series_summary(each.slices, each.part_meaning)})"
        for each in matches or found
    )
    problem = f"the folder holds {len(matches)} series" if matches else f"no series is called {wanted!r}"
    has_phases = sum(bool(each.part or stated_phase(each.slices[0])) for each in matches) > 1
    raise InputError(f"{problem}; pick one with {option}: {listing}" + f"; {SERIES_HINT}" * has_phases)


def _arrange(slices: list[Slice]) -> tuple[list[Slice], Grid]:
    """Order the slices and find their grid, which is sheared if the gantry was tilted."""
    first, pixel_steps = slices[0], slices[0].pixel_steps_mm
    normal = np.cross(*pixel_steps)
    if not normal.any():
        raise InputError(f"{first.path.name} states no valid orientation and pixel spacing; export the series again")
    for each in slices:
        same_size = (each.size, each.channels) == (first.size, first.channels)
        if not (same_size and np.abs(each.pixel_steps_mm - pixel_steps).max() * max(first.size) < 0.1):
            raise InputError(f"{first.path.name} and {each.path.name} differ in size or orientation; {_CONVERT}")
    normal /= np.linalg.norm(normal)
    ordered = sorted(slices, key=lambda each: float(each.position_mm @ normal))
    positions = np.array([each.position_mm for each in ordered])
    gaps = np.diff(positions @ normal)
    if gaps.min() < _SAME_PLACE_MM:
        pair = " and ".join(each.path.name for each in ordered[gaps.argmin() :][:2])
        raise InputError(
            f"{pair} lie at one position, so the series mixes phases or scans; give each its own folder, {SERIES_HINT}"
        )

    slice_step = (positions[-1] - positions[0]) / (len(ordered) - 1)
    misplacement = np.linalg.norm(positions - positions[0] - np.outer(range(len(ordered)), slice_step), axis=1)
    # Scanners round positions to as little as 0.1 mm.
    if misplacement.max() > min(0.11, 0.2 * gaps.mean()):
        pair = " and ".join(each.path.name for each in ordered[gaps.argmax() :][:2])
        if np.ptp(gaps) < _SAME_PLACE_MM:
            raise InputError("the slices are shifted sideways against each other; resample them to a regular grid")
        raise InputError(
            f"a slice is missing or the spacing is uneven: {pair} lie {gaps.max():.4g} mm apart, others "
            f"{gaps.min():.4g} mm; copy the whole series, or resample it to an even spacing"
        )
    # A step that leans only by the rounding of the positions is no tilt.
    upright_step = normal * gaps.mean()
    if np.linalg.norm(slice_step - upright_step) * len(gaps) < 0.15:
        slice_step = upright_step
    steps = np.column_stack([*pixel_steps, slice_step])
    spacing = np.linalg.norm(steps, axis=0)
    return ordered, Grid((*first.size[:2], len(ordered)), spacing, positions[0], steps / spacing)
