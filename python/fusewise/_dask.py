"""Calls on Dask arrays: builds a Dask graph from the stages of the split formula."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import dask.array
import dask.array.core as da
import numpy as np
from dask.array._reductions_generic import reduction
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.layers import ArraySliceDep

from . import _native
from ._affine import insert_values, read_affine_view
from ._chunks import (
    Chunks,
    PiecesLayerBuilder,
    choose_grid,
    choose_insert_grid,
    compute_view_chunks,
    map_blocks,
    project_grid,
)
from ._convert import is_dask, to_input
from ._errors import FormulaOverflowError, FormulaTypeError, FormulaValueError
from ._kernel import Kernel
from ._native import Operand, Result, Stage, StageKind
from ._stages import ArgumentType, ProgramSpec, split_formula
from ._tasks import CombinePartials, RunStage, TakePartials
from ._views import AffineView, apply_view, is_axis_aligned

# An operand up to this size is embedded in each task. As a separate key it would count among the task's
# dependencies, and Dask's scheduler saves memory by queuing only tasks that have few.
_MAX_INLINE_BYTES = 4096


def call_kernel(kernel: Kernel, inputs: list[Any], out: Any) -> Any:
    if out is not None:
        raise FormulaValueError(
            "'out' cannot be used with Dask arrays, whose chunks are computed later and perhaps elsewhere; "
            "use the returned arrays, or write them with dask.array.store"
        )
    arguments = [_to_argument(name, value) for name, value in zip(kernel.input_names, inputs, strict=True)]
    types = [_get_argument_type(argument) for argument in arguments]
    program = split_formula(kernel, types)
    spec = ProgramSpec.from_kernel(kernel, types)

    arrays = [a if isinstance(a, da.Array) else np.asarray(a) for a in arguments]
    for stage_index, stage in enumerate(program.stages):
        sources = [_resolve_source(operand, arrays) for operand in stage.operands]
        if stage.kind == StageKind.insert:
            arrays.append(_add_insert_stage(stage, [_to_dask_array(*source) for source in sources]))
        elif stage.kind == StageKind.reshape:
            arrays.append(_to_dask_array(*sources[0]).reshape(stage.shape))
        else:
            arrays += _add_stage(spec, stage_index, stage, sources)
    results = tuple(_to_result(*_resolve_source(operand, arrays)) for operand in program.results)
    return results if len(results) > 1 else results[0]


def _to_argument(name: str, value: Any) -> Any:
    if isinstance(value, _native.Donation):
        return value.array
    if not is_dask(value):
        return to_input(f"'{name}'", value)
    if any(map(math.isnan, value.shape)):
        raise FormulaValueError(
            f"'{name}' has chunks of unknown size, which cannot be aligned; call .compute_chunk_sizes()"
        )
    if type(value._meta) is not np.ndarray and not isinstance(value._meta, np.generic | np.memmap):
        raise FormulaTypeError(f"'{name}' has chunks of type {type(value._meta).__name__}, not NumPy arrays")
    if not isinstance(value, da.Array):  # an expression, under `array.query-planning`
        value = value.optimize()
        key = next(flatten(value.__dask_keys__()))
        value = da.Array(dict(value.dask), key[0], value.chunks, meta=value._meta)
    if value.size > 0 and not all(map(all, value.chunks)):
        return value.rechunk(tuple(tuple(filter(None, sizes)) for sizes in value.chunks))
    return value


def _get_argument_type(argument: Any) -> ArgumentType:
    if isinstance(argument, da.Array):
        return ArgumentType(
            argument.dtype.name, argument.shape, tuple(n > 1 for n in argument.numblocks), False, None
        )
    array = np.asarray(argument)
    is_weak = type(argument) in (bool, int, float, complex)
    if is_weak and array.dtype == object:
        raise FormulaOverflowError("an argument is an integer of more than 64 bits; pass it as a float")
    scalar_bytes = array.tobytes() if is_weak or isinstance(argument, np.generic) else None
    return ArgumentType(array.dtype.name, array.shape, (False,) * array.ndim, is_weak, scalar_bytes)


def _resolve_source(operand: Operand, arrays: list[Any]) -> tuple[Operand, Any]:
    """Pairs `operand` with its source Dask array or, if the source is in memory, with the NumPy view."""
    if not all(operand.shape):
        return operand, np.empty(operand.shape, operand.dtype)
    array = arrays[operand.array]
    if isinstance(array, da.Array):
        return operand, array
    if is_axis_aligned(operand):
        return operand, apply_view(operand, array)
    # Dask copies a NumPy array, which would expand a view of windows.
    return operand, da.from_array(array, -1)


def _to_dask_array(operand: Operand, array: Any, chunks: Chunks | None = None) -> da.Array:
    """Returns the view for a pair from `_resolve_source`, with `chunks` or else with those of its source."""
    if not isinstance(array, da.Array):
        view: da.Array = da.from_array(array, chunks or ("auto" if array.size else -1))
    elif is_axis_aligned(operand):
        view = apply_view(operand, array).rechunk(chunks) if chunks else apply_view(operand, array)
    else:
        view = read_affine_view(
            AffineView.from_operand(operand), array, chunks or compute_view_chunks(operand, array)
        )
    return view


def _add_insert_stage(stage: Stage, operands: list[da.Array]) -> da.Array:
    base, *values = operands
    updates = list(zip(map(AffineView.from_operand, stage.destinations), values, strict=True))
    return insert_values(choose_insert_grid(stage, base, updates), base, updates)


def _to_result(operand: Operand, array: Any) -> Any:
    result = _to_dask_array(operand, array)
    # An argument that is returned as it is may be byte-swapped. Assignment changes a Dask array in
    # place, so each result is a separate object.
    result = result.astype(operand.dtype).copy()
    if dask.array.Array is da.Array:
        return result
    from dask.array._array_expr._collection import from_graph

    keys = list(flatten(result.__dask_keys__()))
    return from_graph(result.dask, result._meta, result.chunks, keys, "fusewise")


def _add_stage(
    spec: ProgramSpec, stage_index: int, stage: Stage, sources: list[tuple[Operand, Any]]
) -> list[da.Array]:
    """Adds the layers of `stage` to the graph, and returns its results."""
    view_chunks = {
        k: compute_view_chunks(*source) for k, source in enumerate(sources) if isinstance(source[1], da.Array)
    }
    grid = choose_grid(stage, list(view_chunks.values()))
    constants, aligned, misaligned = {}, {}, {}
    for k, (operand, array) in enumerate(sources):
        chunks = project_grid(grid, operand.shape)
        if (
            k not in view_chunks
            and array.nbytes <= _MAX_INLINE_BYTES
            and all(len(sizes) == 1 for sizes in chunks)
        ):
            constants[k] = array.copy()
        elif k in view_chunks and _needs_chunk_pieces(stage, operand, array, view_chunks[k], chunks):
            misaligned[k] = operand, array
        else:
            aligned[k] = _to_dask_array(operand, array, chunks)

    blocks = [
        *aligned.values(),
        *([_make_pieces_array(grid, list(misaligned.values()))] if misaligned else []),
    ]
    run = RunStage(spec, stage_index, constants, list(aligned), list(misaligned))
    packed_results = map_blocks("fusewise", run, grid, stage.results[0].dtype, ArraySliceDep(grid), *blocks)
    return _unpack_results(stage, packed_results, CombinePartials(spec, stage_index))


def _needs_chunk_pieces(
    stage: Stage, operand: Operand, array: da.Array, view_chunks: Chunks, required_chunks: Chunks
) -> bool:
    """False if the operand is aligned, or if Dask must concatenate its chunks along some axis."""
    if (
        operand.table
        or not is_axis_aligned(operand)
        or any(
            len(sizes) > 1 and not can_split for sizes, can_split in zip(view_chunks, stage.cut, strict=True)
        )
    ):
        return False
    return view_chunks != required_chunks or math.prod(operand.shape) != array.size


def _make_pieces_array(grid: Chunks, sources: list[tuple[Operand, da.Array]]) -> da.Array:
    # Dask tokenises an unknown class by pickling it, which `Operand` does not support.
    views = [(operand.shape, operand.start, operand.step, operand.axis, array) for operand, array in sources]
    name = f"pieces-{tokenize(grid, views)}"
    builder = PiecesLayerBuilder(name, grid)
    for source in sources:
        builder.add_operand(*source)
    graph = HighLevelGraph.from_collections(
        name, builder.build_tasks(), dependencies=[array for _, array in sources]
    )
    return da.Array(graph, name, grid, dtype=object)


def _unpack_results(stage: Stage, packed_results: da.Array, combine: CombinePartials) -> list[da.Array]:
    """Returns a Dask array for each result in the blocks that `RunStage` returns."""
    if len(stage.results) == 1 and not stage.partials:
        return [
            da.Array(
                packed_results.dask,
                packed_results.name,
                project_grid(packed_results.chunks, stage.results[0].shape),
                meta=packed_results._meta,
            )
        ]
    final_count = len(stage.results) - stage.partials
    arrays = _extract_results(packed_results, stage.results[:final_count])
    if stage.partials:
        combined = reduction(
            packed_results,
            TakePartials(stage.partials),
            combine,
            axis=tuple(axis for axis, is_combined in enumerate(stage.across) if is_combined),
            keepdims=True,
            dtype=packed_results.dtype,
            concatenate=False,
            name="fusewise-combine",
            meta=packed_results._meta,
        )
        arrays += _extract_results(combined, stage.results[final_count:])
    return arrays


def _extract_results(packed_results: da.Array, results: Sequence[Result]) -> list[da.Array]:
    return [
        map_blocks(
            "result",
            operator.itemgetter(k),
            project_grid(packed_results.chunks, result.shape),
            result.dtype,
            packed_results,
        )
        for k, result in enumerate(results)
    ]
