"""Calls on pandas Series: checks that they are aligned, and labels the results."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from . import _native, _pandas_nullable
from ._convert import is_dask, is_index_with_nan, is_nullable_series, to_input
from ._errors import FormulaValueError, UnsupportedError
from ._kernel import Kernel, attach_labels
from ._labels import get_common_name, trace_labels

_SERIES_LABELS = _native.ArrayLibrary.pandas, (-1,)
_NUMPY_LABELS = _native.ArrayLibrary.numpy, ()


def find_shared_index(names: Sequence[str], inputs: list[Any]) -> Any:
    (first, index), *others = [
        (name, value.index) for name, value in zip(names, inputs, strict=True) if isinstance(value, pd.Series)
    ]
    for name, other in others:
        if not other.equals(index):
            raise FormulaValueError(
                f"the Series '{first}' and '{name}' have different indexes; align them, or use .to_numpy()"
            )
    return index


def attach_series_labels(kernel: Kernel, inputs: list[Any]) -> Kernel:
    labels = (
        _SERIES_LABELS if isinstance(v, pd.Series) or is_index_with_nan(v) else _NUMPY_LABELS for v in inputs
    )
    return attach_labels(kernel, tuple(labels))


def _takes_nullable_path(inputs: list[Any]) -> bool:
    return any(map(is_nullable_series, inputs)) and not any(map(is_dask, inputs))


def call_kernel(kernel: Kernel, inputs: list[Any], out: Any, index: Any, is_function: bool) -> Any:
    """`index` is None if no input is a Series."""
    if is_function and any(isinstance(v, pd.Series) and type(v) is not pd.Series for v in inputs):
        raise UnsupportedError("a subclass of Series may override its arithmetic; pass a plain Series")
    labelled = attach_series_labels(kernel, inputs)
    if out is None and not is_function and _takes_nullable_path(inputs):
        results, trace = _pandas_nullable.call_kernel(labelled, inputs)
    else:
        arguments = [
            value if is_dask(value) else to_input(f"'{name}'", value)
            for name, value in zip(kernel.input_names, inputs, strict=True)
        ]
        trace = trace_labels(labelled, arguments, is_function)
        results = labelled(*arguments, out=out)
    if out is not None or index is None:
        return results

    def add_index(result: Any, labels: _native.Labels) -> Any:
        sources = [inputs[input_index] for input_index in labels.metadata_inputs]
        is_aligned = sources or not trace.reorders_elements
        if not is_aligned or is_dask(result) or getattr(result, "shape", ()) != (len(index),):
            return result
        series = pd.Series(result, index=index, name=get_common_name(sources), copy=False)
        if attributes := [source.attrs for source in sources if source.attrs]:
            series.attrs = attributes[-1]
        return series

    if isinstance(results, tuple):
        return tuple(map(add_index, results, trace.results))
    return add_index(results, trace.results[0])
