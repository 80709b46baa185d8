"""One step of each program of time_loops.py, for `jax.lax.fori_loop`: the next value of each input."""

from typing import Any

import jax.numpy as jnp

from time_loops import diffuse_interior, sum_neighbours

Fields = tuple[Any, ...]


def jacobi_1d(_: Any, a: Any, b: Any) -> Fields:
    b = b.at[1:-1].set(0.33333 * (a[:-2] + a[1:-1] + a[2:]))
    return a.at[1:-1].set(0.33333 * (b[:-2] + b[1:-1] + b[2:])), b


def jacobi_2d(_: Any, a: Any, b: Any) -> Fields:
    b = b.at[1:-1, 1:-1].set(0.2 * (a[1:-1, 1:-1] + sum_neighbours(a)))
    return a.at[1:-1, 1:-1].set(0.2 * (b[1:-1, 1:-1] + sum_neighbours(b))), b


def heat_3d(_: Any, a: Any, b: Any) -> Fields:
    b = b.at[1:-1, 1:-1, 1:-1].set(diffuse_interior(a))
    return a.at[1:-1, 1:-1, 1:-1].set(diffuse_interior(b)), b


def fdtd_2d(t: Any, ex: Any, ey: Any, hz: Any, source: Any) -> Fields:
    ey = jnp.concatenate([jnp.full_like(ey[:1], source[t]), ey[1:] - 0.5 * (hz[1:] - hz[:-1])])
    ex = ex - jnp.pad(0.5 * (hz[:, 1:] - hz[:, :-1]), ((0, 0), (1, 0)))
    hz = hz - jnp.pad(0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]), ((0, 1), (0, 1)))
    return ex, ey, hz, source


def wave(_: Any, current: Any, previous: Any) -> Fields:
    centre = current[1:-1, 1:-1]
    return jnp.pad(
        2 * centre - previous[1:-1, 1:-1] + 0.2 * (sum_neighbours(current) - 4 * centre), 1
    ), current


def _compute_laplacian(u: Any) -> Any:
    return jnp.roll(u, 1, 0) + jnp.roll(u, -1, 0) + jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1) - 4 * u


def gray_scott(_: Any, u: Any, v: Any) -> Fields:
    reaction = u * v * v
    return (
        u + 0.16 * _compute_laplacian(u) - reaction + 0.035 * (1 - u),
        v + 0.08 * _compute_laplacian(v) + reaction - 0.095 * v,
    )


def life(_: Any, grid: Any) -> Fields:
    rows = grid + jnp.roll(grid, 1, 0) + jnp.roll(grid, -1, 0)
    neighbours = rows + jnp.roll(rows, 1, 1) + jnp.roll(rows, -1, 1) - grid
    return (((neighbours == 3) | ((grid == 1) & (neighbours == 2))).astype(jnp.uint8),)


def oscillators(_: Any, x: Any, v: Any) -> Fields:
    v = v - 0.01 * (x + x * x * x)
    return x + 0.01 * v, v
