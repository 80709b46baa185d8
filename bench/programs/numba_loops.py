"""The programs of programs.toml as hand-written loops, which versus_peers.py compiles with Numba.

Each loop is parallel unless a dependency makes it serial, and leaves out NumPy's checks of indices and NaN.
"""

from typing import Any

import numpy as np
from numba import get_num_threads, prange

Array = np.ndarray[Any, Any]
# These sum floats in an inner loop, which Numba vectorises only if it may reassociate.
REASSOCIATED_LOOPS = {"masked_mean", "residual", "block_mean"}


def fill_by_slices(x: Array) -> Array:
    y = np.empty_like(x)
    for i in prange(len(x) - 2):
        y[i + 1] = 0.5 * (x[i + 2] - x[i])
    y[0], y[-1] = x[1] - x[0], x[-1] - x[-2]
    return y


def masked_update(x: Array) -> Array:
    y = np.empty_like(x)
    for i in prange(len(x)):
        y[i] = np.sqrt(x[i]) if x[i] > 0 else np.float32(0.1) * x[i]
    return y


def jacobi_step(u: Array) -> Array:
    v = np.empty_like(u)
    rows, columns = u.shape
    for j in range(columns):
        v[0, j], v[-1, j] = u[0, j], u[-1, j]
    for i in prange(rows - 2):
        v[i + 1, 0], v[i + 1, -1] = u[i + 1, 0], u[i + 1, -1]
        for j in range(columns - 2):
            v[i + 1, j + 1] = 0.25 * (u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2])
    return v


def periodic_laplace(u: Array) -> Array:
    v = np.empty_like(u)
    rows, columns = u.shape
    four = np.float32(4)
    for i in prange(rows):
        above, row, below = u[(np.int64(i) - 1) % rows], u[i], u[(np.int64(i) + 1) % rows]
        for j in range(columns - 2):
            v[i, j + 1] = above[j + 1] + below[j + 1] + row[j] + row[j + 2] - four * row[j + 1]
        v[i, 0] = above[0] + below[0] + row[-1] + row[1] - four * row[0]
        v[i, -1] = above[-1] + below[-1] + row[-2] + row[0] - four * row[-1]
    return v


def padded_gradient(u: Array) -> Array:
    v = np.empty_like(u)
    rows, columns = u.shape
    for i in prange(rows):
        above, row, below = u[max(np.int64(i) - 1, 0)], u[i], u[min(np.int64(i) + 1, rows - 1)]
        for j in range(columns - 2):
            v[i, j + 1] = np.sqrt((below[j + 1] - above[j + 1]) ** 2 + (row[j + 2] - row[j]) ** 2)
        v[i, 0] = np.sqrt((below[0] - above[0]) ** 2 + (row[1] - row[0]) ** 2)
        v[i, -1] = np.sqrt((below[-1] - above[-1]) ** 2 + (row[-1] - row[-2]) ** 2)
    return v


