"""From evidence to the error bound."""

import pytest
import torch

from neuralreg.inr.bound.model import uncalibrated


def bound(foretold, wrinkle):
    """Under a network that foretells the same everywhere."""
    rows, layer = torch.zeros(1, 4), torch.zeros(5, 1)
    rows[0, 3], layer[-1] = torch.tensor([wrinkle, foretold]).log()
    return float(uncalibrated([layer], rows))


def test_a_wrinkle_in_the_field_widens_the_bound():
    assert bound(2.0, wrinkle=2.0) > 2 * bound(2.0, wrinkle=0.1)


def test_a_smooth_field_does_not_narrow_a_wide_bound():
    assert bound(10.0, wrinkle=0.1) == pytest.approx(10, rel=0.01)
