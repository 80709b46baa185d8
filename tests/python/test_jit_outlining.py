"""A loop over an index is compiled even if the function around it has no translation."""

import dataclasses
import linecache

import numpy as np
import pytest
from test_jit_tracing import assert_matches_function

import fusewise as fw

X = np.linspace(1, 2, 400)


@dataclasses.dataclass
class Filter:
    weight: float
    history: np.ndarray

    def smooth(self, x):
        x = np.asarray(x, dtype=float)
        self.history[0] = x[0]
        for index in range(1, len(x)):
            self.history[index] = self.weight * self.history[index - 1] + x[index]
        return {"last_index": index, "mean": np.median(self.history)}


def smooth_with_filter(x):
    smoother = Filter(0.5, np.zeros(len(x)))
    return smoother.smooth(x), smoother


def sweep_rows(x):
    grid = np.sort(x).reshape(2, -1)
    for row in range(2):
        grid[row] += np.median(grid[row])
        for column in range(grid.shape[1] - 2, -1, -1):
            grid[row, column] += grid[row, column + 1] / 3
    return grid


def accumulate_scalar(x):
    total, x = 0.0, np.sort(x)
    for index in range(len(x)):
        total = total * 0.5 + x[index]
    return {"total": total}


def eliminate_columns(x):
    matrix = np.sort(x).reshape(20, 20) + np.eye(20)
    for row in range(3):
        for column in range(row + 1, 20):
            matrix[row, column] -= matrix[row, :row] @ matrix[:row, column] / 4
    return matrix


def limit_growth(x):
    levels = np.sort(x)
    for index in range(1, len(x)):
        levels[index] = min(levels[index], levels[index - 1] * 1.001, 1.3)
    return {"levels": levels}


@pytest.mark.parametrize(
    "function", [smooth_with_filter, sweep_rows, accumulate_scalar, eliminate_columns, limit_growth]
)
def test_a_loop_is_compiled(function):
    assert_matches_function(function, X)
    kernels = [part for part in fw.jit(function).explain(X).parts if part.report]
    assert any(linecache.getline(*part.locations[0]).lstrip().startswith("for ") for part in kernels)


class Counter:
    read_count = 0

    @property
    def weight(self):
        self.read_count += 1
        return 0.5


def read_property(x):
    counter = Counter()
    for index in range(1, len(x)):
        x[index] += counter.weight * x[index - 1]
    return counter.read_count


def update_alias(x):
    reversed_view = x[::-1]
    for index in range(len(x)):
        x[index] = reversed_view[index] * 2
    return str(x.dtype)


def skip_unbound_variable(x):
    if x[0] < 0:
        offset = 1
    for index in range(len(x)):
        if x[index] < 0:
            x[index] += offset
    return str(x.dtype)


def stop_at_index_error(x):
    try:
        for index in range(len(x)):
            x[index] = x[index + 3] * 2
    except IndexError:
        return index


def swap_buffers(x):
    x = x[:71]
    first, second = np.sort(x), np.zeros_like(x)
    original = first
    for _ in range(len(x)):
        second[1:] = first[:-1] + 1
        first, second = second, first
    return first, second, first is original


def keep_python_numbers(x):
    count, last = 0, 0.0
    for index in range(len(x)):
        if x[index] > 5:
            last = x[index]
        count += 1
    return {"count": count, "last": last}


@pytest.mark.parametrize(
    "function",
    [
        read_property,
        update_alias,
        skip_unbound_variable,
        stop_at_index_error,
        swap_buffers,
        keep_python_numbers,
    ],
)
def test_a_loop_keeps_its_meaning(function):
    assert_matches_function(function, X)
