"""One pair of each kind, with default settings. The benchmarks run them all."""

import pytest

from benchmarks.pair_list import read_pairs
from neuralreg import register


@pytest.mark.parametrize(("name", "limit_mm"), [("dirlab05", 1.33), ("followup", 1.5), ("liver18b", 2.5)])
def test_landmark_error(real_data, name, limit_mm):
    pair = read_pairs(real_data)[name]
    result = register(**pair.files)
    assert pair.errors_mm(result.fixed_to_moving)["expert"].mean() < limit_mm
    assert result.record["qc"]["folded_share"] == 0
