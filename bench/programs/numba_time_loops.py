"""The programs of time_loops.py as parallel loops, with no temporary array and no modulo in an inner loop."""

from typing import Any

import numba
import numpy as np
from numba import prange

Array = np.ndarray[Any, Any]
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "cache": True}


def _compile_parallel(function: Any) -> Any:
    return numba.njit(function, parallel=True, **_OPTIONS)


def _compile_inline(function: Any) -> Any:
    return numba.njit(function, inline="always", **_OPTIONS)


@_compile_parallel
def jacobi_1d(steps: int, a: Array, b: Array) -> None:
    """Numba vectorises the inner loop over a block, but not a `prange` over the elements."""
    block_length = 8192
    for _ in range(2 * steps):
        for block in prange((len(a) - 3) // block_length + 1):
            start = block * block_length
            source, target = a[start : start + block_length + 2], b[start : start + block_length + 2]
            for i in range(len(source) - 2):
                target[i + 1] = 0.33333 * (source[i] + source[i + 1] + source[i + 2])
        a, b = b, a


@_compile_parallel
def jacobi_2d(steps: int, a: Array, b: Array) -> None:
    for _ in range(2 * steps):
        for i in prange(len(a) - 2):
            above, row, below, target = a[i], a[i + 1], a[i + 2], b[i + 1]
            for j in range(len(row) - 2):
                target[j + 1] = 0.2 * (row[j + 1] + row[j] + row[j + 2] + below[j + 1] + above[j + 1])
        a, b = b, a


@_compile_parallel
def heat_3d(steps: int, a: Array, b: Array) -> None:
    for _ in range(2 * steps):
        for i in prange(len(a) - 2):
            for j in range(a.shape[1] - 2):
                row, target = a[i + 1, j + 1], b[i + 1, j + 1]
                front, back, above, below = a[i, j + 1], a[i + 2, j + 1], a[i + 1, j], a[i + 1, j + 2]
                for k in range(len(row) - 2):
                    centre = row[k + 1]
                    target[k + 1] = (
                        0.125 * (back[k + 1] - 2.0 * centre + front[k + 1])
                        + 0.125 * (below[k + 1] - 2.0 * centre + above[k + 1])
                        + 0.125 * (row[k + 2] - 2.0 * centre + row[k])
                        + centre
                    )
        a, b = b, a


@_compile_parallel
def fdtd_2d(steps: int, ex: Array, ey: Array, hz: Array, source: Array) -> None:
    rows, columns = ex.shape
    for t in range(steps):
        for j in range(columns):
            ey[0, j] = source[t]
        for i in prange(rows):
            if i > 0:
                for j in range(columns):
                    ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
            for j in range(columns - 1):
                ex[i, j + 1] -= 0.5 * (hz[i, j + 1] - hz[i, j])
        for i in prange(rows - 1):
            for j in range(columns - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


@_compile_parallel
def wave(steps: int, current: Array, previous: Array) -> tuple[Array]:
    buffers = (np.empty_like(current), np.empty_like(current))
    two, four, factor = np.float32(2), np.float32(4), np.float32(0.2)
    for step in range(steps):
        following = buffers[step % 2]
        for j in range(current.shape[1]):
            following[0, j] = following[-1, j] = 0
        for i in prange(len(current) - 2):
            above, row, below = current[i], current[i + 1], current[i + 2]
            old, target = previous[i + 1], following[i + 1]
            if step < 2:
                for j in range(len(row)):
                    target[j] = old[j]
            for j in range(len(row) - 2):
                neighbours = below[j + 1] + above[j + 1] + row[j + 2] + row[j]
                target[j + 1] = two * row[j + 1] - target[j + 1] + factor * (neighbours - four * row[j + 1])
            target[0] = target[-1] = 0
        previous, current = current, following
    return (current,)


@_compile_inline
def _react(u: Array, v: Array, up: int, i: int, down: int, left: int, j: int, right: int) -> tuple[Any, Any]:
    reaction = u[i, j] * v[i, j] * v[i, j]
    u_laplacian = u[up, j] + u[down, j] + u[i, left] + u[i, right] - 4 * u[i, j]
    v_laplacian = v[up, j] + v[down, j] + v[i, left] + v[i, right] - 4 * v[i, j]
    return (
        u[i, j] + 0.16 * u_laplacian - reaction + 0.035 * (1 - u[i, j]),
        v[i, j] + 0.08 * v_laplacian + reaction - 0.095 * v[i, j],
    )


@_compile_parallel
def gray_scott(steps: int, u: Array, v: Array) -> tuple[Array, Array]:
    rows, last = len(u), u.shape[1] - 1
    buffers = (np.empty_like(u), np.empty_like(u), np.empty_like(u), np.empty_like(u))
    for step in range(steps):
        new_u, new_v = buffers[step % 2], buffers[step % 2 + 2]
        for i in prange(rows):
            up, down = (i + rows - 1) % rows, (i + 1) % rows
            new_u[i, 0], new_v[i, 0] = _react(u, v, up, i, down, last, 0, 1)
            for j in range(last - 1):
                new_u[i, j + 1], new_v[i, j + 1] = _react(u, v, up, i, down, j, j + 1, j + 2)
            new_u[i, last], new_v[i, last] = _react(u, v, up, i, down, last - 1, last, 0)
        u, v = new_u, new_v
    return u, v


@_compile_inline
def _update_cell(above: Array, row: Array, below: Array, left: int, j: int, right: int) -> Any:
    sides = above[left] + row[left] + below[left] + above[right] + row[right] + below[right]
    neighbours = np.uint8(sides + above[j] + below[j])
    return (neighbours == 3) | ((row[j] == 1) & (neighbours == 2))


@_compile_parallel
def life(steps: int, grid: Array) -> tuple[Array]:
    rows, last = len(grid), grid.shape[1] - 1
    buffers = (np.empty_like(grid), np.empty_like(grid))
    for step in range(steps):
        following = buffers[step % 2]
        for i in prange(rows):
            above, row, below = grid[(i + rows - 1) % rows], grid[i], grid[(i + 1) % rows]
            following[i, 0] = _update_cell(above, row, below, last, 0, 1)
            for j in range(last - 1):
                following[i, j + 1] = _update_cell(above, row, below, j, j + 1, j + 2)
            following[i, last] = _update_cell(above, row, below, last - 1, last, 0)
        grid = following
    return (grid,)


@_compile_parallel
def oscillators(steps: int, x: Array, v: Array) -> None:
    """A block stays in L1 for all steps, and its elements are vectorised."""
    block_length = 512
    for block in prange((len(x) + block_length - 1) // block_length):
        positions = x[block * block_length : (block + 1) * block_length]
        velocities = v[block * block_length : (block + 1) * block_length]
        for _ in range(steps):
            for i in range(len(positions)):
                position = positions[i]
                velocities[i] -= 0.01 * (position + position * position * position)
                positions[i] = position + 0.01 * velocities[i]
