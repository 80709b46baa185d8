"""Complex arrays and numbers in chunked calls."""

import numpy as np
import pytest

from chunking import check_chunked_call


@pytest.mark.parametrize(
    "formula",
    [
        "return z * exp(k * x), abs(z)**2",
        "return (z - z.mean(0)) / z.std(), (z * z.conj()).sum(), z.prod(1), z.max(1)",
        "y = z.copy(); y[1:] -= z[:-1] * k; return y, concatenate([z, x]), roll(z, 1, 0).T",
        "return z.cumsum(0), z[[3, 0, 7]]",
    ],
)
def test_complex_formula(formula):
    x = np.arange(36.0).reshape(9, 4) / 8
    inputs = {"x": x, "z": x - 1j * x[::-1], "k": 0.5 - 2j}
    check_chunked_call(formula, inputs, {"z": ((4, 0, 5), (4,))}, rtol=1e-13)
