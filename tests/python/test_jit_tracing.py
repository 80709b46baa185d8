"""Functions outside the formula language run with deferred array operations, and cannot tell."""

import contextlib
import copy
import ctypes
import dataclasses
import functools
import operator
import pickle
import sys
import threading
import traceback
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import scipy.special
import xarray as xr

import fusewise as fw

X = np.linspace(-2, 3, 4096)
GRID = X.reshape(64, 64)
STATE = {}


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, np.ndarray):
        assert (actual.strides, actual.flags.writeable) == (expected.strides, expected.flags.writeable)
    if isinstance(expected, np.ndarray | np.generic):
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)
    elif isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, dict):
        assert_same(list(actual.items()), list(expected.items()))
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected)
    elif dataclasses.is_dataclass(expected):
        assert_same(vars(actual), vars(expected))
    else:
        assert actual == expected


def assert_matches_function(function, *arguments, **options):
    """Compares the results and the final arguments."""
    expected_arguments, actual_arguments = copy.deepcopy(arguments), copy.deepcopy(arguments)
    with np.errstate(all="ignore"):
        assert_same(fw.jit(function, **options)(*actual_arguments), function(*expected_arguments))
    assert_same(actual_arguments, expected_arguments)


class Pair(NamedTuple):
    low: np.ndarray
    high: np.ndarray


@dataclasses.dataclass
class Model:
    gain: float

    def __post_init__(self):
        self.__offset = 1.0

    @property
    def squared_gain(self):
        return self.gain**2

    def __call__(self, x):
        self.__offset += 1
        return x * self.squared_gain + self.__offset


class ShiftedModel(Model):
    def __call__(self, x):
        return super().__call__(x) - 1


def scale_values(x, /, *factors, mode="product", **unused):
    for factor in factors:
        x = x * factor if mode == "product" else x + factor
    return x


def run_prologue(x, weights=None):
    x = np.atleast_1d(np.asarray(x, dtype=float))
    if not isinstance(x, np.ndarray) or x.dtype.kind != "f" or np.ndim(x) != 1:
        raise TypeError
    xp = x.__array_namespace__()
    with np.errstate(divide="ignore"):
        try:
            y = xp.exp(-x) * len(x)
        finally:
            y = y + (1 if weights is None else weights)
    return {"y": y, "shape": y.shape}


def use_containers(x):
    powers = [x**k for k in range(2, 5)]
    first, second, third = powers[0], *powers[1:]
    named = {name: value + 1 for name, value in zip("ab", (second, third), strict=True)}
    return sum(2 * value for value in named.values()) - first


def use_callables(x):
    halve = functools.partial(scale_values, mode="product")
    return ShiftedModel(2.0)(halve(*(x, 0.5), **{"other": 1})) + (lambda y: scipy.special.erf(y))(x)


def update_temporaries(x):
    y = np.empty_like(x)
    y[...] = 1
    y += x
    y *= y
    np.add(y, 2, out=y)
    return y


@pytest.mark.parametrize("function", [run_prologue, use_containers, use_callables, update_temporaries])
def test_python_constructs_leave_one_kernel(function):
    assert_matches_function(function, X, strict=True)
    report = fw.jit(function).explain(X)
    # Another thread, such as one that an earlier test has left, could see the store in `Model.__call__`.
    has_other_threads = len(sys._current_exceptions()) > 1
    assert (
        len(report.parts) == report.kernels == (2 if function is use_callables and has_other_threads else 1)
    )


def inspect_pending_value(x):
    y = x * 2
    return (
        type(y) is np.ndarray,
        bytes(memoryview(x + 1)[:2]),
        f"{x - 1}",
        (x * 3).tolist()[5],
        list(x + 4)[:2],
        4.0 in x * 2 - 2,
        pickle.loads(pickle.dumps(y)),
        Pair(y, y + 1),
        (x + 5).flags.owndata,
        -1 < (x + 2)[:1] < 1,
    )


def update_through_views(x):
    y = x * 2
    before = y + 0
    view = y[1:]
    view += y[:-1]
    y[::2] = 0
    y[3] = 7
    flat = y.reshape(-1)
    flat *= 3
    return before, view, y, view.base is y


def update_input_of_pending_value(x):
    alias = x[::-1]
    first = x + 1
    alias[0] = 100
    second = x + 1
    x[:10].sort()
    third = x + 1
    np.copyto(alias, 5.0)
    fourth = x + 1
    x -= first
    x[1:] = x[:-1] * 2
    return first, second, third, fourth, x


def use_masks(x):
    y, is_positive = np.zeros_like(x), x > 0
    selected = x[is_positive]
    y[is_positive] = np.sqrt(selected) + selected
    y[~is_positive] = 2 * x[~is_positive]
    y[x > 2] += 1
    x[y > 3] = np.nan
    is_positive[:] = False
    return y, selected * 2, len(x[x < -1] + 1), (y[y > 1] * 2).sum()


