"""Calls on xarray's DataArrays: aligns their dimensions by name, and labels the results."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from . import _native
from ._convert import is_dask, is_series, make_placeholder_array, to_input
from ._errors import Error, FormulaValueError
from ._kernel import Kernel, attach_labels
from ._labels import get_common_name, replace_dask_array, trace_labels
from ._native import AxisOrigin
from ._views import make_slice

NamedDataArrays = list[tuple[str, xr.DataArray]]


def call_kernel(kernel: Kernel, inputs: list[Any], out: Any, is_function: bool) -> Any:
    if out is not None:
        raise FormulaValueError(
            "'out' cannot be used with DataArrays, since it has no dimension names; pass .data"
        )
    named_inputs = list(zip(kernel.input_names, inputs, strict=True))
    data_arrays = [(name, value) for name, value in named_inputs if isinstance(value, xr.DataArray)]
    sizes = _merge_sizes(data_arrays)
    coordinates = _merge_coordinates(data_arrays)
    # The argument with the most dimensions keeps its order, so that `axis=` means what it does for that one.
    arrays_by_rank = sorted((array for _, array in data_arrays), key=lambda array: -array.ndim)
    dim_order = list(dict.fromkeys(dim for array in arrays_by_rank for dim in array.dims))
    arguments, axes = zip(*(_align_axes(name, value, dim_order) for name, value in named_inputs), strict=True)

    kernel = attach_labels(kernel, tuple(_get_labels(value, dim_order) for value in inputs))
    trace = trace_labels(kernel, arguments, is_function)
    origins = _trace_axis_origins(kernel, arguments, axes)
    results = kernel(*arguments)
    arrays = []
    for result, origin, labels in zip(
        results if isinstance(results, tuple) else [results], origins, trace.results, strict=True
    ):
        if not labels.inputs or not trace.matches_library:
            array = _make_data_array(result, origin, sizes, coordinates)
            array = array.transpose(*sizes) if list(array.dims) == dim_order else array
        else:
            operands = [named_inputs[index] for index in labels.inputs]
            uses_all = len(operands) == len(data_arrays)
            array = _make_data_array(
                result, origin, sizes, coordinates if uses_all else _merge_coordinates(operands)
            )
            dims_by_name = {str(dim): dim for dim in array.dims}
            order = [
                dims_by_name[name] for axis in labels.axes if (name := origin[axis].name) in dims_by_name
            ]
            array = array.transpose(*order, ...)
        sources = [inputs[index] for index in labels.metadata_inputs]
        array.name, array.attrs = get_common_name(sources), _merge_attributes(sources)
        arrays.append(array)
    return tuple(arrays) if len(arrays) > 1 else arrays[0]


def _get_labels(value: Any, dim_order: list[Hashable]) -> tuple[_native.ArrayLibrary, tuple[int, ...]]:
    if isinstance(value, xr.DataArray):
        return _native.ArrayLibrary.xarray, tuple(dim_order.index(dim) - len(dim_order) for dim in value.dims)
    return (_native.ArrayLibrary.pandas, (-1,)) if is_series(value) else (_native.ArrayLibrary.numpy, ())


def _merge_attributes(sources: Sequence[xr.DataArray]) -> dict[Any, Any]:
    """As in xarray's arithmetic, an attribute is kept unless its values conflict."""
    datasets = [xr.Dataset(attrs=source.attrs) for source in sources if source.attrs]
    if not datasets or xr.get_options()["keep_attrs"] is False:
        return {}
    return dict(xr.merge(datasets, combine_attrs="drop_conflicts").attrs)


def _merge_sizes(data_arrays: NamedDataArrays) -> dict[Hashable, int]:
    """In order of first appearance, as xarray orders the dimensions of a result."""
    first_seen: dict[Hashable, tuple[str, int]] = {}
    for name, array in data_arrays:
        if len(set(array.dims)) < array.ndim:
            raise FormulaValueError(f"'{name}' has two dimensions of one name; rename one")
        for dim, size in array.sizes.items():
            first, expected = first_seen.setdefault(dim, (name, size))
            if size != expected and not np.isnan([size, expected]).any():
                raise FormulaValueError(
                    f"the dimension {dim!r} has size {expected} in '{first}' and {size} in '{name}'"
                )
    return {dim: size for dim, (_, size) in first_seen.items()}


