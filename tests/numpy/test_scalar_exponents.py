"""`x ** k` with an exponent that is an argument."""

import numpy as np
import pytest
from oracle import assert_same, make_edge_values

import fusewise as fw


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_exponents_give_the_bits_of_numpy(dtype):
    x = np.concatenate([make_edge_values(dtype), np.random.default_rng(0).normal(size=200).astype(dtype)])
    for k in (2, 0.5, -1, 1, 0):
        with np.errstate(all="ignore"):
            assert_same(fw.evaluate("x ** k"), x**k, f"k = {k}")


def test_integer_exponents_are_correctly_rounded():
    x = np.concatenate([np.arange(1.0, 12.0), np.random.default_rng(0).uniform(-4, 4, 40)])
    for k in range(-15, 16):
        ratios = [value.as_integer_ratio()[:: 1 if k >= 0 else -1] for value in x.tolist()]
        expected = [numerator ** abs(k) / denominator ** abs(k) for numerator, denominator in ratios]
        assert fw.evaluate("x ** k").tolist() == expected, k


def test_a_new_exponent_compiles_nothing():
    kernel, x = fw.compile("x ** k + 1"), np.ones(300_000)
    kernel(x, 7.0)
    compilation_count = fw.statistics().compilations
    for k in (2.0, 0.5, -1.0, 3.0, 2.7):
        kernel(x, k)
    assert fw.statistics().compilations == compilation_count
