"""Slicer's `.seg.nrrd`: layers of labels, with each segment's name and colour in the header."""

import re
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import RAS_TO_LPS
from neuralreg.geometry.resampling import occupied_box
from neuralreg.geometry.structures import Structure
from neuralreg.io.volumes.voxel_limits import check_size

_NO_EXTENT = "0 -1 0 -1 0 -1"
_PARAMETERS = "Segmentation_ConversionParameters"
_REFERENCE_GEOMETRY = re.compile(r"(?<=Reference image geometry\|)[^|&]*")


def is_segmentation(image: sitk.Image) -> bool:
    """Whether `image` was read from a file that describes segments."""
    return bool(image.HasMetaDataKey("Segment0_ID"))


def empty_segments(segmentation: sitk.Image) -> list[str]:
    """The names of the segments that have no voxel, in a `segmentation` from `with_layers`."""
    fields = _fields(segmentation)
    return [fields.get(key.replace("Extent", "Name"), "") for key in fields if fields[key] == _NO_EXTENT]


def layers_of(segmentation: sitk.Image) -> list[sitk.Image]:
    """The label maps in a `segmentation`. Segments that overlap lie in different ones."""
    fields = _fields(segmentation)
    if any("Fractional" in fields.get(f"Segmentation_{word}Representation", "") for word in ("Master", "Source")):
        raise InputError("it is a fractional segmentation; make its source representation a binary labelmap in Slicer")
    count = segmentation.GetNumberOfComponentsPerPixel()
    return [sitk.VectorIndexSelectionCast(segmentation, n) for n in range(count)] if count > 1 else [segmentation]


def with_layers(segmentation: sitk.Image, layers: list[sitk.Image]) -> sitk.Image:
    """A segmentation with the names, colours and tags of `segmentation`, and with the voxels and grid of `layers`."""
    fields, grid = _fields(segmentation), Grid.of(layers[0])
    for number in (int(found[1]) for key in list(fields) if (found := re.fullmatch(r"Segment(\d+)_ID", key))):
        # Before Slicer 4.11, each segment had a layer to itself and no label value.
        layer, value = fields.get(f"Segment{number}_Layer", number), fields.get(f"Segment{number}_LabelValue")
        try:
            voxels = sitk.GetArrayViewFromImage(layers[int(layer)])
            fields[f"Segment{number}_Extent"] = _extent(voxels > 0 if value is None else voxels == int(value))
        except (ValueError, IndexError):
            raise InputError(f"segment {number} has no valid layer or label; save the file again in Slicer") from None
    index_to_ras = np.append(RAS_TO_LPS, 1)[:, None] * grid.index_to_world
    geometry = [*index_to_ras.ravel().tolist(), *(end for length in grid.size for end in (0, length - 1))]
    if _PARAMETERS in fields:
        fields[_PARAMETERS] = _REFERENCE_GEOMETRY.sub("".join(f"{each};" for each in geometry), fields[_PARAMETERS])
    fields["Segmentation_ReferenceImageExtentOffset"] = "0 0 0"
    image = sitk.Compose(layers) if len(layers) > 1 else sitk.Image(layers[0])
    for key, text in fields.items():
        # SimpleITK takes only valid UTF-8.
        image.SetMetaData(key, text.encode(errors="replace").decode())
    return image


def segmentation_of(structures: Sequence[Structure], grid: Grid) -> sitk.Image:
    """The `structures` on `grid`, with their names and colours, in as few layers as keep overlapping ones apart."""
    numbers = label_numbers(structures)
    layers: list[np.ndarray] = []
    header = sitk.Image()
    header.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
    for index, (structure, number) in enumerate(zip(structures, numbers, strict=True)):
        mask = structure.region.mask_on(grid)
        layer = next((n for n, each in enumerate(layers) if not each[mask.box][mask.inside].any()), len(layers))
        if layer == len(layers):
            check_size(grid.size, layer + 1)
            layers.append(np.zeros(grid.shape, np.min_scalar_type(max(numbers))))
        layers[layer][mask.box][mask.inside] = number
        colour = " ".join(f"{each / 255:.6g}" for each in structure.colour)
        fields = {
            "ID": f"Segment_{number}",
            "Name": structure.name,
            "Color": colour,
            "Layer": layer,
            "LabelValue": number,
        }
        for key, value in fields.items():
            header.SetMetaData(f"Segment{index}_{key}", str(value))
    return with_layers(header, [grid.image(each) for each in layers])


def label_numbers(structures: Sequence[Structure]) -> list[int]:
    """A label for each of the `structures`: their own numbers if all can serve, and otherwise 1, 2, 3 and so on."""
    numbers = [each.number for each in structures]
    can_serve = len(set(numbers)) == len(numbers) and all(0 < each < 2**16 for each in numbers)
    return numbers if can_serve else list(range(1, len(numbers) + 1))


def _fields(image: sitk.Image) -> dict[str, str]:
    return {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Segment")}


def _extent(inside: np.ndarray) -> str:
    """The first and last i, j and k at which a [k, j, i] array is true. Slicer crops a segment to this box."""
    box = occupied_box(inside)
    return " ".join(f"{each.start} {each.stop - 1}" for each in box[::-1]) if box else _NO_EXTENT
