"""The labels of a label map or of a `.seg.nrrd`, as named structures."""

import itertools

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.structures import Mask, Structure, default_colour
from neuralreg.io.images import one_channel
from neuralreg.io.notes import stated
from neuralreg.io.volumes.segmentation import is_segmentation, layers_of

MAX_LABELS = 1000


def structures_of(labels: sitk.Image) -> list[Structure]:
    """A structure for each segment of a segmentation, with its name and colour, or else for each label but 0."""
    if not is_segmentation(labels):
        masks = _masks(one_channel(labels))
        if not masks:
            raise InputError("it is empty; mark each structure with a number other than 0")
        return [Structure(f"Label {value}", default_colour(value), mask, value) for value, mask in masks.items()]
    layers, structures = layers_of(labels), []
    by_layer, nothing = list(map(_masks, layers)), Mask.cropped(np.zeros(0, bool), Grid.of(labels))
    for number in itertools.takewhile(lambda n: labels.HasMetaDataKey(f"Segment{n}_ID"), itertools.count()):
        name, colour, layer, value = (
            stated(labels, f"Segment{number}_{key}") for key in ("Name", "Color", "Layer", "LabelValue")
        )
        try:
            # Before Slicer 4.11, each segment had a layer to itself and no label value.
            masks = by_layer[int(layer or number)]
            label = int(value) if value else next(iter(masks), number + 1)
            stated_colour = [round(255 * np.clip(float(each), 0, 1)) for each in colour.split()]
            red, green, blue = stated_colour or default_colour(number)
        except (ValueError, IndexError):
            raise InputError(f"segment {number} has no valid layer, label or colour; save it again in Slicer") from None
        name = name.encode(errors="replace").decode() or f"Segment {number + 1}"
        structures.append(Structure(name, (red, green, blue), masks.get(label, nothing), label))
    return structures


def _masks(labels: sitk.Image) -> dict[int, Mask]:
    from scipy import ndimage  # slow to import

    grid, voxels = Grid.of(labels), np.nan_to_num(sitk.GetArrayViewFromImage(labels))
    voxels = np.rint(voxels) if voxels.dtype.kind == "f" else voxels
    values = np.unique(np.concatenate([np.unique(plane) for plane in voxels]))
    if len(values) > MAX_LABELS:
        raise InputError(f"it has {len(values):,} labels, over the limit of {MAX_LABELS:,} structures; keep fewer")
    boxes = ndimage.find_objects(np.stack([np.searchsorted(values, plane).astype(np.int16) + 1 for plane in voxels]))
    return {
        int(value): Mask.cropped(voxels[box] == value, grid, tuple(each.start for each in box[::-1]))
        for value, box in zip(values, boxes, strict=True)
        if value
    }
