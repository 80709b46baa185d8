"""Calls on pandas Series with nullable dtypes, whose data is either a pair of ndarrays or an Arrow column."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from . import _arrow, _native
from ._convert import is_nullable_series, make_placeholder_array, to_input
from ._errors import FormulaTypeError, UnsupportedError
from ._kernel import Kernel

_MASKED_ARRAY_TYPES = {
    "b": pd.arrays.BooleanArray,
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
}


def convert_inputs(kernel: Kernel, inputs: list[Any]) -> tuple[Kernel, list[Any]]:
    """Returns a kernel and its arguments: either with Arrow columns, or with a null mask for each column."""
    if pd.get_option("future.distinguish_nan_and_na"):
        raise UnsupportedError("the option future.distinguish_nan_and_na is set; pass pyarrow.array(series)")
    indices = tuple(index for index, value in enumerate(inputs) if is_nullable_series(value))
    arguments = list(inputs)
    if any(isinstance(inputs[index].dtype, pd.ArrowDtype) for index in indices):
        for index in indices:
            arguments[index] = inputs[index].array.__arrow_array__()
        return kernel, _arrow.convert_inputs(kernel.input_names, arguments)
    # pandas has no public accessor that avoids a copy.
    for index in indices:
        arguments[index] = inputs[index].array._data
    arguments = [to_input(f"'{name}'", v) for name, v in zip(kernel.input_names, arguments, strict=True)]
    return _attach_null_masks(kernel, indices), arguments + [inputs[index].array._mask for index in indices]


def call_kernel(kernel: Kernel, inputs: list[Any]) -> tuple[Any, _native.LabelTrace]:
    """Returns each result as an extension array, or as a scalar. `kernel` has the labels of `inputs`."""
    converted_kernel, arguments = convert_inputs(kernel, inputs)
    if converted_kernel is kernel:
        results = list(map(_convert_arrow_result, _native.call_columns(kernel._compiled, arguments)))
        arguments = [
            make_placeholder_array([len(value)], value.dtype) if type(value) is _native.Column else value
            for value in arguments
        ]
    else:
        arrays = converted_kernel(*arguments)
        results = list(map(_convert_masked_result, arrays, arrays[kernel.result_count :]))
    trace = _native.trace_labels(converted_kernel._compiled, arguments)
    return results[0] if len(results) == 1 else tuple(results), trace


@functools.lru_cache(maxsize=256)
def _attach_null_masks(kernel: Kernel, indices: tuple[int, ...]) -> Kernel:
    return Kernel(_native.with_null_masks(kernel._compiled, indices))


def _convert_arrow_result(result: Any) -> Any:
    import pyarrow

    if type(result) is _native.Column:
        return pd.arrays.ArrowExtensionArray(pyarrow.array(result))
    return pd.NA if result is None else result


def _convert_masked_result(values: Any, null_mask: Any) -> Any:
    if values.ndim == 0:
        return pd.NA if null_mask else values
    if values.dtype == np.float16:  # which pandas has no nullable dtype for
        values = values.astype(np.float32)
    if values.ndim == 1 and values.dtype.kind in _MASKED_ARRAY_TYPES:
        mask = null_mask if null_mask.shape == values.shape else np.full(values.shape, null_mask)
        return _MASKED_ARRAY_TYPES[values.dtype.kind](values, mask)
    if values.dtype.kind in "mM":
        return np.where(null_mask, np.array("NaT", values.dtype), values)
    if null_mask.any():
        raise FormulaTypeError(f"a result has nulls, and pandas has no nullable dtype for {values.dtype}")
    return values
