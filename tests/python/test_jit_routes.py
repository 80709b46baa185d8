"""The way in which a `jit` call runs depends on its arguments, and does not show in its outcome."""

import math

import numpy as np
import pytest
import scipy.special

import fusewise as fw

X = np.linspace(1, 2, 4096)


class Settings:
    table = None


SETTINGS = Settings()


def read_table():
    return np.asarray(SETTINGS.table)


def count_plans(function, *arguments):
    fw.release_caches()
    function(*arguments)
    return fw.statistics().plans


def test_a_grown_global_is_compiled_from_its_first_call():
    jitted = fw.jit(lambda scale: {"result": read_table() * scale + 1})
    SETTINGS.table = X[:4]
    assert [count_plans(jitted, 2.0) for _ in range(3)] == [0, 0, 0]
    SETTINGS.table = X
    assert [count_plans(jitted, 2.0) for _ in range(3)] == [1, 1, 1]


def test_a_size_that_follows_from_a_float_is_compiled_from_its_first_call():
    jitted = fw.jit(lambda step: {"result": np.ones(int(1 / step)) * 2 + 1})
    assert [count_plans(jitted, step) for step in (0.25, 0.25, 1e-4)] == [0, 0, 1]


def test_equal_calls_give_equal_bits_if_a_size_follows_from_an_element():
    jitted = fw.jit(lambda sizes: {"result": np.exp(X[: int(sizes[0])]) ** 1.7})
    jitted(np.array([4]))
    assert len({jitted(np.array([4096]))["result"].tobytes() for _ in range(130)}) == 1


def average_above(x, threshold):
    total, count = 0.0, 0
    for index in range(len(x)):
        if x[index] > threshold:
            total += x[index]
            count += 1
    return x - total / count


def take_roots(x, threshold):
    roots = np.zeros(len(x))
    for index in range(len(x)):
        roots[index] = math.sqrt(x[index] - threshold)
    return roots


def divide_by_root(x, threshold):
    return x / math.sqrt(x.max() - threshold)


@pytest.mark.parametrize(
    ("function", "error_type"),
    [(average_above, ZeroDivisionError), (take_roots, ValueError), (divide_by_root, ValueError)],
)
def test_a_translation_raises_pythons_arithmetic_errors(function, error_type):
    jitted = fw.jit(function)
    with pytest.raises(error_type) as caught:
        jitted(X, 5.0)
    assert not isinstance(caught.value, fw.Error)
    assert count_plans(jitted, X, 0.5) > 0
    np.testing.assert_allclose(jitted(X, 0.5), function(X, 0.5), rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.longlong, np.ulonglong])
def test_long_long_keeps_its_scalar_type(dtype):
    x = np.arange(4096, dtype=dtype)
    for function in (lambda x: x.sum(), lambda x: (x * 2).max(), lambda x: (x + 1)[3]):
        result, expected = fw.jit(function)(x), function(x)
        assert (type(result), result) == (type(expected), expected)


def test_polygamma_is_deferred():
    def compute_trigamma(x):
        return {"result": scipy.special.polygamma(1, x + 1)}

    np.testing.assert_allclose(
        fw.jit(compute_trigamma, strict=True)(X)["result"], compute_trigamma(X)["result"], rtol=1e-13
    )


def test_an_update_of_dates_keeps_their_unit():
    def delay(times, delays):
        shifted = times + np.timedelta64(1, "s")
        shifted += delays
        return {"shifted": shifted, "later": shifted + np.timedelta64(1, "s")}

    times, delays = np.arange(4096).astype("datetime64[s]"), np.full(4096, 1500, "timedelta64[ms]")
    actual, expected = fw.jit(delay)(times, delays), delay(times, delays)
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, strict=True)
