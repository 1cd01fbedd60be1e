"""RT Structure Sets: regions as contours."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from neuralreg.errors import InputError
from neuralreg.geometry.contours import MAX_SLICE_GAP_MM, Contours, slab_bounds, usual_gaps
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import MAX_COORDINATE_MM
from neuralreg.geometry.slices import Slices
from neuralreg.geometry.structures import Structure, default_colour
from neuralreg.io.dicom.listing import Listed
from neuralreg.io.dicom.objects import text_of

if TYPE_CHECKING:
    from pydicom import Dataset

_Drawn = list[tuple[str, np.ndarray]]
"""Each contour's geometric type, and its points (n, 3)."""
_SAME_PLANE_MM = 0.05


def list_contoured(dataset: "Dataset") -> list[Listed]:
    """The structures in an RT Structure Set. Use it, and read them, within `parsing`."""
    # The three lists need not be in one order, and a structure that was never drawn may be missing from two.
    drawings = {int(item.ReferencedROINumber): item for item in dataset.get("ROIContourSequence") or []}
    observations = dataset.get("RTROIObservationsSequence") or []
    kinds = {item.get("ReferencedROINumber"): text_of(item.get("RTROIInterpretedType")) for item in observations}
    drawn = {number: _drawn(item) for number, item in drawings.items()}
    polygons = [points for contours in drawn.values() for points in _closed(contours)]

    @cache
    def slice_depths(normal: tuple[float, ...]) -> np.ndarray:
        depths = np.sort([at.mean() for each in polygons if np.ptp(at := each @ normal) < 2 * _SAME_PLANE_MM])
        return depths[np.diff(depths, prepend=-np.inf) > _SAME_PLANE_MM]

    listed = []
    for item in dataset.StructureSetROISequence:
        number = int(item.ROINumber)
        name = text_of(item.get("ROIName")) or f"ROI {number}"
        stated = np.ravel(drawings.get(number, {}).get("ROIDisplayColor") or [])
        colour = tuple(np.clip(stated, 0, 255).astype(int).tolist()) if len(stated) == 3 else default_colour(number)
        read = partial(_structure, name, colour, number, kinds.get(number, ""), drawn.get(number, []), slice_depths)
        listed.append(Listed(name, text_of(item.get("ReferencedFrameOfReferenceUID")), read))
    return listed


def _drawn(item: "Dataset") -> _Drawn:
    contours = []
    for contour in item.get("ContourSequence") or []:
        # From the bytes, because pydicom makes an object of each of perhaps millions of numbers.
        if "ContourData" in contour and (text := contour.get_item("ContourData").value):
            points = np.array(text.strip(b" \0\\").split(b"\\"), float).reshape(-1, 3)
            if not (np.abs(points) <= MAX_COORDINATE_MM).all():
                raise InputError("a contour has a coordinate that is no place in a patient; export it again")
            contours.append((text_of(contour.get("ContourGeometricType")).upper(), points))
    return contours


def _closed(contours: _Drawn) -> list[np.ndarray]:
    """The polygons. One that is listed twice counts once, unless it is meant to cancel itself."""
    plain = {points.tobytes(): points for kind, points in contours if kind in ("CLOSED_PLANAR", "")}
    return [*plain.values(), *(points for kind, points in contours if kind == "CLOSEDPLANAR_XOR")]


def _structure(
    name: str,
    colour: tuple[int, ...],
    number: int,
    kind: str,
    contours: _Drawn,
    slice_depths: Callable[[tuple[float, ...]], np.ndarray],
    scan: Slices | None,
) -> Structure:
    region = Contours.from_polygons(_closed(contours), 0)
    if region.planes:
        slices_mm = _slices_mm(region, slice_depths(tuple(region.axes[2].round(7))), scan)
        region = replace(region, slabs_mm=slab_bounds(region.depths_mm, slices_mm))
    points = np.concatenate([np.empty((0, 3)), *(points for shape, points in contours if shape == "POINT")])
    lines = tuple(points for shape, points in contours if shape.startswith("OPEN"))
    return Structure(name, colour, region, number, kind, points, lines)


def _slices_mm(region: Contours, slice_depths: np.ndarray, scan: Slices | None) -> np.ndarray:
    """Where each slice on which a structure was drawn begins and ends, (n, 2). `slice_depths` are the whole file's."""
    if scan and (slabs := scan.uneven_slabs_mm(region.axes[2], region.depths_mm)) is not None:
        return slabs
    own = region.depths_mm
    depths = np.union1d(own, slice_depths[np.abs(slice_depths[:, None] - own).min(1) > 2 * _SAME_PLANE_MM])
    thickness_mm = _thickness_mm(region, slice_depths, scan.grid if scan else None)
    return slab_bounds(depths, thickness_mm)[np.searchsorted(depths, own)]


def _thickness_mm(region: Contours, slice_depths: np.ndarray, scan: Grid | None) -> float:
    """The usual distance between the slices on which a structure was drawn, which the file does not state.

    The planes of all the structures together show it best, since the scan at hand need not be the one drawn on.
    """
    gaps = np.diff(slice_depths)
    if len(gaps):
        nearest = np.searchsorted(slice_depths, region.depths_mm - _SAME_PLANE_MM)
        usual = usual_gaps(gaps)[np.clip([nearest - 1, nearest], 0, len(gaps) - 1)]
        if len(usual := usual[(usual > 0) & (usual <= MAX_SLICE_GAP_MM + _SAME_PLANE_MM)]):
            return float(np.median(usual))
    closest = float(gaps.min(initial=np.inf))
    if scan is None:
        return closest if closest <= MAX_SLICE_GAP_MM else 1.0
    steps = region.axes[2] @ scan.index_to_world[:3]
    step = float(np.abs(steps[:3]).max())
    indices = (slice_depths - steps[3]) / step
    on_its_slices = np.allclose(indices, indices.round(), rtol=0, atol=0.1)
    return step if on_its_slices or closest > MAX_SLICE_GAP_MM else closest
