"""Complex numbers under `jit`, and in labelled arrays and tensors."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fusewise as fw

T = np.linspace(-2, 3, 50_000)
Z = T * np.exp(3j * T)


def demodulate(z, t):
    parts = {"baseband": z * np.exp(-2j * np.pi * 0.3 * t)}
    mixed = parts["baseband"] * z.conj() + (1 - 2j)
    return mixed.real * mixed.imag, np.angle(mixed), abs(mixed) ** 2, np.sqrt(mixed) / np.complex64(2j)


def update_components(z, t):
    w = z * 2 + t
    real = w.real
    w *= 1j
    w.imag[::2] = 0
    real += 1
    return w, real, np.imag(w), np.real(t + 1), np.imag(t + 1)


def reduce_spectrum(z, t):
    power = (z * z.conjugate()).real
    return power.sum(), (z * t).mean(), np.vdot(z * 2, z), np.cumsum(z / 9), np.clip(z * 2, 0, 1)


def fill_mandelbrot(z, t):
    counts = np.zeros(300, np.int64)
    for index in range(300):
        w = 0j
        while counts[index] < 20 and abs(w) <= 2:
            w = w * w + complex(t[index * 100], 0.3)
            counts[index] += 1
    return (counts,)


@pytest.mark.parametrize("function", [demodulate, update_components, reduce_spectrum, fill_mandelbrot])
def test_jit_matches_the_function(function):
    jitted = fw.jit(function)
    for _ in range(2):
        for actual, expected in zip(jitted(Z, T), function(Z, T), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-12, 1e-9, strict=True)
            assert actual.strides == expected.strides


def test_jit_fuses_complex_operations():
    assert fw.jit(demodulate).explain(Z, T).kernels == 1


def test_jit_runs_a_branch_on_each_element():
    @fw.jit
    def reflect(z, center):
        return z if abs(z - center) < 1 else 1 / z.conjugate()

    np.testing.assert_allclose(reflect(Z, 1j), np.where(abs(Z - 1j) < 1, Z, 1 / Z.conj()), 1e-14)


def test_labelled_arrays():
    values = np.array([1 + 2j, complex(1, np.nan), -3j])
    series, array = pd.Series(values, list("abc")), xr.DataArray(values, {"x": [3, 4, 5]})
    kernel = fw.compile("return abs(z * 2j), z.sum(), z.mean()")
    for labelled, assert_equal in (
        (series, pd.testing.assert_series_equal),
        (array, xr.testing.assert_allclose),
    ):
        magnitudes, total, mean = kernel(labelled)
        assert_equal(magnitudes, abs(labelled * 2j))
        assert (total, mean) == (labelled.sum(), labelled.mean())
    xr.testing.assert_identical(fw.compile("z.real")(array), array.real)
    xr.testing.assert_identical(fw.compile("z.conj()")(array), array.conj())
    grid = xr.DataArray(Z[:9].reshape(3, 3), dims=("x", "y"))
    xr.testing.assert_allclose(fw.compile("a.real + np.imag(b)")(grid, grid.T), grid.real + grid.T.imag)