def _merge_coordinates(data_arrays: NamedDataArrays) -> xr.Dataset:
    """Scalar coordinates that differ are dropped, as in xarray: they only record what was selected."""
    first_seen: dict[Hashable, tuple[str, xr.Variable]] = {}
    for name, array in data_arrays:
        for key, coordinate in array.coords.variables.items():
            if coordinate.ndim == 0:
                continue
            first, expected = first_seen.setdefault(key, (name, coordinate))
            if expected is not coordinate and not expected.broadcast_equals(coordinate):
                raise FormulaValueError(
                    f"'{first}' and '{name}' disagree on the coordinate {key!r}; align them with xarray.align"
                )
    datasets = [array.coords.to_dataset() for _, array in data_arrays]
    return xr.merge(datasets, compat="minimal", join="override", combine_attrs="override")


def _align_axes(name: str, value: Any, dim_order: list[Hashable]) -> tuple[Any, list[str]]:
    """Returns `value` with its axes in `dim_order`, for positional broadcasting, and the axis names."""
    if not isinstance(value, xr.DataArray):
        unlabelled = value.array if isinstance(value, _native.Donation) else value
        unlabelled = unlabelled if is_dask(unlabelled) else to_input(f"'{name}'", unlabelled)
        return unlabelled, [""] * np.ndim(unlabelled)
    # Leading axes are left to broadcasting, so that a gather table keeps its first axis.
    dims = dim_order[min(map(dim_order.index, value.dims), default=len(dim_order)) :]
    data = value.variable.transpose(*(dim for dim in dims if dim in value.dims)).data
    data = data if is_dask(data) else to_input(f"'{name}'", data)
    if len(dims) > value.ndim:
        data = data[tuple(slice(None) if dim in value.dims else None for dim in dims)]
    return data, [str(dim) if dim in value.dims else "" for dim in dims]


def _trace_axis_origins(
    kernel: Kernel, arguments: Sequence[Any], axes: Sequence[list[str]]
) -> list[list[AxisOrigin]]:
    def trace_with_extent(min_extent: int) -> list[list[AxisOrigin]]:
        placeholders = [_make_placeholder(*pair, min_extent) for pair in zip(arguments, axes, strict=True)]
        return _native.trace_axes(kernel._compiled, placeholders, axes)

    # The compiler does not trace an axis of extent 1, so such a dimension is given extent 2 if possible.
    try:
        return trace_with_extent(2)
    except Error:
        return trace_with_extent(1)


def _make_placeholder(argument: Any, names: list[str], min_extent: int) -> Any:
    argument = replace_dask_array(argument)
    if not isinstance(argument, np.ndarray):
        return argument
    shape = [
        min_extent if name and size == 1 else size for name, size in zip(names, argument.shape, strict=True)
    ]
    return make_placeholder_array(shape, argument.dtype)


def _make_data_array(
    result: Any, origins: list[AxisOrigin], sizes: dict[Hashable, int], coordinates: xr.Dataset
) -> xr.DataArray:
    dims_by_name = {str(dim): dim for dim in sizes}
    dims: list[Hashable] = []
    coordinate_slices: dict[Hashable, slice] = {}
    index: list[slice | int] = []
    for axis, (origin, extent) in enumerate(zip(origins, result.shape, strict=True)):
        dim = dims_by_name.pop(origin.name, None)
        # Dimensions broadcast by name, so an unnamed axis of extent 1 is dropped.
        index.append(0 if dim is None and extent == 1 else slice(None))
        if dim is not None:
            dims.append(dim)
            if sizes[dim] == 1 == extent:
                coordinate_slices[dim] = slice(None)
            elif origin.step != 0 and sizes[dim] != 1:
                coordinate_slices[dim] = make_slice(origin.start, origin.step, extent)
        elif extent != 1:
            dims.append(_make_unique_dim_name(axis, sizes))
    result_coordinates = coordinates.drop_dims(
        [dim for dim in coordinates.dims if dim not in coordinate_slices]
    )
    result_coordinates = result_coordinates.isel(coordinate_slices, missing_dims="ignore").transpose(
        *dims, missing_dims="ignore"
    )
    # As a Variable, since a DataArray would take its name from a Dask array's key.
    return xr.DataArray(
        xr.Variable(dims, result[tuple(index)] if 0 in index else result), result_coordinates.coords
    )


def _make_unique_dim_name(axis: int, existing_dims: dict[Hashable, int]) -> str:
    name = f"dim_{axis}"
    while name in existing_dims:
        name += "_"
    return name
