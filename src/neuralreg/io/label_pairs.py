"""The labels of two images, of which one or both are named structures, made ready to be compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from neuralreg.errors import InputError, listed
from neuralreg.geometry.grid import Grid
from neuralreg.geometry.landmarks import label_key
from neuralreg.geometry.structures import Mask, Structure

_REMEDY = "give each pair a name of its own on both images, or pick from DICOM with #NAME"


class LabelPair(NamedTuple):
    """Two label maps in which equal numbers mean the same thing."""

    fixed: sitk.Image
    moving: sitk.Image
    names: dict[int, str]
    """The name of each number that has one."""


def pair_structures(
    fixed: Sequence[Structure],
    moving: Sequence[Structure],
    grids: Sequence[Grid],
    *,
    by_name: bool,
    noun: str = "labels",
) -> list[LabelPair]:
    """Pair structures, and spread them over as many label maps as keep overlapping ones apart.

    Args:
        fixed: The structures on the fixed image.
        moving: Those on the moving image. A lone structure on each side makes a pair, whatever they are called.
        grids: The grids of the fixed and the moving image.
        by_name: Whether names say which belong together, or else numbers. Two files seldom agree in their numbers.
        noun: What messages call them.
    """
    key_word = "name" if by_name else "number"
    keyed = [{label_key(each.name) if by_name else each.number: each for each in side} for side in (fixed, moving)]
    if len(keyed[0]) < len(fixed) or len(keyed[1]) < len(moving):
        raise InputError(f"{noun}: two structures of one image have the same {key_word}; {_REMEDY}")
    pairs = [(each, keyed[1][key]) for key, each in keyed[0].items() if key in keyed[1]]
    pairs = pairs or [(fixed[0], moving[0])] * (len(fixed) == len(moving) == 1)
    if not pairs:
        sides = " and ".join(f"[{listed(side)}]" for side in keyed)
        raise InputError(f"{noun}: the two sides share no {key_word}, {sides}; {_REMEDY}")
    layers: list[dict[int, list[Mask]]] = []
    for number, pair in enumerate(pairs, 1):
        masks = [each.region.mask_on(grid) for each, grid in zip(pair, grids, strict=True)]
        free = (each for each in layers if not any(any(map(Mask.overlaps, masks, other)) for other in each.values()))
        if (layer := next(free, None)) is None:
            layers.append(layer := {})
        layer[number] = masks
    return [
        LabelPair(
            _painted(layer, 0), _painted(layer, 1), {n: pairs[n - 1][0].name or pairs[n - 1][1].name for n in layer}
        )
        for layer in layers
    ]


def as_structures(labels: sitk.Image, values: Sequence[int]) -> list[Structure]:
    """A nameless structure for each of these `values` in the map `labels`."""
    voxels, grid = sitk.GetArrayViewFromImage(labels), Grid.of(labels)
    return [Structure("", (0, 0, 0), Mask.cropped(voxels == value, grid), value) for value in values]


def _painted(layer: dict[int, list[Mask]], side: int) -> sitk.Image:
    """One side's label map, cropped to what it holds."""
    masks = {number: pair[side] for number, pair in layer.items()}
    grid = next(iter(masks.values())).grid
    labels = np.zeros(grid.shape, np.min_scalar_type(max(masks)))
    for number, mask in masks.items():
        labels[mask.box][mask.inside] = number
    used = Mask.cropped(labels > 0, grid)
    return used.box_grid.padded(np.ones(3, int)).image(np.pad(labels[used.box], 1))
