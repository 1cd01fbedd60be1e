"""Handcrafted features that need no training: the self-similarity context of Heinrich et al. (2013)."""

import itertools

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from neuralreg.brainshift.generator import FEATURE_STRIDE, voxel_volume
from neuralreg.fields.volume import subsampled

_REACH = 2
_PATCH_MM = 1.75


def self_similarity(image: Tensor, mask: Tensor) -> Tensor:
    """12 features of unit length on the generator's feature voxels, for an image and mask [1, k, j, i].

    Each says how alike two patches on neighbouring sides of a voxel are, which no modality's brightness changes.
    """
    k, j, i = image.shape[1:]
    both = pad(torch.cat([image, mask]), [_REACH] * 6)
    sides = [(axis, _REACH + step * (torch.arange(3) == axis)) for axis in range(3) for step in (-_REACH, _REACH)]
    distances = []
    for (axis, first), (other_axis, second) in itertools.combinations(sides, 2):
        if axis != other_axis:
            one, other = (both[:, c : c + k, b : b + j, a : a + i] for c, b, a in (first.tolist(), second.tolist()))
            squares = ((one[:1] - other[:1]) * one[1:] * other[1:]).square()
            distances.append(voxel_volume(squares).blurred(_PATCH_MM, decimate=True).values)
    distance = torch.cat(distances)
    distance = distance - distance.amin(0)
    features = torch.exp(-distance / (distance.mean(0) + 1e-3 * distance.mean() + 1e-20))
    return normalize(features - features.mean(0), dim=0) * subsampled(mask, FEATURE_STRIDE)