def use_memory_orders(x):
    transposed = (x * 2).T
    return transposed + 1, (transposed + 1).copy(), transposed + x, transposed.ravel(), transposed.sum(axis=0)


def cast_out_of_range(x):
    y = np.where(x > 2.9, np.nan, x * 1000)
    return y.astype(np.uint8), y.astype(int), (y * 1e8).astype(np.int32)


def call_other_libraries(x):
    spectrum = np.fft.rfft(np.sort(x * x) + 1)
    return np.abs(spectrum) * 2, (x + 1) @ (x - 1), np.random.default_rng(1).normal(x * 2) + 1


def return_aliases(x):
    y = x + 1
    return x, y, y, 3, x.shape


def leave_loops(x):
    total = 0
    for index in range(100):
        if index % 3:
            continue
        total += index
        if index > 70:
            break
    else:
        total = -1
    while total > 5:
        total //= 1.1
    else:
        x = x + total
    return x * index, [index * 2 for index in range(100)]


def iterate_to_convergence(x):
    root = np.ones_like(x)
    while np.abs(root * root - x * x - 1).max() > 1e-9:
        root = (root + (x * x + 1) / root) / 2
    return root


def mutate_in_callbacks(x):
    @contextlib.contextmanager
    def clear_afterwards():
        yield
        x[:] = 0

    def generate():
        for value in (1, 2):
            x[:] = value
            yield value

    with clear_afterwards():
        first = x + 1
    return first, [x * value for value in generate()]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (inspect_pending_value, X),
        (update_through_views, X),
        (update_input_of_pending_value, X),
        (use_masks, X),
        (use_memory_orders, GRID),
        (cast_out_of_range, X),
        (call_other_libraries, X),
        (return_aliases, X),
        (leave_loops, X),
        (iterate_to_convergence, X),
        (mutate_in_callbacks, X),
        (lambda x: x.sum() if x.max() > 2 else x, X),
        (lambda x: x * 2 + x, [1, 2]),
        (lambda x: x * 2 + 1, 3),
        (lambda s: s.shift(1) * np.exp(s.to_numpy() * 2), pd.Series(X, name="x")),
        (np.linalg.norm, X),
    ],
)
def test_result_and_arguments_match(function, x):
    assert_matches_function(function, x)


def test_aliases_stay_aliases():
    x, first, second, *_ = fw.jit(return_aliases)(X)
    assert x is X and first is second
    assert fw.jit(lambda x: x[1:])(X).base is X.base


def gather_then_log(x, index, log):
    try:
        y = (x * 2)[index + 1]
        log.append("gathered")
    except IndexError as error:
        log.append(str(error))
        y = x - 1
    return y


def test_an_error_on_data_precedes_later_side_effects():
    for offset in (-1, 0):
        assert_matches_function(gather_then_log, X, np.arange(len(X)) + offset, [])


@pytest.mark.parametrize(
    ("function", "error_type"),
    [
        (lambda x: (x + 1) + x[1:], ValueError),
        (lambda x: x.astype(np.uint8) + 300, OverflowError),
        (lambda x: 2 ** (x * 2).astype(int), ValueError),
        (lambda x: operator.iadd(x.astype(int), 0.5), TypeError),
        (lambda x: (x + 1).absent, AttributeError),
    ],
)
def test_exceptions_are_numpys(function, error_type):
    with pytest.raises(error_type) as expected:
        function(X)
    with pytest.raises(error_type) as actual:
        fw.jit(function)(X)
    assert (actual.type, str(actual.value)) == (expected.type, str(expected.value))
    frames = [traceback.extract_tb(info.tb)[1:] for info in (actual, expected)]
    assert frames[0] == frames[1]


def store_then_fail(x):
    STATE["result"] = x * 2
    raise KeyError


def test_a_stored_value_is_computed_despite_an_exception():
    with pytest.raises(KeyError):
        fw.jit(store_then_fail)(X)
    assert_same(STATE.pop("result"), X * 2)


def test_errstate_raises_numpys_error():
    def take_logarithm(x):
        with np.errstate(all="raise"):
            return np.log(x)

    with pytest.raises(FloatingPointError):
        fw.jit(take_logarithm)(X)
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        fw.jit(lambda x: np.log(x))(X)


def warn_if_negative(x):
    if np.any(x < 0):
        warnings.warn("negative", stacklevel=2)
    return x + 1


def test_a_warning_points_at_the_caller():
    with pytest.warns(UserWarning, match="negative") as caught:
        fw.jit(warn_if_negative)(X)
    assert caught[0].filename == __file__


