"""A `jit` function gives the values, dtypes, shapes and labels that the function itself gives."""

import collections

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fusewise as fw

BYTES = np.array([200, 3, 7], np.uint8)
SINGLES = np.array([1.0, 2.0, 4.0], np.float32)
MATRIX = np.ones((2, 3))
SERIES = pd.Series([1.0, np.nan, 4.0], name="first")
OTHER_SERIES = pd.Series([1.0, 2.0, 3.0], name="second")
GRID = xr.DataArray(np.arange(9.0).reshape(3, 3), dims=("t", "y"), name="grid", attrs={"units": "m"})
WEIGHTS = xr.DataArray([1.0, 2.0, 4.0], dims="t", name="weights", attrs={"units": "s"})
NESTED = [[1.0, 2], [3.0, 4]]
MIXED = [1] + [0.5] * 19
POINT = collections.namedtuple("Point", "x y")(1.0, 2.0)


def assert_matches_function(function, *arguments, jitted=None):
    actual, expected = (jitted or fw.jit(function))(*arguments), function(*arguments)
    assert type(actual) is type(expected)
    if isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected)
    elif isinstance(expected, xr.DataArray):
        xr.testing.assert_identical(actual, expected)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def assign_in_branch(a, b, flag):
    result = a
    if not flag:
        result = b
    return result * 2


def return_in_branches(a, b, flag):
    if flag > 2:
        return -b
    elif flag > 0 and flag != 2:
        return a + a
    return b.sum() * b


@pytest.mark.parametrize(
    "function", [assign_in_branch, return_in_branches, lambda a, b, flag: (a if flag == 1 else b).max()]
)
@pytest.mark.parametrize(
    ("a", "b"), [(BYTES, SINGLES), (SINGLES, MATRIX), (SERIES, OTHER_SERIES), (WEIGHTS, GRID)]
)
def test_a_branch_on_a_number_keeps_the_type_of_its_arm(function, a, b):
    jitted = fw.jit(function)
    for flag in (1, 0, 3, 2, 1, True, False, 1.0, np.int32(1), np.int32(0), np.float64(0)):
        assert_matches_function(function, a, b, flag, jitted=jitted)


def test_a_branch_between_equal_types_compiles_once():
    jitted = fw.jit(assign_in_branch)
    jitted(SINGLES, SINGLES + 1, True)
    compilation_count = fw.statistics().compilations
    assert_matches_function(assign_in_branch, SINGLES, SINGLES + 1, False, jitted=jitted)
    assert fw.statistics().compilations == compilation_count


def sum_nested_items(x, k):
    total = x * 0
    for index in range(2):
        total = total + x * NESTED[k][index]
    return total


@pytest.mark.parametrize("x", [BYTES, SINGLES])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: np.array(NESTED[k] * 2),
        lambda x, k: np.array(NESTED[k] + NESTED[0]),
        lambda x, k: x * NESTED[k][k],
        lambda x, k: x * MIXED[k],
        lambda x, k: x * sum(NESTED[0][k:]) + max(NESTED[0] + NESTED[1]),
        lambda x, k: x * (bool(k) + bool(k + 1)),
        lambda x, k: x * round(x.mean()),
        lambda x, k: x * sum(NESTED[0][1:], k) + sum([x, x], start=k),
        lambda x, k: sum(x) * x + sum(x > k) * 0.5,
        lambda x, k: sum(x + 100) * x,
        lambda x, k: x * bool([0, k]) + bool([]),
        lambda x, k: x * any([[0], [k]]) * max([[1, 9], [2, 0]])[k],
        lambda x, k: x.sum() if k == 0 or 1 / k > 1 else x,
        lambda x, k: x / k if k != 0 and 1 / k > 0.4 else x,
        lambda x, k: x.max() if bool(k) else x,
    ],
)
def test_python_numbers_stay_weak(function, x):
    for k in (0, 1):
        assert_matches_function(function, x, k)


def test_a_nested_list_under_a_loop_index_stays_weak():
    assert_matches_function(sum_nested_items, SINGLES, 1)


def test_a_returned_named_tuple_keeps_its_type():
    def get_point():
        return POINT

    assert fw.jit(get_point)() is POINT


def add_in_place(a, b):
    total = a.copy()
    total += b
    return total


@pytest.mark.parametrize(
    ("function", "a", "b"),
    [
        (lambda a, b: a / np.sqrt(len(a)) + b.max(), pd.Series(SINGLES), MATRIX),
        (lambda a, b: b * a + np.multiply(a, b), pd.Series(BYTES), np.int64(100)),
        (lambda a, b: np.maximum(a, b), pd.Series(SINGLES), np.float64(2)),
        (lambda a, b: np.isnan(np.sinc(a).sum()) * b, SERIES, OTHER_SERIES),
        (lambda a, b: a.max() * b, pd.Index(SERIES), SINGLES.astype(float)),
        (lambda a, b: round(a > 2), SERIES, 0),
        (add_in_place, SERIES, OTHER_SERIES),
        (lambda a, b: np.maximum(a, b), GRID, WEIGHTS),
        (lambda a, b: a.mean(axis=1) * b, GRID, WEIGHTS),
        (lambda a, b: ((a * b).sum(axis=1) / b).sum(), GRID, WEIGHTS),
    ],
)
def test_labelled_arrays_follow_their_library(function, a, b):
    assert_matches_function(function, a, b)


def test_a_text_keeps_the_rules_of_a_transposed_series():
    assert fw.evaluate("s.T.sum() + np.squeeze(s).sum()", {"s": SERIES}) == 10


def test_a_text_rejects_dimensions_that_a_reduction_has_misaligned():
    with pytest.raises(fw.FormulaValueError, match="keepdims"):
        fw.evaluate("(a.mean(axis=1) * w).sum()", {"a": GRID, "w": WEIGHTS})


def reassign_after_definition(x):
    scale = 1

    def multiply(value, scale=scale):
        return value * scale

    scale = 2
    return multiply(x) * scale


def update_array_without_axes(x):
    total = np.zeros(())
    alias = total
    total += 1
    return alias * x


def compare_around_comment(x):
    return (
        x  # the lower bound (exclusive)
        > 3 & x
        < 5
    )


@pytest.mark.parametrize("function", [reassign_after_definition, update_array_without_axes])
def test_a_function_that_the_language_could_misread_runs_in_python(function):
    assert_matches_function(function, BYTES)


def test_an_ambiguous_comparison_does_not_run_for_each_element():
    with pytest.raises(ValueError, match=r"(?s)truth value.*parenthes"):
        fw.jit(compare_around_comment)(BYTES)


def test_select_rejects_a_choice_that_its_dtype_cannot_hold():
    with pytest.raises(fw.FormulaOverflowError):
        fw.evaluate("select([x > 5, x > 0], [x, 300])", {"x": BYTES})


def test_the_second_argument_of_the_builtin_sum_is_not_an_axis():
    assert_matches_function(lambda x: sum(x, 1), np.arange(4).reshape(2, 2))


@pytest.mark.parametrize("max_turns", [0, 1e6, 2**70, None])
def test_an_invalid_iteration_limit_is_named(max_turns):
    with pytest.raises(fw.FormulaValueError, match="max_turns"):
        fw.compile("x + 1", max_turns=max_turns)
