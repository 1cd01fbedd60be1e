"""A stack of SIRENs with a hand-written backward pass, which is most of a fit's work."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.polynomial import Polynomial
from torch import Tensor

FREQUENCY = 32.0
_TURNS_PER_SUM = FREQUENCY / math.tau
_TURNS = np.cos(np.linspace(0, np.pi / 2, 50)) / 2
_SINE_PER_TURN = Polynomial.fit(_TURNS**2, math.tau * np.sinc(2 * _TURNS), 4).convert().coef.tolist()
"""A polynomial in the square of up to half a turn. The sine is right to 3e-5."""
_SLOPE = Polynomial.fit(_TURNS**2, FREQUENCY * np.cos(math.tau * _TURNS), 3).convert().coef.tolist()
"""Right to 0.2%, which is ample for a noisy gradient."""
_FEWEST_FOR_POLYNOMIALS = 16_000


def siren(inputs: Tensor, layers: Sequence[Tensor]) -> Tensor:
    """The outputs at inputs (network, point, 3). Each layer is (network, inputs + 1, outputs), with the bias last."""
    if torch.is_grad_enabled():
        return _Siren.apply(inputs, *layers)
    for layer in layers[:-1]:
        inputs, _ = _activated(_affine(layer, inputs, _TURNS_PER_SUM), with_slope=False)
    return _affine(layers[-1], inputs)


class _Siren(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, *layers: Tensor) -> Tensor:
        values, slopes = [inputs], []
        for layer in layers[:-1]:
            sine, slope = _activated(_affine(layer, values[-1], _TURNS_PER_SUM), with_slope=True)
            values.append(sine)
            slopes.append(slope)
        context.saved = layers, values, slopes
        return _affine(layers[-1], values[-1])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (layers, values, slopes), (of_sums,) = context.saved, gradients
        of_layers = []
        for index, layer in reversed(list(enumerate(layers))):
            of_layers.append(torch.cat([torch.bmm(values[index].mT, of_sums), of_sums.sum(1, keepdim=True)], 1))
            if index:
                of_sums = torch.bmm(of_sums, layer[:, :-1].mT).mul_(slopes[index - 1])
        of_inputs = of_sums @ layers[0][:, :-1].mT if context.needs_input_grad[0] else None
        return of_inputs, *of_layers[::-1]


def _affine(layer: Tensor, values: Tensor, factor: float = 1) -> Tensor:
    return torch.baddbmm(layer[:, -1:], values, layer[:, :-1], beta=factor, alpha=factor)


def _activated(turns: Tensor, *, with_slope: bool) -> tuple[Tensor, Tensor | None]:
    """The sine of so many turns, and its slope by the layer's sum. `turns` is overwritten."""
    if turns.device.type != "cpu" or turns.numel() < _FEWEST_FOR_POLYNOMIALS:
        angles = turns.mul_(math.tau)
        return angles.sin(), angles.cos().mul_(FREQUENCY) if with_slope else None
    # On a CPU, two polynomials take half the time of torch's exact functions.
    squares = turns.sub_(turns.round()).square()
    return turns.mul_(_polynomial(_SINE_PER_TURN, squares)), _polynomial(_SLOPE, squares) if with_slope else None


def _polynomial(coefficients: Sequence[Any], values: Tensor) -> Tensor:
    *lower, second, highest = coefficients
    total = torch.add(_constant(second), values, alpha=highest)
    for coefficient in reversed(lower):
        torch.addcmul(_constant(coefficient), total, values, out=total)
    return total


@cache
def _constant(value: float) -> Tensor:
    return torch.tensor(value)