def test_another_thread_sees_a_computed_value():
    is_done, seen = threading.Event(), []

    def poll():
        while "result" not in STATE:
            is_done.wait(0.001)
        seen.append(STATE.pop("result").copy())

    def publish(x):
        STATE["result"] = x * 2
        while not seen:
            pass

    thread = threading.Thread(target=poll)
    thread.start()
    fw.jit(publish)(X)
    thread.join()
    assert_same(seen, [X * 2])


def relax(x, step_count):
    x = np.asarray(x)
    for step in range(step_count):
        x = x * 0.5 + step
    return x


def test_a_long_loop_compiles_its_body_once():
    jitted, compilation_count = fw.jit(relax), fw.statistics().compilations
    for step_count in (100, 1001):
        assert_same(jitted(X, step_count), relax(X, step_count))
    assert fw.statistics().compilations <= compilation_count + 1


def rectify(x):
    return x if x > 0 else 0.0


def test_a_callee_branches_for_each_element():
    assert_same(fw.jit(lambda x: np.sort(rectify(x - 1)))(X), np.maximum(X - 1, 0))


def test_a_method_is_bound():
    class Scaler:
        gain = 3

        @fw.jit
        def apply(self, x):
            return x * self.gain

    assert_same(Scaler().apply(X), 3 * X)


def sort_between_kernels(x):
    y = np.exp(x) + 1
    ordered = np.sort(y)
    x += ordered * 2


def test_explain_lists_kernels_and_fallbacks():
    x = X.copy()
    report = fw.jit(sort_between_kernels).explain(x)
    assert_same(x, X)
    first_line = sort_between_kernels.__code__.co_firstlineno
    assert [part.locations[0] for part in report.parts] == [(__file__, first_line + k) for k in (1, 2, 3)]
    assert [part.name for part in report.fallbacks] == ["np.sort"]
    assert 0 < sum(map(report.get_time_share, report.parts)) <= 1
    assert "ordered = np.sort(y)" in repr(report)


def test_strict_raises_in_place_of_a_fallback():
    x = X.copy()
    with pytest.raises(fw.UnsupportedError, match=r"(?s)np\.sort.*ordered = "):
        fw.jit(strict=True)(sort_between_kernels)(x)
    assert_same(x, X)


def test_a_function_outside_the_language_is_pickled_by_reference():
    assert_same(pickle.loads(pickle.dumps(fw.jit(run_prologue)))(X), run_prologue(X))


def smooth_into(x, y, weight):
    for index in range(1, len(x)):
        y[index] = weight * y[index - 1] + x[index]


def smooth_and_return(x, y, weight):
    result = np.zeros_like(x)
    for index in range(1, len(x)):
        result[index] = weight * result[index - 1] + x[index]
    y += result
    return y, result


@pytest.mark.parametrize("function", [smooth_into, smooth_and_return])
def test_a_loop_over_an_index_is_one_formula(function):
    assert_matches_function(function, X[:50], np.ones(50), 0.5)
    assert [part.name for part in fw.jit(function).explain(X[:50], np.ones(50), 0.5).parts] == ["kernel"]
    actual, expected = np.arange(51.0), np.arange(51.0)
    fw.jit(function)(actual[1:], actual[:-1], 0.5)
    function(expected[1:], expected[:-1], 0.5)
    assert_same(actual, expected)


def combine_columns(frame):
    heat = np.exp(frame["a"] * 0.5) - frame["b"] ** 2
    return heat, np.where((heat > 0) & (frame["a"] < 1), heat, 0.0), frame["a"] + 1


def test_operations_on_series_are_fused():
    frame = pd.DataFrame({"a": X, "b": X[::-1]}, index=np.arange(len(X)) * 3)
    assert_same(fw.jit(combine_columns)(frame), combine_columns(frame))
    assert fw.jit(combine_columns).explain(frame).kernels == 1
    assert_matches_function(lambda a, b: [a + b, str(a.name)], pd.Series(X), pd.Series(X)[::-1])


def test_operations_on_data_arrays_are_fused():
    def convert(a, unit):
        return np.sqrt(a * a + {"m": 1}[unit]).sel(t=slice(2, 5))

    array = xr.DataArray(GRID, dims=("t", "y"), coords={"t": np.arange(64)}, name="a", attrs={"units": "m"})
    xr.testing.assert_identical(fw.jit(convert)(array, "m"), convert(array, "m"))
    assert fw.jit(convert).explain(array, "m").kernels == 1


class Namespace:
    def __getattr__(self, name):
        return getattr(np, name)


def store_through_functions(x):
    xp, y = Namespace(), np.zeros(x.shape)
    np.putmask(y, x > 2, np.nan)
    xp.divide(1, x, out=y, where=x < -1)
    np.copyto(y, x * 3, where=xp.abs(x) < 0.5)
    np.clip(y, -0.8, 1, out=y)
    np.place(y, y > 0.9, 5)
    return y


