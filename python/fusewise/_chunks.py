"""Chooses the chunk grid of a stage's domain, and builds the tasks that read operands with other chunks."""

import bisect
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array.core as da
import numpy as np
from dask.array import chunk
from dask.array.core import normalize_chunks
from dask.base import tokenize
from dask.blockwise import blockwise
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from dask.utils import parse_bytes

from ._native import Operand, Stage
from ._stages import Shape
from ._tasks import make_chunk_pieces
from ._views import AffineView, is_axis_aligned, make_slice

Chunks = tuple[Shape, ...]


class _Span(NamedTuple):
    """The range of indices along an axis of a view that map to one chunk of its source array."""

    start: int
    stop: int
    chunk_index: int
    offset: int  # the index in the chunk that `start` maps to


def _compute_spans(chunk_sizes: Shape, start: int, step: int, count: int) -> list[_Span]:
    spans, chunk_start = [], 0
    for chunk_index, size in enumerate(chunk_sizes):
        chunk_last = chunk_start + size - 1
        first, last = (chunk_start, chunk_last) if step > 0 else (chunk_last, chunk_start)
        view_start, view_stop = max(0, -((start - first) // step)), min(count, (last - start) // step + 1)
        if view_start < view_stop:
            spans.append(_Span(view_start, view_stop, chunk_index, start + step * view_start - chunk_start))
        chunk_start += size
    return sorted(spans)


def _compute_source_spans(operand: Operand, array: da.Array) -> list[list[_Span]]:
    """Returns the spans for each axis of `array`. An axis with a constant index has one span of length 1."""
    return [
        _compute_spans(sizes, start, step or 1, 1 if axis < 0 else operand.shape[axis])
        for sizes, start, step, axis in zip(
            array.chunks, operand.start, operand.step, operand.axis, strict=True
        )
    ]


def compute_view_chunks(operand: Operand, array: da.Array) -> Chunks:
    """Returns the chunks of the view `operand` of `array`."""
    if not is_axis_aligned(operand):
        # Along each term, a block spans at most one chunk of `array`.
        lengths = list(operand.shape)
        for array_axis, view_axis, step in operand.terms:
            if array.numblocks[array_axis] > 1 and step:
                lengths[view_axis] = min(lengths[view_axis], -(-max(array.chunks[array_axis]) // abs(step)))
        uniform_chunks: Chunks = normalize_chunks(tuple(lengths), operand.shape)
        return uniform_chunks
    chunks: list[Shape] = [(1,)] * len(operand.shape)
    for axis, spans in zip(operand.axis, _compute_source_spans(operand, array), strict=True):
        if axis >= 0:
            chunks[axis] = tuple(span.stop - span.start for span in spans)
    return tuple(chunks)


def list_boundaries(chunk_sizes: Shape) -> list[int]:
    return list(itertools.accumulate(chunk_sizes, initial=0))


def choose_grid(stage: Stage, operand_chunks: Sequence[Chunks]) -> Chunks:
    """Takes the finest of `operand_chunks` along each axis, so that no task is larger than a chunk."""
    shape = stage.shape
    requested_chunks: list[Shape | None] = []
    for axis, (extent, can_split) in enumerate(zip(shape, stage.cut, strict=True), -len(shape)):
        candidates = [chunks[axis] for chunks in operand_chunks if sum(chunks[axis]) == extent]
        requested_chunks.append(
            min(candidates, key=max, default=None) if can_split and all(shape) else (extent,)
        )
    grid = _complete_grid(stage, requested_chunks)
    for chunks in operand_chunks:
        grid = _limit_block_size(stage, grid, chunks[len(chunks) - len(grid) :])
    return grid


def _complete_grid(stage: Stage, requested_chunks: Sequence[Shape | None]) -> Chunks:
    """Chooses automatic chunks in place of None. An axis that is reduced within a task does not count."""
    sizes = [
        chunks if can_split or any(result.shape[axis] != 1 for result in stage.results) else (1,)
        for axis, (chunks, can_split) in enumerate(zip(requested_chunks, stage.cut, strict=True))
    ]
    shape = tuple(
        sum(chunks) if chunks else extent for chunks, extent in zip(sizes, stage.shape, strict=True)
    )
    grid = normalize_chunks(tuple(chunks or "auto" for chunks in sizes), shape, dtype=np.dtype(np.float64))
    return tuple(requested or chosen for requested, chosen in zip(requested_chunks, grid, strict=True))


def _limit_block_size(stage: Stage, grid: Chunks, operand_chunks: Chunks) -> Chunks:
    """Refines `grid` where a task would concatenate more of an operand than fits in one chunk."""
    limit = max(
        math.prod(map(max, operand_chunks)),
        parse_bytes(dask.config.get("array.chunk-size")) // np.dtype(np.float64).itemsize,
    )
    refined = list(grid)
    for axis, can_split in enumerate(stage.cut):
        lengths = [min(max(sizes), sum(own)) for sizes, own in zip(refined, operand_chunks, strict=True)]
        if can_split and lengths[axis] > 1 and math.prod(lengths) > limit:
            length = max(1, limit * lengths[axis] // math.prod(lengths))
            refined[axis] = tuple(
                min(length, size - start) for size in grid[axis] for start in range(0, size, length)
            )
    return tuple(refined)


def _merge_boundaries(boundaries: list[int], max_size: int) -> Shape:
    """Returns chunks of about `max_size` that end at one of the ascending `boundaries` where they can."""
    sizes, start = [], 0
    while start < boundaries[-1]:
        # The margin lets a chunk absorb a short neighbour, such as the padding.
        stop = boundaries[bisect.bisect_right(boundaries, start + max_size + max_size // 4) - 1]
        sizes.append(stop - start if stop > start else max_size)
        start += sizes[-1]
    return tuple(sizes)


def choose_insert_grid(
    stage: Stage, base: da.Array, updates: Sequence[tuple[AffineView, da.Array]]
) -> Chunks:
    """Follows the chunks of `base` along each axis where it has several, or else those of the values."""
    requested_chunks: list[Shape | None] = []
    for axis, (extent, can_split) in enumerate(zip(stage.shape, stage.cut, strict=True)):
        boundaries, max_size = {0, extent}, 0
        for view, value in updates:
            for array_axis, view_axis, step in view.terms:
                if array_axis == axis and value.numblocks[view_axis] > 1:
                    origin = view.start[axis] + (step < 0)
                    boundaries.update(
                        origin + step * index for index in list_boundaries(value.chunks[view_axis])
                    )
                    max_size = max(max_size, *value.chunks[view_axis])
        if not can_split:
            requested_chunks.append((extent,))
        elif base.numblocks[axis] > 1:
            requested_chunks.append(base.chunks[axis])
        else:
            inner_boundaries = sorted(index for index in boundaries if 0 <= index <= extent)
            requested_chunks.append(_merge_boundaries(inner_boundaries, max_size) if max_size else None)
    return _limit_block_size(stage, _complete_grid(stage, requested_chunks), base.chunks)


def project_grid(grid: Chunks, shape: Shape) -> Chunks:
    """Returns the chunks that `grid` implies for an operand or a result of `shape`."""
    leading_rank = len(shape) - len(grid)
    trailing_chunks = (
        (1,) if extent == 1 else sizes for sizes, extent in zip(grid, shape[leading_rank:], strict=True)
    )
    return (*((extent,) for extent in shape[:leading_rank]), *trailing_chunks)


def map_blocks(
    label: str, function: Callable[..., Any], chunks: Chunks, dtype: str, *inputs: Any
) -> da.Array:
    """Adds a blockwise layer, which Dask materialises lazily and fuses with its producers and consumers."""
    name = f"{label}-{tokenize(function, chunks, inputs)}"
    arrays = [value for value in inputs if isinstance(value, da.Array)]
    axes = range(-len(chunks), 0)
    indexed_inputs: list[Any] = []
    for value in inputs:
        indexed_inputs += (
            value.name if isinstance(value, da.Array) else value,
            range(-len(value.numblocks), 0),
        )
    numblocks = {array.name: array.numblocks for array in arrays}
    layer = blockwise(function, name, axes, *indexed_inputs, numblocks=numblocks)
    return da.Array(
        HighLevelGraph.from_collections(name, layer, dependencies=arrays), name, chunks, dtype=dtype
    )


class _Segment(NamedTuple):
    """The range of one piece of a `ChunkPieces` along one axis of the source array."""

    start: int
    chunk_index: int
    subscript: slice | int
    chunk_fraction: float


def _compute_segments(
    spans: list[_Span], chunk_sizes: Shape, step: int, block_start: int, block_stop: int
) -> list[_Segment]:
    segments = []
    for index in range(bisect.bisect_right(spans, block_start, key=lambda span: span.stop), len(spans)):
        span = spans[index]
        if span.start >= block_stop:
            break
        start, stop = max(block_start, span.start), min(block_stop, span.stop)
        offset = span.offset + step * (start - span.start)
        subscript = make_slice(offset, step, stop - start) if step else offset
        chunk_fraction = (stop - start) / chunk_sizes[span.chunk_index]
        segments.append(_Segment(start, span.chunk_index, subscript, chunk_fraction))
    return segments


class PiecesLayerBuilder:
    """Builds a task for each block of a grid, which returns the `ChunkPieces` of each added operand."""

    def __init__(self, name: str, grid: Chunks) -> None:
        self._name = name
        self._boundaries = [list_boundaries(sizes) for sizes in grid]
        self._tasks_by_block: dict[Shape, list[Task]] = {
            block: [] for block in itertools.product(*(range(len(sizes)) for sizes in grid))
        }
        self._edge_tasks: dict[Any, Task] = {}

    def add_operand(self, operand: Operand, array: da.Array) -> None:
        view_axes, view_rank = operand.axis, len(operand.shape)
        # The pieces are ordered by the domain's axes. A source axis with a constant index has one segment.
        axis_order = sorted(range(array.ndim), key=view_axes.__getitem__)
        inverse_order = [axis_order.index(source_axis) for source_axis in range(array.ndim)]
        segments = []  # by source axis, then by block index
        for source_axis, spans in enumerate(_compute_source_spans(operand, array)):
            axis, sizes, step = view_axes[source_axis], array.chunks[source_axis], operand.step[source_axis]
            ranges = itertools.pairwise(self._boundaries[axis] if axis >= 0 else (0, 1))
            segments.append([_compute_segments(spans, sizes, step, *ends) for ends in ranges])
        for block, tasks in self._tasks_by_block.items():
            starts = [[boundaries[index]] for boundaries, index in zip(self._boundaries, block, strict=True)]
            block_segments = []
            for source_axis in axis_order:
                axis = view_axes[source_axis]
                block_segments.append(segments[source_axis][block[axis] if axis >= 0 else 0])
                if axis >= 0:
                    starts[axis] = [segment.start for segment in block_segments[-1]]
            pieces = (
                self._make_piece_task(array, [piece[k] for k in inverse_order])
                for piece in itertools.product(*block_segments)
            )
            tasks.append(Task(None, make_chunk_pieces, view_axes, view_rank, starts, *pieces))

    def _make_piece_task(self, array: da.Array, segments: list[_Segment]) -> Task | TaskRef:
        source = TaskRef((array.name, *(segment.chunk_index for segment in segments)))
        index = (*(segment.subscript for segment in segments), ...)
        if math.prod(segment.chunk_fraction for segment in segments) > 0.5:
            return Task(None, operator.getitem, source, index)
        # A separate task copies a small piece, so that the rest of its chunk is not transferred or retained.
        key = (f"edge-{self._name}", len(self._edge_tasks))
        task = self._edge_tasks.setdefault((source.key, repr(index)), Task(key, chunk.getitem, source, index))
        return TaskRef(task.key)

    def build_tasks(self) -> dict[Any, Task]:
        block_tasks = [
            Task((self._name, *block), list, List(*tasks)) for block, tasks in self._tasks_by_block.items()
        ]
        return {task.key: task for task in [*self._edge_tasks.values(), *block_tasks]}
