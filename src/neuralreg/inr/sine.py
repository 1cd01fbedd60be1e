"""The SIREN's activation with its slope, which after the matrix products is most of a network's cost."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def sine_and_slope(sums: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Of sums (network, point, unit): the sine at all points, and the cosine at the first `count`."""
    if sums.requires_grad:
        return _SineAndSlope.apply(sums, count)
    return _elementwise("sin", sums), _elementwise("cos", sums[:, :count])


class _SineAndSlope(torch.autograd.Function):
    """Each is the other's derivative, so the backward pass needs no trigonometry of its own."""

    @staticmethod
    def forward(context: Any, sums: Tensor, count: int) -> tuple[Tensor, Tensor]:
        sine, cosine = _elementwise("sin", sums), _elementwise("cos", sums)
        context.save_for_backward(sine, cosine)
        return sine, cosine[:, :count].clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (sine, cosine), (of_sine, of_slope) = context.saved_tensors, gradients
        of_sums, count = of_sine * cosine, of_slope.shape[1]
        of_sums[:, :count].addcmul_(of_slope, sine[:, :count], value=-1)
        return of_sums, None


def _elementwise(name: str, values: Tensor) -> Tensor:
    # numpy's is nearly three times as fast as torch's on an AMD core, but uses only one.
    if values.device.type == "cpu" and torch.get_num_threads() <= 2:
        return torch.from_numpy(getattr(np, name)(values.detach().numpy()))
    return getattr(torch, name)(values)