def block_mean(u: Array) -> Array:
    v = np.empty((u.shape[0] // 4, u.shape[1] // 4), u.dtype)
    for i in prange(v.shape[0]):
        for j in range(v.shape[1]):
            total = np.float32(0)
            for row in range(4):
                for column in range(4):
                    total += u[4 * i + row, 4 * j + column]
            v[i, j] = total / np.float32(16)
    return v


def table_lookup(table: Array, i: Array, j: Array, w: Array) -> Array:
    y = np.empty_like(w)
    for k in prange(len(w)):
        y[k] = w[k] * table[i[k], j[k]]
    return y


def interpolation(x: Array, xp: Array, fp: Array) -> Array:
    y = np.empty_like(x)
    slopes = np.diff(fp) / np.diff(xp)
    for i in prange(len(x)):
        value = min(max(x[i], xp[0]), xp[-1])
        low, length = 0, len(xp) - 1
        while length > 1:
            half = length // 2
            low += half * (xp[low + half] <= value)
            length -= half
        y[i] = slopes[low] * (value - xp[low]) + fp[low]
    return y


def tax_brackets(x: Array, limits: Array, rates: Array) -> Array:
    y = np.empty_like(x)
    for i in prange(len(x)):
        bracket = 0
        for k in range(len(limits)):
            bracket += limits[k] < x[i]
        y[i] = x[i] * rates[bracket]
    return y


def path_length(dx: Array, dy: Array) -> Array:
    y = np.empty_like(dx)
    total = 0.0
    for i in range(len(dx)):
        total += np.sqrt(dx[i] * dx[i] + dy[i] * dy[i])
        y[i] = total
    return y


def drawdown(x: Array) -> Array:
    y = np.empty_like(x)
    peak = x[0]
    for i in range(len(x)):
        peak = max(peak, x[i])
        y[i] = 1 - x[i] / peak
    return y


def smoothing(x: Array) -> Array:
    y = np.empty_like(x)
    rows, columns = x.shape
    task_count = get_num_threads()
    for task in prange(task_count):
        start, stop = task * columns // task_count, (task + 1) * columns // task_count
        for j in range(start, stop):
            y[0, j] = x[0, j]
        for i in range(1, rows):
            previous, source, target = y[i - 1, start:stop], x[i, start:stop], y[i, start:stop]
            for j in range(len(source)):
                target[j] = 0.9 * previous[j] + 0.1 * source[j]
    return y


def moving_mean(x: Array) -> Array:
    y = np.empty(len(x) - 9)
    for i in prange(len(y)):
        total = 0.0
        for k in range(10):
            total += x[i + k]
        y[i] = total / 10
    return y


def fir_filter(x: Array, taps: Array) -> Array:
    y = np.empty_like(x)
    for i in prange(len(x) - 6):
        total = np.float32(0)
        for k in range(7):
            total += x[i + k] * taps[6 - k]
        y[i + 3] = total
    for i in (0, 1, 2, len(x) - 3, len(x) - 2, len(x) - 1):
        y[i] = 0
        for k in range(max(0, 3 - i), min(7, len(x) + 3 - i)):
            y[i] += x[i + k - 3] * taps[6 - k]
    return y


def dilation(u: Array) -> Array:
    v = np.empty((u.shape[0] - 2, u.shape[1] - 2), u.dtype)
    for i in prange(v.shape[0]):
        for j in range(v.shape[1]):
            largest = u[i, j]
            for row in range(3):
                for column in range(3):
                    largest = max(largest, u[i + row, j + column])
            v[i, j] = largest
    return v


def histogram(x: Array) -> Any:
    task_count = get_num_threads()
    counts = np.zeros((task_count, 112), np.int64)  # padded, so that tasks share no cache line
    for task in prange(task_count):
        for value in x[task * len(x) // task_count : (task + 1) * len(x) // task_count]:
            if -0.9 <= value <= 0.9:
                counts[task, min(int((value + 0.9) * (100 / 1.8)), 99)] += 1
    return counts.sum(axis=0)[:100]


def group_sums(group: Array, x: Array) -> Any:
    task_count = get_num_threads()
    sums = np.zeros((task_count, group.max() + 1))
    for task in prange(task_count):
        for i in range(task * len(x) // task_count, (task + 1) * len(x) // task_count):
            sums[task, group[i]] += x[i] * x[i]
    return sums.sum(axis=0)


def histogram2d(x: Array, y: Array) -> Any:
    task_count = get_num_threads()
    counts = np.zeros((task_count, 64, 64))
    for task in prange(task_count):
        for i in range(task * len(x) // task_count, (task + 1) * len(x) // task_count):
            if 0 <= x[i] <= 1 and 0 <= y[i] <= 1:
                counts[task, min(int(x[i] * 64), 63), min(int(y[i] * 64), 63)] += 1
    return counts.sum(axis=0)


def filter_values(x: Array) -> Array:
    task_count = get_num_threads()
    offsets = np.zeros(task_count + 1, np.int64)
    for task in prange(task_count):
        part, count = x[task * len(x) // task_count : (task + 1) * len(x) // task_count], 0
        for i in range(len(part)):
            count += part[i] > 0
        offsets[task + 1] = count
    offsets = np.cumsum(offsets)
    y = np.empty(offsets[-1], x.dtype)
    for task in prange(task_count):
        position, end, i = offsets[task], offsets[task + 1], np.int64(task * len(x) // task_count)
        while position < end:  # the store is unconditional, which avoids mispredicted branches
            y[position] = np.float32(2) * x[i]
            position += x[i] > 0
            i += 1
    return y


def find_peaks(x: Array) -> Array:
    task_count, length = get_num_threads(), len(x) - 2
    offsets = np.zeros(task_count + 1, np.int64)
    for task in prange(task_count):
        part, count = x[task * length // task_count : (task + 1) * length // task_count + 2], 0
        for i in range(len(part) - 2):
            count += (part[i + 1] > part[i]) & (part[i + 1] > part[i + 2])
        offsets[task + 1] = count
    offsets = np.cumsum(offsets)
    y = np.empty(offsets[-1], np.int64)
    for task in prange(task_count):
        position, end, i = offsets[task], offsets[task + 1], np.int64(task * length // task_count)
        while position < end:
            y[position] = i + 1
            position += (x[i + 1] > x[i]) & (x[i + 1] > x[i + 2])
            i += 1
    return y


def masked_mean(x: Array, quality: Array) -> float:
    total, count = 0.0, 0
    for i in prange(len(x)):
        value, is_selected = x[i], quality[i] > 0.3
        total += value if is_selected else 0.0
        count += is_selected
    return total / count


def rigid_transform(points: Array, rotation: Array, shift: Array) -> Array:
    y = np.empty_like(points)
    for i in prange(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        for k in range(3):
            y[i, k] = a * rotation[k, 0] + b * rotation[k, 1] + c * rotation[k, 2] + shift[k]
    return y


def residual(a: Array, x: Array, b: Array) -> Array:
    y = np.empty_like(b)
    for i in prange(len(b)):
        total = 0.0
        for j in range(len(x)):
            total += a[i, j] * x[j]
        y[i] = b[i] - total
    return y


def distances(a: Array, b: Array) -> Array:
    y = np.empty((len(a), len(b)))
    columns = np.ascontiguousarray(b.T)
    for i in prange(len(a)):
        p, q, r = a[i, 0], a[i, 1], a[i, 2]
        for j in range(len(b)):
            y[i, j] = np.sqrt((p - columns[0, j]) ** 2 + (q - columns[1, j]) ** 2 + (r - columns[2, j]) ** 2)
    return y
