"""Series and DataArrays have the semantics of pandas and xarray."""

import itertools
import linecache

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.special
import xarray as xr

import fusewise as fw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INDEX = [3, 2, 1, 0]
SERIES = {
    "a": pd.Series([1.0, np.nan, -4.0, 2.5], INDEX, name="a"),
    "b": pd.Series([0.0, 3.0, 1.0, 2.0], INDEX, name="b"),
    "k": pd.Series([5, 0, -3, 2], INDEX, name="a"),
}
GRID = np.array([[1.0, np.nan, 3.0], [7.0, 5.0, -2.0], [0.0, 4.0, 9.0]])
COORDINATES = {"x": [10, 20, 30], "y": [1, 2, 3]}
ARRAYS = {
    "a": xr.DataArray(GRID, COORDINATES, ("x", "y"), "a", {"units": "m", "source": "survey"}),
    "b": xr.DataArray(GRID[::-1] + 1, COORDINATES, ("y", "x"), "b", {"units": "s"}),
    "k": xr.DataArray([5, 0, -3], {"x": COORDINATES["x"], "level": 7}, "x", "a"),
}
REDUCTIONS = ["sum", "prod", "mean", "var", "std", "min", "max", "any", "all"]
# These are compiled for both libraries.
COMPILED = [
    *(
        "a * 2 + 1",
        "b * a",
        "a + k",
        "k * b",
        "np.exp(a) > b",
        "np.floor(b * 1.8)",
        "k // 2",
        "abs(a).round(1)",
    ),
    *(
        "np.clip(k / 2, 0, 2)",
        "scipy.special.erf(a)",
        "k.astype(float)",
        "a - np.std(a)",
        "a / a.std(ddof=2)",
    ),
    *(f"b * a.{name}()" for name in REDUCTIONS),
    *(f"b * np.{name}(a * k)" for name in REDUCTIONS),
    *("(k > 0) & k", "a + k.argmax()", "b + np.where(a > 0, a, np.nan).sum()", "b + (a * np.nan).any()"),
]
# These may run uncompiled, in pandas or xarray.
POSSIBLY_UNCOMPILED = [
    *("a[::-1] * 2", "a + a[::-1]", "a / a[0]", "a[1:] - a[:-1]", "np.flip(a) + a", "a.T + b", "10 // k"),
    *("7 % k", "np.clip(b, np.nan, 2)", "b + sum(a)", "b + a.argmax()", "-(a > 0)", "np.diff(a)"),
    *("a + b.sum(axis=0)", "a - a.mean(axis=a.ndim - 1)", "(k * b).sum(axis=0) + a", "np.asarray(b) * a"),
]
FILE_NUMBERS = itertools.count()


def make_function(expression):
    text, name = f"def function(a, b, k):\n    return {expression}\n", f"<labelled {next(FILE_NUMBERS)}>"
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    scope = {"np": np, "scipy": scipy}
    exec(compile(text, name, "exec"), scope)
    return scope["function"]


def assert_identical(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected, rtol=1e-13)
    elif isinstance(expected, xr.DataArray):
        xr.testing.assert_allclose(actual, expected, rtol=1e-13)
        xr.testing.assert_identical(actual.copy(data=expected.data), expected)
        assert actual.dtype == expected.dtype
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-13, strict=True)


@pytest.mark.parametrize("inputs", [SERIES, ARRAYS], ids=["pandas", "xarray"])
@pytest.mark.parametrize("expression", COMPILED + POSSIBLY_UNCOMPILED)
def test_jit_matches_python_function(expression, inputs):
    function = make_function(expression)
    try:
        expected = function(**inputs)
    except (TypeError, ValueError) as error:
        with pytest.raises(type(error)):
            fw.jit(function)(**inputs)
    else:
        assert_identical(fw.jit(function)(**inputs), expected)


@pytest.mark.parametrize("inputs", [SERIES, ARRAYS], ids=["pandas", "xarray"])
@pytest.mark.parametrize("expression", COMPILED)
def test_evaluate_matches_python_function(expression, inputs):
    assert_identical(fw.evaluate(expression, inputs), make_function(expression)(**inputs))


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize(
    "expression", ["b.sum(axis=0) + 0 * a.sum()", "(k * b).mean(axis=1)", "(b * a).max(axis=0)"]
)
def test_axis_refers_to_operand_dimensions(expression, on_dask):
    inputs = {name: array.chunk(2) if on_dask else array for name, array in ARRAYS.items()}
    assert_identical(fw.evaluate(expression, inputs).compute(), make_function(expression)(**ARRAYS))


@pytest.mark.parametrize(
    ("expression", "expected_message"),
    [
        ("a[::-1]", "by label"),
        ("a / a[0]", "by label"),
        ("flip(a)", "by label"),
        ("10 // k", "divided by zero"),
        ("a.argmax()", "NaN"),
    ],
)
def test_formula_that_pandas_would_compute_differently_is_rejected(expression, expected_message):
    with pytest.raises(fw.UnsupportedError, match=expected_message):
        fw.evaluate(expression, SERIES)


def test_reordered_unlabelled_values_have_no_index():
    result = fw.evaluate("asarray(b)[::-1]", SERIES)
    np.testing.assert_array_equal(result, [2.0, 1.0, 3.0, 0.0], strict=True)
    assert type(result) is np.ndarray


def test_per_element_branches_preserve_labels():
    @fw.jit
    def center_positive(a):
        result = 0.0
        if a > 0 or np.isnan(a):
            result = a
        return result - result.mean()

    expected = SERIES["a"].clip(lower=0)
    assert_identical(center_positive(SERIES["a"]), expected - expected.mean())


def test_failed_fallback_raises_kernel_error():
    with pytest.raises(fw.UnsupportedError, match="by label"):
        fw.jit(lambda a: a[0] if a > 0 else a)(SERIES["a"])


def test_different_indexes():
    first, second = pd.Series([1.0, 2.0], ["p", "q"]), pd.Series([10.0, 20.0], ["q", "p"])
    assert_identical(fw.jit(lambda a, b: a + b)(first, second), first + second)
    for other in (da.zeros(2), xr.DataArray([0.0, 0.0])):
        with pytest.raises(fw.FormulaValueError, match="different indexes"):
            fw.compile("a + b + c")(first, second, other)


def test_series_reduction_skips_nan_with_dask_operand():
    result = fw.compile("lazy + a.mean()")(da.zeros(4, chunks=2), SERIES["a"])
    np.testing.assert_allclose(result.compute(), SERIES["a"].mean(), rtol=1e-15)
