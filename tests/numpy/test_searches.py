"""Reductions that exit early, find an extremum in two passes, or count the bits of masks."""

import numpy as np
import pytest

import fusewise as fw

CPUS = ["host", "avx2"]
LENGTHS = [2, 31, 64, 257, 1000, 9000]


def list_positions(length):
    """Returns indices at the boundaries of vectors, iterations and blocks."""
    candidates = [0, 1, 15, 16, 63, 64, 255, 256, 1023, 1024, 2048, 8191, 8192, length - 33, length - 1]
    return sorted({index for index in candidates if 0 <= index < length})


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("method", "decisive"), [("any", True), ("all", False), ("argmax", True), ("argmin", False)]
)
def test_boolean_search_finds_the_first_decisive_element(cpu, method, decisive):
    kernel = fw.compile(f"x.{method}()", cpu=cpu)
    for length in [*LENGTHS, 1_000_003]:  # the last is split into tiles
        x = np.full(length, not decisive)
        assert kernel(x) == getattr(x, method)()
        for index in sorted({*list_positions(length), length // 2}, reverse=True):
            x[index] = decisive
            assert kernel(x) == getattr(x, method)(), (length, index)


@pytest.mark.parametrize("formula", ["(x > 0).any()", "(x > 0).argmax()", "(x > 0).argmax(axis=1)"])
def test_boolean_search_over_several_axes(formula):
    kernel = fw.compile(formula)
    base = np.zeros((500, 301), np.float32)
    for row, column in [(499, 5), (400, 300), (250, 1), (3, 200), (0, 300)]:
        base[row, column] = 1
        # The loops over the transposed view do not visit its indices in ascending order.
        for x in (base[:, 1:], base[:, 1:].T):
            np.testing.assert_array_equal(kernel(x), eval(formula))


def test_early_exit_does_not_hide_a_later_error():
    index = np.zeros(5000, np.int64)
    index[-1] = 7
    with pytest.raises(IndexError):
        fw.compile("(table[index] > 0).any()")(table=np.ones(3), index=index)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("method", "dtype"),
    [("argmax", "uint8"), ("argmin", "int32"), ("argmax", "float32"), ("argmin", "float64")],
)
def test_extremum_search_selects_the_first_of_equal_values(cpu, method, dtype):
    kernel = fw.compile(f"x.{method}()", cpu=cpu)
    is_float = np.dtype(dtype).kind == "f"
    low, high = (-np.inf, np.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    identity, extremum = (low, high) if method == "argmax" else (high, low)
    for length in LENGTHS:
        x = np.full(length, identity, dtype)
        assert kernel(x) == 0
        for value in [-0.0, 0.0, extremum, np.nan] if is_float else [5, extremum]:
            for index in reversed(list_positions(length)[1:]):
                x[index - (value == 0 and np.signbit(value))] = value
                assert kernel(x) == getattr(x, method)(), (length, index, value)


@pytest.mark.parametrize("cpu", CPUS)
def test_counts_of_masks(cpu):
    kernel = fw.compile("return count_nonzero(x, axis=-1), (x > 1).sum(axis=-1, dtype=uint8)", cpu=cpu)
    for shape in [(2,), (63,), (257,), (9000,), (20, 300)]:
        x = np.random.default_rng(0).integers(0, 4, shape, np.uint8)
        nonzero_count, wrapped_count = kernel(x)
        np.testing.assert_array_equal(nonzero_count, np.count_nonzero(x, axis=-1))
        np.testing.assert_array_equal(wrapped_count, (x > 1).sum(axis=-1, dtype=np.uint8))
