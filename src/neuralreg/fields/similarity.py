"""Similarity of paired intensity samples. Arguments are (..., n), results are (...), and higher is better."""

import torch
from torch import Tensor

_BINS = 20
INTENSITY_LIMIT = 1.5
"""Mutual information expects intensities within ± this."""


def normalised_cross_correlation(first: Tensor, second: Tensor, weights: Tensor) -> Tensor:
    """From -1 to 1."""
    weights = weights / (weights.sum(-1, keepdim=True) + 1e-6)
    first = first - (first * weights).sum(-1, keepdim=True)
    second = second - (second * weights).sum(-1, keepdim=True)
    variances = (first.square() * weights).sum(-1) * (second.square() * weights).sum(-1)
    return (first * second * weights).sum(-1) * (variances + 1e-10).rsqrt()


def normalised_mutual_information(first: Tensor, second: Tensor, weights: Tensor) -> Tensor:
    """2 I(A; B) / (H(A) + H(B)) from a Parzen histogram: 0 for independent samples, and at most 1."""
    joint = (_bin_shares(first) * weights.unsqueeze(-2)) @ _bin_shares(second).mT + 1e-6
    joint = joint / joint.sum((-2, -1), keepdim=True)
    return 2 - 2 * _entropy(joint.flatten(-2)) / (_entropy(joint.sum(-1)) + _entropy(joint.sum(-2)))


def _bin_shares(values: Tensor) -> Tensor:
    """(..., bin, n). The raised-cosine window is smooth, and each sample's shares sum to a constant."""
    position = (values / INTENSITY_LIMIT + 1) * ((_BINS - 3) / 2) + 1
    phase = (position.unsqueeze(-2) - torch.arange(_BINS, device=values.device)[:, None]) * (torch.pi / 1.5)
    return phase.clamp(-torch.pi, torch.pi).cos() + 1


def _entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.log()).sum(-1)
