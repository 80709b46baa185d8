"""Builds the tasks that read and assign affine views of Dask arrays, such as windows and diagonals."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array.core as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep
from dask.task_spec import Alias, List, Task, TaskRef

from ._chunks import Chunks, list_boundaries, map_blocks, project_grid
from ._convert import Array
from ._errors import FormulaValueError
from ._stages import Shape
from ._views import AffineView, Bounds


@dataclass(frozen=True)
class _Assignment:
    """Assigns `source_bounds` of a chunk of `source_shape` to `destination` in a block."""

    source_shape: Shape
    source_bounds: Bounds
    destination: AffineView


@dataclass(frozen=True)
class _AssembleBlock:
    """Takes a base, or None if the assignments cover the block, and a chunk for each assignment."""

    shape: Shape
    dtype: str
    assignments: Sequence[_Assignment]

    def __call__(self, base: Any, chunks: Sequence[Any]) -> Array:
        block = np.empty(self.shape, self.dtype)
        if base is not None:
            np.copyto(block, base, "equiv")
        for assignment, chunk in zip(self.assignments, chunks, strict=True):
            _check_chunk_shape(chunk, assignment.source_shape)
            np.copyto(assignment.destination.apply(block), chunk[(*assignment.source_bounds, ...)], "equiv")
        return block


@dataclass(frozen=True)
class _ViewBox:
    """Returns a block of `view`, from the box of the source array that encloses it."""

    view: AffineView

    def __call__(self, bounds: Bounds, box: Array) -> Array:
        block_view = self.view.restrict(bounds)
        block = block_view.translate([span.start for span in block_view.find_box()]).apply(box)
        block.flags.writeable = False  # its elements may overlap
        return block


def _check_chunk_shape(chunk: Any, shape: Shape) -> None:
    if np.shape(chunk) != shape:
        raise FormulaValueError(f"a chunk has shape {np.shape(chunk)}, but its array declares shape {shape}")


def _list_blocks(chunks: Chunks) -> Iterator[tuple[Shape, Bounds]]:
    """Yields the index and the bounds of each block."""
    spans = [[slice(*ends) for ends in itertools.pairwise(list_boundaries(sizes))] for sizes in chunks]
    return zip(np.ndindex(*map(len, chunks)), itertools.product(*spans), strict=True)


def _find_overlaps(boundaries: Sequence[Sequence[int]], box: Bounds) -> Iterator[tuple[Shape, Bounds]]:
    """Yields the index and the bounds of each block that overlaps `box`."""
    ranges = (
        range(bisect.bisect_right(starts, span.start) - 1, bisect.bisect_left(starts, span.stop))
        for starts, span in zip(boundaries, box, strict=True)
    )
    for index in itertools.product(*ranges):
        yield (
            index,
            tuple(slice(starts[k], starts[k + 1]) for starts, k in zip(boundaries, index, strict=True)),
        )


def _get_shape(bounds: Bounds) -> Shape:
    return tuple(span.stop - span.start for span in bounds)


def _make_assignment(view: AffineView, source: Bounds, block: Bounds) -> _Assignment | None:
    """Assigns the chunk at `source` of the value for `view` to the destination block at `block`."""
    chunk_view = view.restrict(source)
    bounds = chunk_view.find_preimage(block)
    if bounds is None:
        return None
    destination = chunk_view.restrict(bounds).translate([span.start for span in block])
    return _Assignment(_get_shape(source), bounds, destination)


def _make_array(
    name: str, tasks: Sequence[Any], chunks: Chunks, dtype: Any, sources: list[da.Array]
) -> da.Array:
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, dependencies=sources)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def read_affine_view(view: AffineView, array: da.Array, chunks: Chunks) -> da.Array:
    """Returns `view` of `array` with `chunks`.

    Only the boxes that enclose the blocks are stored or transferred: a block of windows would be many times
    larger, so it is a blockwise layer, which Dask fuses with its consumer.
    """
    name = f"box-{tokenize(view, array, chunks)}"
    boundaries = [list_boundaries(sizes) for sizes in array.chunks]
    tasks = []
    for index, bounds in _list_blocks(chunks):
        box = view.restrict(bounds).find_box()
        overlaps = list(_find_overlaps(boundaries, box))
        identity = AffineView.make_identity(array.shape)
        assignments = list(filter(None, (_make_assignment(identity, source, box) for _, source in overlaps)))
        sources = List(*(TaskRef((array.name, *source_index)) for source_index, _ in overlaps))
        tasks.append(
            Task(
                (name, *index), _AssembleBlock(_get_shape(box), array.dtype.name, assignments), None, sources
            )
        )
    boxes = _make_array(name, tasks, chunks, array.dtype.name, [array])
    return map_blocks("view", _ViewBox(view), chunks, array.dtype.name, ArraySliceDep(chunks), boxes)


def insert_values(grid: Chunks, base: da.Array, updates: Sequence[tuple[AffineView, da.Array]]) -> da.Array:
    """Returns `base`, broadcast to `grid`, with each value of `updates` assigned to its view, in order."""
    base = base.rechunk(project_grid(grid, base.shape))
    name = f"insert-{tokenize(grid, base, updates)}"
    boundaries = [list_boundaries(sizes) for sizes in grid]
    parts: dict[Shape, list[tuple[_Assignment, TaskRef]]] = {}
    for view, value in updates:
        for source_index, source in _list_blocks(value.chunks):
            for index, block in _find_overlaps(boundaries, view.restrict(source).find_box()):
                if assignment := _make_assignment(view, source, block):
                    parts.setdefault(index, []).append((assignment, TaskRef((value.name, *source_index))))
    is_base_whole = base.chunks == grid and base.dtype.isnative
    tasks: list[Any] = []
    for index, block in _list_blocks(grid):
        base_key = (
            base.name,
            *(k if count > 1 else 0 for k, count in zip(index, base.numblocks, strict=True)),
        )
        if is_base_whole and index not in parts:
            tasks.append(Alias((name, *index), base_key))
            continue
        block_parts = parts.get(index, [])
        assemble = _AssembleBlock(_get_shape(block), base.dtype.name, [part[0] for part in block_parts])
        tasks.append(
            Task((name, *index), assemble, TaskRef(base_key), List(*(part[1] for part in block_parts)))
        )
    return _make_array(name, tasks, grid, base.dtype.name, [base, *(value for _, value in updates)])
