"""Similarity of paired intensity samples. Arguments are (..., n), results are (...), and higher is better."""

import torch
from torch import Tensor

_BINS = 20
INTENSITY_LIMIT = 1.5
"""Mutual information expects intensities within ± this."""


def normalised_cross_correlation(first: Tensor, second: Tensor, weights: Tensor) -> Tensor:
    """Compute the weighted correlation, from -1 to 1."""
    weights = weights / (weights.sum(-1, keepdim=True) + 1e-6)
    first = first - (first * weights).sum(-1, keepdim=True)
    second = second - (second * weights).sum(-1, keepdim=True)
    variances = (first.square() * weights).sum(-1) * (second.square() * weights).sum(-1)
    return (first * second * weights).sum(-1) * (variances + 1e-10).rsqrt()


def normalised_mutual_information(first: Tensor, second: Tensor, weights: Tensor) -> Tensor:
    """2 I(A; B) / (H(A) + H(B)) from a Parzen histogram: 0 for independent samples, and at most 1."""
    joint = _bin_shares(first, weights) @ _bin_shares(second).mT + 1e-6
    joint = joint / joint.sum((-2, -1), keepdim=True)
    return 2 - 2 * _entropy(joint.flatten(-2)) / (_entropy(joint.sum(-1)) + _entropy(joint.sum(-2)))


def _bin_shares(values: Tensor, weights: Tensor | None = None) -> Tensor:
    """Spread each sample over three histogram bins with a smooth window of constant sum, giving (..., bin, n)."""
    position = ((values / INTENSITY_LIMIT + 1) * ((_BINS - 3) / 2) + 1).unsqueeze(-2)
    nearest = position.detach().nan_to_num().round().clamp(1, _BINS - 2)
    bins = nearest + torch.arange(-1, 2, device=values.device)[:, None]
    shares = ((position - bins) * (torch.pi / 1.5)).clamp(-torch.pi, torch.pi).cos() + 1
    shares = shares if weights is None else shares * weights.unsqueeze(-2)
    empty = shares.new_zeros(*shares.shape[:-2], _BINS, shares.shape[-1])
    return empty.scatter_(-2, bins.long().expand_as(shares), shares)


def _entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.log()).sum(-1)
