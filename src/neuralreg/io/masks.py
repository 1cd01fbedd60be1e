"""Masks, label maps and named structures, from images or by name from DICOM."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError, listed
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import label_key
from neuralreg.geometry.structures import Mask, Structure, StructureSet
from neuralreg.io.dicom.objects import files_of_kind
from neuralreg.io.dicom.structures import StructureFile, read_structures
from neuralreg.io.images import (
    ImageSource,
    finite_range,
    grid_of,
    load_image,
    load_volume,
    one_channel,
    refuse_constant,
)
from neuralreg.io.label_structures import structures_of
from neuralreg.io.named_parts import split_names
from neuralreg.io.notes import FRAME_OF_REFERENCE, notes_of, slices_of, stated, with_notes
from neuralreg.io.refusals import naming_input
from neuralreg.io.volumes.segmentation import is_segmentation, label_numbers

_Opener = Callable[[Path, str], StructureFile]


def load_mask(
    source: ImageSource, role: str, *, allow_empty: bool = False, scan: sitk.Image | None = None
) -> sitk.Image:
    """Read a mask as uint8: 1 at every label of every layer, and 0 at background and NaN.

    Fractions, as interpolation leaves them, are cut at one half. An image keeps its own grid.

    Args:
        source: As for `load_image`, or DICOM structures, as in `RS.dcm#Lung_L#Lung_R`.
        role: What the mask is, such as "fixed mask". It starts each `InputError`.
        allow_empty: Whether to accept a mask that marks nothing.
        scan: The image that it belongs to. Structures must share its frame of reference, and take its grid.
    """
    with naming_input(role, source):
        if found := drawn_on(scan, source):
            grid = grid_of(found)
            mask = with_notes(grid.image(_union(found, grid).whole().view(np.uint8)), _union_note(source, found))
            remedy = "pick a structure with closed contours that lies within the scan"
        else:
            image = load_volume(source, None, "a folder that holds it alone")
            mask = with_notes(Grid.of(image).image(_marked(image).view(np.uint8)), *notes_of(image))
            remedy = "mark the region with values of 1 or more"
        if not (allow_empty or sitk.GetArrayViewFromImage(mask).any()):
            raise InputError(f"it is empty; {remedy}, or leave the mask out")
        return mask


def load_labels(source: ImageSource, role: str, scan: sitk.Image) -> tuple[sitk.Image, dict[int, str]]:
    """Read one label map, and a different name for each of its labels that has one. Structures get their own numbers.

    The parameters are as for `load_mask`.
    """
    with naming_input(role, source):
        found = drawn_on(scan, source)
    if not found:
        labels = load_image(source, role, allow_constant=True)  # a box, cropped to itself
        with naming_input(role, source):
            segments = structures_of(labels) if is_segmentation(labels) else []
        return labels, _told_apart({each.number: each.name for each in segments})
    grid, numbers = Grid.of(scan), label_numbers(found.structures)
    masks = {number: each.region.mask_on(grid) for number, each in zip(numbers, found.structures, strict=True)}
    names = _told_apart({number: each.name for number, each in zip(numbers, found.structures, strict=True)})
    voxels = np.zeros(grid.shape, np.min_scalar_type(max(numbers)))
    for number, mask in sorted(masks.items(), key=lambda each: -each[1].volume_mm3):
        voxels[mask.box][mask.inside] = number
    # The name must say so, or the figures of what is left of a PTV would pass for the PTV's.
    cut = {}
    for number, mask in masks.items():
        if others := [names[each] for each in np.unique(voxels[mask.box][mask.inside]).tolist() if each != number]:
            smaller = " and ".join(others) if len(others) < 3 else f"{len(others)} smaller structures"
            cut[number] = f"{names[number]} without {smaller}"
    note = "Where its structures overlap, the smaller one has the voxel." * bool(cut)
    return with_notes(grid.image(voxels), note), names | cut


def load_labels_to_pair(source: ImageSource, role: str, scan: sitk.Image) -> sitk.Image | Sequence[Structure]:
    """Read the named structures of DICOM or a `.seg.nrrd`, or else a label map. Parameters are as for `load_mask`."""
    with naming_input(role, source):
        if found := drawn_on(scan, source):
            return enclosing(found.structures)
        volume = load_volume(source, None, "a folder that holds it alone")
        if is_segmentation(volume):
            return enclosing(structures_of(volume))
        refuse_constant(labels := one_channel(volume))
        return labels


def load_structures(
    sources: Mapping[str, ImageSource] | str | os.PathLike[str], role: str, scan: sitk.Image
) -> dict[str, sitk.Image]:
    """Read named masks. Those from DICOM are cropped to their boxes.

    Args:
        sources: A mask for each name, or DICOM structures under their own names. A file of structures with no name
            after it gives the one that has the mask's name, if there is one.
        role: What each mask is. It starts each `InputError`, along with the name.
        scan: The image that they belong to.
    """
    open_once, masks = cache(StructureFile), {}
    for name, source in (sources if isinstance(sources, Mapping) else structure_sources(sources, role)).items():
        with naming_input(f"{role} {name!r}", source):
            if found := drawn_on(scan, source, open_once, str(name)):
                masks[str(name)] = with_notes(_cropped(found).image(), _union_note(source, found))
        if not found:
            masks[str(name)] = load_mask(source, f"{role} {name!r}")
    return masks


def structure_sources(source: str | os.PathLike[str], role: str) -> dict[str, Path]:
    """A path for each structure at `source` that encloses a region, by its name. `role` starts each `InputError`."""
    with naming_input(role, source):
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"a {type(source).__name__} has no names; give a dictionary of masks, or a DICOM file")
        found = read_structures(source)
        return {each.name: Path(f"{found.path}#{each.name}") for each in enclosing(found.structures)}


def drawn_on(
    scan: sitk.Image | None, source: object, open_file: _Opener = StructureFile, likely_name: str = ""
) -> StructureSet | None:
    """The DICOM structures that `source` picks, if they belong to `scan`. None if it is another kind of source.

    `open_file` parses a file. `likely_name` picks a structure if `source` picks none and the file has one so called.
    """
    if not isinstance(source, str | os.PathLike):
        return None
    (path, names), frame = split_names(source), stated(scan, FRAME_OF_REFERENCE)
    if not (names or files_of_kind(path, "structures")):
        return None
    file = open_file(path, frame)
    if not names and label_key(likely_name) in map(label_key, file.names):
        names = [likely_name]
    found = file.read(names, None if scan is None else Grid.of(scan), slices_of(scan))
    if frame and found.frame_of_reference not in ("", frame):
        raise InputError(
            "it was drawn in another frame of reference than its image's; give that image's own structures, "
            "or give the image as NRRD or NIfTI if the two do share their coordinates"
        )
    return found


def enclosing(found: Sequence[Structure]) -> Sequence[Structure]:
    """Those of the structures that enclose a region, and are not just points, lines or names. There must be one."""
    if structures := [each for each in found if len(each.region.corners_mm())]:
        return structures
    names = listed(each.name for each in found)
    raise InputError(f"no region is drawn in {names}; pick a structure with closed contours or marked voxels")


def _told_apart(names: dict[int, str]) -> dict[int, str]:
    counts = Counter(names.values())
    return {number: name if counts[name] == 1 else f"{name} ({number})" for number, name in names.items()}


def _marked(image: sitk.Image) -> np.ndarray:
    values = sitk.GetArrayViewFromImage(image)
    lowest, _ = finite_range(values)
    if lowest < -0.5:
        raise InputError(f"it holds negative values, down to {lowest:g}, as a scan does; give a mask or label map")
    inside = values >= 0.5
    if inside.ndim == 4:
        # An opaque alpha channel is no layer of a segmentation.
        has_alpha = inside.shape[3] == 4 and bool(np.all(values[..., 3] == 255))
        inside = (inside[..., :3] if has_alpha else inside).any(axis=3)
    return inside


def _union(found: StructureSet, grid: Grid) -> Mask:
    if len(found.structures) == 1:
        return found.structures[0].region.mask_on(grid)
    inside = np.zeros(grid.shape, bool)
    for structure in found.structures:
        mask = structure.region.mask_on(grid)
        inside[mask.box] |= mask.inside
    return Mask.cropped(inside, grid)


def _cropped(found: StructureSet) -> Mask:
    """The union on the scan's grid, or on one of its own if it falls between or beyond the scan's voxels."""
    corners_mm = np.concatenate([each.region.corners_mm() for each in enclosing(found.structures)])
    mask = _union(found, grid_of(found))
    return (
        mask if mask.inside.size else _union(found, Grid.around(corners_mm, np.ptp(corners_mm, 0) / 64, np.eye(3), 0))
    )


def _union_note(source: ImageSource, found: StructureSet) -> str:
    count = len(found.structures)
    is_unpicked = count > 1 and not split_names(os.fspath(source))[1]
    return f"It is all {count} structures of its file together; put #NAME after the path to pick one." * is_unpicked
