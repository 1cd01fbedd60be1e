"""DICOM Segmentations: regions as binary, fractional or label map frames, of which empty ones may be left out."""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.contours import slab_bounds
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Mask, Structure, default_colour
from neuralreg.io.dicom.listing import Listed
from neuralreg.io.dicom.objects import text_of
from neuralreg.io.dicom.pixels import stored_frames
from neuralreg.io.dicom.slices import Slice, slices_in
from neuralreg.io.dicom.stacking import SAME_PLACE_MM, common_normal, grid_through
from neuralreg.io.refusals import DAMAGED
from neuralreg.io.volumes.voxel_limits import check_size

if TYPE_CHECKING:
    from pydicom import Dataset


def list_segments(dataset: "Dataset", path: Path) -> list[Listed]:
    """The segments in a Segmentation that was read from `path`. Use it, and read them, within `parsing`."""
    frames = slices_in(dataset, path)
    if not frames:
        raise InputError(DAMAGED)
    if not all(each.tags["place"] for each in frames):
        raise InputError("its frames state no position in the patient; save it as .seg.nrrd in Slicer's DICOM module")
    is_label_map = dataset.get("SegmentationType") == "LABELMAP"
    half = int(dataset.get("MaximumFractionalValue") or 1) / 2 if dataset.BitsAllocated > 1 else 0.5
    lay_out = cache(partial(_lay_out, frames))

    @cache
    def label_map() -> list[np.ndarray]:
        return list(stored_frames(dataset, range(len(frames))))

    def read(item: "Dataset", name: str, scan: Slices | None) -> Structure:
        number, (grid, planes) = int(item.SegmentNumber), lay_out(scan)
        if is_label_map:
            shown = zip(planes, (each == number for each in label_map()), strict=True)
        else:
            own = [index for index, each in enumerate(frames) if each.number("segment") in (number, None)]
            shown = zip([planes[n] for n in own], (each >= half for each in stored_frames(dataset, own)), strict=True)
        inside = np.zeros(grid.shape, bool)
        for covered, frame in shown:
            if frame.any():
                inside[covered] |= frame
        return Structure(name, _colour(dataset, item), Mask.cropped(inside, grid), number)

    background = (0, dataset.get("PixelPaddingValue")) if is_label_map else ()
    items = [item for item in dataset.SegmentSequence if item.SegmentNumber not in background]
    if len(items) > 1 and not is_label_map and not all(each.tags["segment"] for each in frames):
        raise InputError("some of its frames do not say which segment they show; export it again")
    names = [text_of(item.get("SegmentLabel")) or f"Segment {item.SegmentNumber}" for item in items]
    frame_of_reference = frames[0].tags["frame of reference"]
    return [
        Listed(name, frame_of_reference, partial(read, item, name)) for item, name in zip(items, names, strict=True)
    ]


def _lay_out(frames: list[Slice], scan: Slices | None) -> tuple[Grid, list[slice]]:
    """An even grid for the frames, and the planes of it that each frame fills."""
    normal = common_normal(frames)
    positions = np.array([each.position_mm for each in frames])
    ordered = positions[np.argsort(positions @ normal)]
    ordered = ordered[np.diff(ordered @ normal, prepend=-np.inf) > 2 * SAME_PLACE_MM]
    depths = (ordered - ordered[0]) @ normal
    scan_step_mm = float(np.abs(normal @ scan.grid.index_to_world[:3, :3]).max()) if scan else None
    if scan and (bounds := scan.uneven_slabs_mm(normal, ordered @ normal)) is not None:
        step_mm, is_even, bounds = scan.thickness_mm, False, bounds - ordered[0] @ normal
    else:
        step_mm = _slice_step_mm(depths, frames[0], scan_step_mm)
        is_even = _fits(depths, step_mm)
        bounds = depths[:, None] + [-step_mm / 2, step_mm / 2] if is_even else slab_bounds(depths, step_mm)
    ends = ordered if len(ordered) > 1 else ordered + np.outer([0, step_mm], normal)
    count = max(2, round((depths[-1] or step_mm) / step_mm * (1 if is_even else 2)) + 1)
    check_size((*frames[0].size, count))
    grid = grid_through(frames[0], ends, count)
    if np.abs(grid.to_index(positions)[:, :2] * grid.spacing_mm[:2]).max() > 0.2:
        raise InputError("its frames are shifted sideways against each other; save it as .seg.nrrd in Slicer")
    if not is_even:
        grid = grid.padded(np.array([0, 0, int(np.diff(bounds).max() / grid.spacing_mm[2]) + 1]))
    plane_depths = (grid.to_world(np.outer(range(grid.size[2]), (0, 0, 1))) - ordered[0]) @ normal
    slabs = np.searchsorted(depths, (positions - ordered[0]) @ normal + SAME_PLACE_MM, "right") - 1
    return grid, [slice(*each) for each in np.searchsorted(plane_depths, bounds[slabs] - SAME_PLACE_MM)]


def _slice_step_mm(depths: np.ndarray, frame: Slice, scan_step_mm: float | None) -> float:
    """The distance between the slices. It need not be stated, and left-out frames hide it."""
    gaps = np.diff(depths)
    closest = gaps[gaps < gaps.min(initial=np.inf) + 0.11]
    measured = float(closest.mean()) if len(gaps) else None
    stated = [abs(frame.number("slice spacing") or 0), scan_step_mm, frame.number("thickness")]
    if len(closest) > max(2, len(gaps) / 2):  # a gap that most frames keep is no left-out frame
        stated = stated[:1]
    return next((each for each in stated if each and each > SAME_PLACE_MM and _fits(depths, each)), measured or 1.0)


def _fits(depths: np.ndarray, step_mm: float) -> bool:
    """Whether the depths lie a whole number of steps apart."""
    steps = np.diff(depths) / step_mm
    return bool(np.all((np.abs(steps - steps.round()) < 0.1) & (steps > 0.5)))


def _colour(dataset: "Dataset", item: "Dataset") -> tuple[int, ...]:
    if stated := item.get("RecommendedDisplayCIELabValue"):
        from highdicom.color import CIELabColor

        return tuple(map(int, CIELabColor.from_dicom_value(list(stated)).to_rgb(clip=True)))
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        from pydicom.pixels import apply_color_lut

        colour = apply_color_lut(np.array([item.SegmentNumber], np.uint16), dataset)[0, :3]
        return tuple((colour >> 8 * (colour.itemsize - 1)).tolist())
    return default_colour(int(item.SegmentNumber))
