"""Runs a formula's text as NumPy code, and compares fusewise's results with NumPy's."""

import math
import textwrap
import warnings

import numpy as np
import pytest
import scipy.special

import fusewise as fw

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]
SPECIAL = ["erf", "erfc", "gammaln", "expit", "logit", "xlogy"]
ERRORS = (np.exceptions.AxisError, IndexError, OverflowError, TypeError, ValueError)

NAMES = {name: getattr(np, name) for name in np.__all__ if name not in ("abs", "pow", "divmod")}
NAMES |= {name: getattr(scipy.special, name) for name in SPECIAL}
NAMES |= {"np": np, "math": math, "scipy": scipy, "special": scipy.special}


def make_edge_values(dtype):
    """Returns the values of `dtype` at which its operations change behaviour."""
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits
        values = {0, 1, 2, 3, 7, bits - 1, bits, 100, high // 2 + 1, high - 1, high, low, low + 1, -1, -2, -7}
        return np.array(sorted(value for value in values if low <= value <= high), dtype)
    info = np.finfo(dtype)
    magnitudes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        0.1,
        0.5,
        1,
        1.5,
        2.5,
        3,
        100.25,
        2048,
        info.max,
        np.inf,
    ]
    return np.array([*magnitudes, *(-float(size) for size in magnitudes), np.nan], dtype)


def make_edge_value_pairs(first, second):
    return [grid.ravel() for grid in np.meshgrid(make_edge_values(first), make_edge_values(second))]


def make_small_integers(shape, dtype="float64", seed=0):
    """Returns small integer values, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def make_python_function(source, names):
    body = textwrap.dedent(source).strip()
    if "return" not in body:
        body = "return " + body
    scope = dict(NAMES)
    exec(f"def formula({', '.join(names)}):\n{textwrap.indent(body, '    ')}", scope)
    return scope["formula"]


def evaluate_with_numpy(source, inputs):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return as_tuple(make_python_function(source, inputs)(**inputs))


def evaluate_with_fusewise(source, inputs, **options):
    kernel = fw.compile(source, **options)
    return as_tuple(kernel(*(inputs[name] for name in kernel.input_names)))


def assert_same(actual, expected, description="", ulp=0, signed_zeros=True):
    """Compares dtype, shape and values to within `ulp`. All NaNs compare equal."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype.newbyteorder("="), expected.shape), description
    is_mismatch = actual != expected
    if actual.dtype.kind == "f":
        with np.errstate(all="ignore"):
            ulp_size = np.spacing(np.minimum(np.abs(expected), np.finfo(expected.dtype).max / 2)).astype(
                np.longdouble
            )
            is_mismatch &= ~(np.abs(actual.astype(np.longdouble) - expected) <= ulp * ulp_size)
        is_mismatch &= ~(np.isnan(actual) & np.isnan(expected))
        if signed_zeros:
            is_mismatch |= (actual == 0) & (expected == 0) & (np.signbit(actual) != np.signbit(expected))
    mismatch_indices = np.flatnonzero(is_mismatch)[:5]
    assert not is_mismatch.any(), (
        f"{description}: at indices {mismatch_indices}, "
        f"actual {actual.flat[mismatch_indices]}, expected {expected.flat[mismatch_indices]}"
    )


def expect_same_error(error, source, inputs):
    with pytest.raises(next(kind for kind in ERRORS if isinstance(error, kind))) as caught:
        evaluate_with_fusewise(source, inputs)
        pytest.fail(f"NumPy rejects {source}: {error}")
    assert isinstance(caught.value, fw.Error), source


def check_formula(source, ulp=0, **inputs):
    for actual, expected in zip(
        evaluate_with_fusewise(source, inputs), evaluate_with_numpy(source, inputs), strict=True
    ):
        assert_same(actual, expected, source, ulp)


def evaluate_with_both(expressions, inputs):
    """Yields (expression, fusewise's result, NumPy's result), using one kernel for all expressions.

    For an expression that NumPy rejects, it asserts that fusewise raises the same error class.
    """
    expected_by_expression = {}
    for expression in expressions:
        try:
            (expected_by_expression[expression],) = evaluate_with_numpy(expression, inputs)
        except ERRORS as error:
            expect_same_error(error, expression, inputs)
    if expected_by_expression:
        yield from zip(
            expected_by_expression,
            evaluate_with_fusewise(", ".join(expected_by_expression), inputs),
            expected_by_expression.values(),
            strict=True,
        )


def check_expressions(expressions, ulp=0, signed_zeros=True, **inputs):
    for expression, actual, expected in evaluate_with_both(expressions, inputs):
        assert_same(actual, expected, expression, ulp, signed_zeros)
