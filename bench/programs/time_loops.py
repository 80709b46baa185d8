"""Simulations as users write them in NumPy. fusewise runs them under `jit`, unmodified.

Each takes a step count and its fields, and either updates the fields or returns new ones. A step of the
Jacobi and heat programs is two sweeps.
"""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

# The inputs are as in bench/league/workloads.toml: n is the size, and s its square root.
_CUBE = "round(n**(1/3))"
INPUTS = {
    "jacobi_1d": dict.fromkeys("ab", "float64 n 0 1"),
    "jacobi_2d": dict.fromkeys("ab", "float64 s,s 0 1"),
    "heat_3d": dict.fromkeys("ab", f"float64 {_CUBE},{_CUBE},{_CUBE} 0 1"),
    "fdtd_2d": dict.fromkeys(["ex", "ey", "hz"], "float64 s,s 0 1") | {"source": "float64 1000 0 1"},
    "wave": dict.fromkeys(["current", "previous"], "float32 s,s 0 1"),
    "gray_scott": {"u": "float64 s,s 0.5 1", "v": "float64 s,s 0 0.3"},
    "life": {"grid": "uint8 s,s 0 1.5"},
    "oscillators": dict.fromkeys("xv", "float64 n 0 1"),
}


def jacobi_1d(steps: int, a: Array, b: Array) -> None:
    for _ in range(steps):
        b[1:-1] = 0.33333 * (a[:-2] + a[1:-1] + a[2:])
        a[1:-1] = 0.33333 * (b[:-2] + b[1:-1] + b[2:])


def jacobi_2d(steps: int, a: Array, b: Array) -> None:
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
        a[1:-1, 1:-1] = 0.2 * (b[1:-1, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:] + b[2:, 1:-1] + b[:-2, 1:-1])


def diffuse_interior(u: Any) -> Any:
    centre = u[1:-1, 1:-1, 1:-1]
    return (
        0.125 * (u[2:, 1:-1, 1:-1] - 2.0 * centre + u[:-2, 1:-1, 1:-1])
        + 0.125 * (u[1:-1, 2:, 1:-1] - 2.0 * centre + u[1:-1, :-2, 1:-1])
        + 0.125 * (u[1:-1, 1:-1, 2:] - 2.0 * centre + u[1:-1, 1:-1, :-2])
        + centre
    )


def heat_3d(steps: int, a: Array, b: Array) -> None:
    for _ in range(steps):
        b[1:-1, 1:-1, 1:-1] = diffuse_interior(a)
        a[1:-1, 1:-1, 1:-1] = diffuse_interior(b)


def fdtd_2d(steps: int, ex: Array, ey: Array, hz: Array, source: Array) -> None:
    for t in range(steps):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


def sum_neighbours(u: Any) -> Any:
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]


def wave(steps: int, current: Array, previous: Array) -> tuple[Array]:
    for _ in range(steps):
        following = np.zeros_like(current)
        centre = current[1:-1, 1:-1]
        following[1:-1, 1:-1] = (
            2 * centre - previous[1:-1, 1:-1] + 0.2 * (sum_neighbours(current) - 4 * centre)
        )
        previous, current = current, following
    return (current,)


def compute_laplacian(u: Array) -> Any:
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


def gray_scott(steps: int, u: Array, v: Array) -> tuple[Array, Array]:
    for _ in range(steps):
        reaction = u * v * v
        u = u + 0.16 * compute_laplacian(u) - reaction + 0.035 * (1 - u)
        v = v + 0.08 * compute_laplacian(v) + reaction - 0.095 * v
    return u, v


def life(steps: int, grid: Array) -> tuple[Array]:
    for _ in range(steps):
        rows = grid + np.roll(grid, 1, 0) + np.roll(grid, -1, 0)
        neighbours = rows + np.roll(rows, 1, 1) + np.roll(rows, -1, 1) - grid
        grid = ((neighbours == 3) | ((grid == 1) & (neighbours == 2))).astype(np.uint8)
    return (grid,)


def oscillators(steps: int, x: Array, v: Array) -> None:
    for _ in range(steps):
        v -= 0.01 * (x + x * x * x)
        x += 0.01 * v