def store_masked_columns(x):
    result, is_selected = np.zeros(x.shape), x[:, 0] > 0
    result[is_selected, 1] = x[is_selected, 2] - x[is_selected, -1]
    return result


@pytest.mark.parametrize(
    ("function", "x"), [(store_through_functions, X), (store_masked_columns, X.reshape(-1, 4))]
)
def test_masked_updates_are_deferred(function, x):
    assert_matches_function(function, x, strict=True)
    assert len(fw.jit(function, strict=True).explain(x).parts) == 1


def validate_midway(x):
    y = np.array(x)
    scaled = np.exp(x)
    if np.any(y > 10):
        raise ValueError
    return y + scaled


def test_validation_stores_no_pending_value():
    assert_matches_function(validate_midway, X)
    check, _ = fw.jit(validate_midway).explain(X).parts
    assert "exp" not in check.report.ir("frontend")


def test_a_changing_exponent_compiles_once():
    function = fw.jit(
        lambda x, exponent: np.asarray(x, order="C") ** exponent + x**2 + np.abs(x) ** 1.3, strict=True
    )
    for _ in range(2):  # the first call may be interpreted
        function(X + 3, 1.1)
    compilation_count = fw.statistics().compilations
    assert_same(function(X + 3, 1.7), function.python_function(X + 3, 1.7))
    assert fw.statistics().compilations == compilation_count


def test_eager_arithmetic_overwrites_only_temporaries():
    def combine(z):
        named = z * 2
        return (named + 1) * z - 1j / (z * z), named, (z.real + 1) + 1j, 2 - (z + z)

    assert_matches_function(combine, np.linspace(1, 2, 40_000) * (1 + 1j))


def test_a_small_call_does_not_disable_later_large_ones():
    def add_one(x):
        return [np.sqrt(x) + 1, str(x.dtype)]

    jitted = fw.jit(add_one)
    for _ in range(2):
        assert_same(jitted(np.ones(3)), add_one(np.ones(3)))
    fw.release_caches()
    assert_same(jitted(X + 3), add_one(X + 3))
    assert fw.statistics().plans == 1


def test_a_branch_in_a_loop_over_an_index_keeps_the_type_of_each_arm():
    def raise_floor(levels):
        result = np.zeros(len(levels))
        for index in range(len(levels)):
            level = levels[index] if levels[index] > 128 else 200
            result[index] = level + 100
        return result

    assert_matches_function(raise_floor, np.array([3, 130, 7], np.uint8))


class Buffer:
    """Its array does not keep it alive."""

    def __init__(self, memory):
        self._memory = memory
        self.array = np.ctypeslib.as_array(
            memory.ctypes.data_as(ctypes.POINTER(ctypes.c_double)), memory.shape
        )

    def __del__(self):
        self._memory[:] = 0


def read_before_finalizers(x, y):
    def read_buffer():
        buffer = Buffer(x)
        return buffer.array * 2

    first, buffer = read_buffer(), Buffer(y)
    second = y * 2
    del buffer
    return first, second


def test_a_finalizer_does_not_change_a_pending_operand():
    assert_matches_function(read_before_finalizers, X, X + 1)


class PositiveMeta(type):
    def __instancecheck__(cls, array):
        return bool((array > 0).all())


class TotalError(Exception):
    def __init__(self):
        super().__init__(STATE.pop("result").sum())


class Hashed:
    def __init__(self, array):
        self.array = array

    def __hash__(self):
        self.total = self.array.sum()
        return 0


def read_caller_variable(name):
    return sys._getframe(1).f_locals[name].copy()


def call_implicitly(x, positive_class):
    STATE["result"] = x * 2
    try:
        raise TotalError
    except TotalError as error:
        total = error.args[0]
    (hashed,) = {Hashed(x * 3)}
    named = x + 1
    doubled = named * 2
    return (
        total,
        hashed.total,
        isinstance(x + 3, positive_class),
        dict([(x * 2)[:2]]),
        read_caller_variable("named"),
        doubled,
    )


def test_implicit_calls_read_computed_elements():
    assert_matches_function(call_implicitly, X + 1, PositiveMeta("Positive", (), {}))


def test_a_store_to_one_row_does_not_fill_the_others():
    def start_history(x):
        history = np.zeros((64, len(x)))
        before = history[5] + history.sum(axis=0) if x[0] > 0 else 0
        history[3] = x * 2
        return before, history

    for x in (X, X + 3):
        assert_matches_function(start_history, x)
    assert f"[64,{len(X)}]" not in fw.jit(start_history).explain(X).ir("frontend")
