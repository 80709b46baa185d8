"""The callables that run on Dask's workers."""

import bisect
import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._convert import Array, make_placeholder_array
from ._native import call_single_threaded
from ._settings import cache_limits, set_cache_limits
from ._stages import CallableStage, ProgramSpec, Shape, build_stages
from ._views import Bounds, arrange_axes

# Dask cannot spill the memory pool, and pauses a worker at 80% of its memory limit.
_MAX_POOL_FRACTION = 0.1


class ChunkPieces(NamedTuple):
    """A task's slice of an operand, as one piece from each source chunk that it overlaps."""

    starts: Sequence[Sequence[int]]  # the start indices of the pieces, along each axis of the domain
    pieces: Sequence[Array]  # in C order

    def get_tile(self, tile: Bounds, operand_shape: Shape) -> Array:
        """Returns the elements of `tile`, which must be contained in one piece."""
        flat_index, origin = 0, []
        for starts, span in zip(self.starts, tile, strict=True):
            piece_index = bisect.bisect_right(starts, span.start) - 1
            flat_index = flat_index * len(starts) + piece_index
            origin.append(starts[piece_index])
        return _slice_block(self.pieces[flat_index], operand_shape, origin, tile)


def make_chunk_pieces(
    view_axes: Sequence[int], view_rank: int, starts: Sequence[Sequence[int]], *pieces: Any
) -> ChunkPieces:
    return ChunkPieces(starts, [arrange_axes(piece, view_axes, view_rank) for piece in pieces])


def _slice_block(block: Array, array_shape: Shape, origin: Sequence[int], tile: Bounds) -> Array:
    """Returns the elements of `tile` from `block`, which starts at `origin` in an array of `array_shape`."""
    extents = array_shape[len(array_shape) - len(tile) :]
    index: list[Any] = [...]
    for span, start, extent in zip(tile, origin, extents, strict=True):
        index.append(slice(None) if extent == 1 else slice(span.start - start, span.stop - start))
    view: Array = block[tuple(index)]
    return view


@dataclass(frozen=True, eq=False)
class RunStage:
    """Computes the results of a stage for one chunk. It returns a tuple, unless there is only one result.

    It takes a block of each aligned operand and then, if any is misaligned, a list of their `ChunkPieces`.
    """

    spec: ProgramSpec
    stage_index: int
    constants: dict[int, Array]  # by operand index
    aligned_indices: Sequence[int]
    misaligned_indices: Sequence[int]

    def __call__(self, bounds: Bounds, *blocks: Any) -> Any:
        stage = build_stages(self.spec)[self.stage_index]
        _limit_pool_size()
        operands = stage.layout.operands
        inputs: dict[int, Any] = dict(self.constants)
        for index, block in zip(self.aligned_indices, blocks, strict=False):
            # Dask passes a list of the blocks along an axis that the results lack.
            inputs[index] = np.asanyarray(block[0] if operands[index].table else block)
        if not self.misaligned_indices:
            return call_single_threaded(_run_kernel, stage, bounds, [inputs[k] for k in range(len(inputs))])
        pieces = {k: ChunkPieces([[span.start] for span in bounds], [block]) for k, block in inputs.items()}
        pieces.update(zip(self.misaligned_indices, blocks[-1], strict=True))
        return call_single_threaded(_run_tiles, stage, bounds, [pieces[k] for k in range(len(pieces))])


def _get_extents(bounds: Bounds) -> list[int]:
    return [span.stop - span.start for span in bounds]


def _run_kernel(
    stage: CallableStage, bounds: Bounds, inputs: Sequence[Array], out: tuple[Array, ...] | None = None
) -> Any:
    return stage.kernel(
        make_placeholder_array(_get_extents(bounds), bool), *(span.start for span in bounds), *inputs, out=out
    )


def _split_into_tiles(bounds: Bounds, operands: Sequence[ChunkPieces]) -> Iterator[Bounds]:
    """Splits `bounds` at every index where a piece of some operand starts."""
    spans_by_axis = []
    for axis, span in enumerate(bounds):
        starts = sorted({start for operand in operands for start in operand.starts[axis]})
        spans_by_axis.append([slice(*ends) for ends in itertools.pairwise([*starts, span.stop])])
    return itertools.product(*spans_by_axis)


def _run_tiles(stage: CallableStage, bounds: Bounds, operands: Sequence[ChunkPieces]) -> Any:
    """Computes a chunk tile by tile, so that the pieces of `operands` need not be concatenated."""
    layout = stage.layout
    origin = [span.start for span in bounds]
    operand_shapes = [operand.shape for operand in layout.operands]
    result_shapes = [result.shape for result in layout.results]
    combined_axes = [axis for axis, is_combined in enumerate(layout.across) if is_combined]
    results = [
        np.empty(list(map(min, result.shape, _get_extents(bounds))), result.dtype)
        for result in layout.results
    ]
    final_count = len(results) - layout.partials
    for tile in _split_into_tiles(bounds, operands):
        inputs = [
            pieces.get_tile(tile, shape) for pieces, shape in zip(operands, operand_shapes, strict=True)
        ]
        out = tuple(
            _slice_block(result, shape, origin, tile)
            for result, shape in zip(results, result_shapes, strict=True)
        )
        is_first_tile = all(tile[axis].start == origin[axis] for axis in combined_axes)
        if is_first_tile or not layout.partials:
            _run_kernel(stage, tile, inputs, out)
        else:
            accumulators = out[final_count:]
            partials = tuple(map(np.empty_like, accumulators))
            _run_kernel(stage, tile, inputs, out[:final_count] + partials)
            stage.combine(*accumulators, *partials, out=accumulators)
    return tuple(results) if len(results) > 1 else results[0]


@dataclass(frozen=True)
class TakePartials:
    """A leaf of Dask's reduction tree."""

    partial_count: int

    def __call__(self, results: Any, axis: Shape, keepdims: bool) -> tuple[Array, ...]:
        return _to_tuple(results)[-self.partial_count :]


@dataclass(frozen=True)
class CombinePartials:
    """An inner node of Dask's reduction tree. It combines pairwise, so one kernel serves any fan-in."""

    spec: ProgramSpec
    stage_index: int

    def __call__(self, nested_partials: Any, axis: Shape, keepdims: bool) -> tuple[Array, ...]:
        combine = build_stages(self.spec)[self.stage_index].combine
        partials = list(_flatten_lists(nested_partials))
        while len(partials) > 1:
            partials.append(_to_tuple(call_single_threaded(combine, *partials.pop(0), *partials.pop(0))))
        return partials[0]


def _to_tuple(results: Any) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def _flatten_lists(nested: Any) -> Iterator[tuple[Array, ...]]:
    if isinstance(nested, list):
        for item in nested:
            yield from _flatten_lists(item)
    else:
        yield nested


def _limit_pool_size() -> None:
    distributed = sys.modules.get("distributed")
    try:
        memory_limit = distributed and distributed.get_worker().memory_manager.memory_limit
    except ValueError:  # a local scheduler runs this task
        return
    if memory_limit and cache_limits().pool_bytes > (max_bytes := int(memory_limit * _MAX_POOL_FRACTION)):
        set_cache_limits(pool_bytes=max_bytes)
