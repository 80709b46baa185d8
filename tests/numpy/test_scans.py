"""Cumulative sums and `ufunc.accumulate`, compared with NumPy."""

import numpy as np
import pytest
from oracle import check_expressions, check_formula, make_edge_values, make_small_integers

import fusewise as fw

EXACT_UFUNCS = [
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "fmax", "fmin"),
    *("logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"),
]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64"])
def test_accumulate(dtype):
    values = make_edge_values(dtype)
    values = values[~((values == 0) & np.signbit(values))]  # NumPy's maximum of 0 and -0 depends on the CPU
    a = np.random.default_rng(0).choice(values, (6, 40))
    check_expressions([f"np.{name}.accumulate(a)" for name in EXACT_UFUNCS], a=a)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_float_scans_have_the_bits_of_numpy(dtype):
    x = np.random.default_rng(0).normal(size=(70, 301)).astype(dtype)
    x[0, 0] = -0.0
    check_formula("cumsum(x), 2 * cumsum(x * x, axis=1), x.cumprod(0), np.subtract.accumulate(x, -1)", x=x)


def test_long_integer_scans():
    check_formula(
        "cumsum(x), np.maximum.accumulate(cumsum(x > 0) - 9 * x)", x=make_small_integers(200_003, "int32")
    )


def test_logaddexp_accumulate():
    x = np.array([[-np.inf, -np.inf, 3, 800, 801, np.inf], [5, 4, 6, 2, np.nan, 1]])
    # Each of at most five steps is within 2 ULP, and does not amplify earlier errors.
    check_formula("np.logaddexp.accumulate(x, 1), np.logaddexp2.accumulate(x, 1)", ulp=10, x=x)


def test_axes_and_dtypes():
    check_expressions(
        [
            "cumsum(a, -2)",
            "cumsum(a.T)",
            "cumsum(a / 2, 0, np.int8)",
            "cumprod(a, axis=2, dtype=np.float32)",
            "cumsum(a, dtype=bool)",
            "cumsum(a[:0], 1)",
            "cumsum(a[:1], 0)",
            "cumsum(3, axis=-1)",
            "nancumsum(a / a, 1)",
            "nancumprod(2 * a / a, 1)",
            "cumulative_sum(a, axis=1, include_initial=True)",
            "cumulative_prod(a[0, 0, :0], include_initial=True)",
            "np.add.accumulate(a[0, 0], None)",
            "np.add.accumulate(a, (1,))",
            "cumsum(a, 3)",
            "cumulative_sum(a)",
            "np.add.accumulate(a, None)",
            "np.add.accumulate(a, (0, 1))",
            "np.add.accumulate(a[0, 0, 0])",
            "np.logical_or.accumulate(a, dtype=np.int8)",
        ],
        a=make_small_integers((3, 4, 5), "int16"),
    )


def test_scan_of_a_series_is_refused():
    pandas = pytest.importorskip("pandas")
    with pytest.raises(fw.Error, match="`cumsum` of a Series"):
        fw.compile("cumsum(s)")(pandas.Series([1.0, np.nan, 2.0]))


def test_scan_does_not_fuse_with_results_for_each_row():
    source = """totals = np.einsum('...i,...i->...', y, y // 2) % 13
peaks = np.maximum.accumulate(y, 2)
totals[totals // 2 < 2] = np.flip(totals)[totals // 2 < 2] + 1
return totals, peaks"""
    y = np.random.default_rng(0).integers(-9, 10, (4, 9, 33)).astype(float)
    check_formula(source, y=y)
