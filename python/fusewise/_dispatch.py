"""Routes a call whose arguments are not all ndarrays and numbers to the adapter of their library.

An adapter that imports a library is itself imported only when an object of that library is passed.
"""

from typing import Any

from . import _arrow, _native
from ._convert import (
    convert_call,
    convert_time,
    is_arrow_column,
    is_dask,
    is_data_array,
    is_exact_tensor,
    is_index_with_nan,
    is_native,
    is_nullable_series,
    is_series,
    mark_modified,
)
from ._kernel import Kernel


def call_foreign(kernel: Kernel, inputs: list[Any], out: Any, is_function: bool = False) -> Any:
    """With `is_function`, a formula that pandas or xarray could compute differently raises an error."""
    # Testing each input against every library would cost as much as a loop over 100,000 elements.
    foreign_inputs = [value for value in inputs if not is_native(value)]
    if out is None and all(map(is_exact_tensor, foreign_inputs)):
        return kernel(*convert_call(kernel.input_names, inputs, None)[0])
    if out is None and not is_function and all(map(is_arrow_column, foreign_inputs)):
        return _arrow.call_kernel(kernel, inputs)
    if not is_function:
        inputs = list(map(convert_time, inputs))
    has_series = any(map(is_series, inputs))
    if has_series or any(map(is_index_with_nan, inputs)):
        from . import _pandas

        index = _pandas.find_shared_index(kernel.input_names, inputs) if has_series else None
        if not any(map(is_data_array, inputs)):
            return _pandas.call_kernel(kernel, inputs, out, index, is_function)
    if any(map(is_data_array, inputs)):
        from . import _xarray

        return _xarray.call_kernel(kernel, inputs, out, is_function)
    outputs = out if isinstance(out, tuple) else (out,)
    if any(map(is_dask, [*inputs, *outputs])):
        from . import _dask

        return _dask.call_kernel(kernel, inputs, out)
    if out is None and not is_function and any(map(is_arrow_column, inputs)):
        return _arrow.call_kernel(kernel, inputs)
    arrays, output_arrays = convert_call(kernel.input_names, inputs, out)
    if out is None:
        return kernel(*arrays)
    for output in outputs:
        mark_modified(output)
    kernel(*arrays, out=output_arrays)
    return outputs[0] if len(outputs) == 1 else out


def explain_arguments(kernel: Kernel, inputs: list[Any], out: Any) -> _native.Report:
    inputs = list(map(convert_time, inputs))
    if out is None and any(map(is_nullable_series, inputs)):
        from . import _pandas, _pandas_nullable

        kernel, arguments = _pandas_nullable.convert_inputs(
            _pandas.attach_series_labels(kernel, inputs), inputs
        )
    elif out is None and any(map(is_arrow_column, inputs)):
        arguments = _arrow.convert_inputs(kernel.input_names, inputs)
    else:
        arguments, out = convert_call(kernel.input_names, inputs, out)
    if any(type(argument) is _native.Column for argument in arguments):
        return _native.explain_columns(kernel._compiled, arguments)
    return kernel._compiled.explain(arguments, out)


Kernel._explain_arguments = explain_arguments  # type: ignore[assignment]
Kernel._call_foreign = call_foreign  # type: ignore[attr-defined]
