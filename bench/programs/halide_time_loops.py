"""Prints, as JSON, the time of a stencil of time_loops.py in Halide. It takes the name, size and step count.

A pipeline computes several sweeps on overlapped tiles, with vectors and threads. The fastest of a few
schedules is reported, one of which has a single sweep. Both fields have the same, constant boundary.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import halide as hl
import numpy as np

import time_loops

# The rank, and the schedules as (sweeps in a pipeline, tile extents from the innermost axis on).
SCHEDULES = {
    "jacobi_1d": (1, [(1, [8192]), (10, [1024])]),
    "jacobi_2d": (2, [(1, [0, 16]), (4, [0, 40]), (10, [512, 64])]),
    "heat_3d": (3, [(1, [0, 0, 2]), (2, [0, 24, 24]), (4, [0, 32, 56])]),
}
LANE_COUNT = 8


def compute_stencil(read: Callable[..., Any], rank: int) -> Any:
    """`read(axis, offset)` is a neighbour."""
    centre = read(0, 0)
    pairs = [(read(axis, -1), read(axis, 1)) for axis in range(rank)]
    if rank == 3:
        return sum((hl.f64(0.125) * (high - 2 * centre + low) for low, high in pairs), centre)
    return hl.f64(0.33333 if rank == 1 else 0.2) * sum((low + high for low, high in pairs), centre)


def compile_pipeline(shape: tuple[int, ...], sweep_count: int, tile: list[int]) -> Any:
    rank = len(shape)
    axes, inner = [hl.Var() for _ in shape], [hl.Var() for _ in shape]
    field = hl.ImageParam(hl.Float(64), rank)
    stages = [hl.BoundaryConditions.repeat_edge(field, [(0, extent) for extent in shape])]
    for _ in range(sweep_count):

        def read(axis: int, offset: int, source: Any = stages[-1]) -> Any:
            return source[tuple(index + offset * (k == axis) for k, index in enumerate(axes))]

        is_boundary = hl.cast(hl.Bool(), 0)
        for index, extent in zip(axes, shape, strict=True):
            is_boundary |= (index < 1) | (index > extent - 2)
        stages.append(stage := hl.Func())
        stage[tuple(axes)] = hl.select(is_boundary, read(0, 0), hl.likely(compute_stencil(read, rank)))
    output = stages[-1]
    for index, inner_index, extent, tile_extent in zip(axes, inner, shape, tile, strict=True):
        output.bound(index, 0, extent).split(index, index, inner_index, min(tile_extent or extent, extent))
    output.reorder(*inner, *axes).vectorize(inner[0], LANE_COUNT).parallel(axes[-1])
    for stage in stages[1:-1]:
        stage.store_at(output, axes[0]).vectorize(axes[0], LANE_COUNT)
        if rank == 1:
            stage.compute_at(output, axes[0]).store_in(hl.MemoryType.Stack)
        else:  # a sliding window along the outermost axis
            stage.compute_at(output, inner[-1])
    return output.compile_to_callable([field])


def measure_schedule(shape: tuple[int, ...], steps: int, sweep_count: int, tile: list[int]) -> float:
    pipeline = compile_pipeline(shape, sweep_count, tile)
    source, target = np.random.default_rng(0).random(shape), np.zeros(shape)
    buffers = [hl.Buffer(source), hl.Buffer(target)]
    pipeline(*buffers)
    if source.size <= 1_000_000:
        expected, other = source.copy(), source.copy()
        getattr(time_loops, sys.argv[1])((sweep_count + 1) // 2, expected, other)
        np.testing.assert_allclose(target, other if sweep_count % 2 else expected, 1e-9)
    samples: list[float] = []
    while len(samples) < 2 or sum(samples) < 0.2:
        start = time.perf_counter()
        for index in range(2 * steps // sweep_count):
            pipeline(buffers[index % 2], buffers[1 - index % 2])
        samples.append(time.perf_counter() - start)
    return min(samples) * 2 * steps / (2 * steps // sweep_count * sweep_count)


def main() -> None:
    name, size, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    rank, schedules = SCHEDULES.get(name, (1, []))
    shape = (round(size ** (1 / rank)),) * rank
    times = [measure_schedule(shape, steps, *schedule) for schedule in schedules]
    print(json.dumps({"halide": min(times)} if times else {}))


if __name__ == "__main__":
    main()
