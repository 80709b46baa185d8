"""Calls on Arrow columns: those of pyarrow and Polars, and any other with Arrow's PyCapsule interface."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from . import _native
from ._convert import is_arrow_column, is_instance, to_input
from ._errors import FormulaTypeError
from ._kernel import Kernel
from ._labels import get_common_name


def import_column(name: str, column: Any) -> _native.Column:
    try:
        return _native.import_column(column)
    except FormulaTypeError as error:
        column_type = getattr(column, "type", getattr(column, "dtype", "that is unsupported"))
        raise FormulaTypeError(f"'{name}' is a column of type {column_type}: {error}") from None


def convert_inputs(names: Sequence[str], inputs: Sequence[Any]) -> list[Any]:
    return [
        import_column(name, value) if is_arrow_column(value) else to_input(f"'{name}'", value)
        for name, value in zip(names, inputs, strict=True)
    ]


def call_kernel(kernel: Kernel, inputs: list[Any]) -> Any:
    results = _native.call_columns(kernel._compiled, convert_inputs(kernel.input_names, inputs))
    convert = _find_result_converter(inputs)
    results = [convert(result) if type(result) is _native.Column else result for result in results]
    return results[0] if len(results) == 1 else tuple(results)


def _find_result_converter(inputs: Sequence[Any]) -> Callable[[_native.Column], Any]:
    if series := [value for value in inputs if is_instance(value, "polars", "Series")]:
        return lambda column: sys.modules["polars"].Series(column).alias(get_common_name(series) or "")
    pyarrow: Any = sys.modules.get("pyarrow")
    if any(is_instance(value, "pyarrow", "ChunkedArray") for value in inputs):
        return lambda column: pyarrow.chunked_array([pyarrow.array(column)])
    if any(is_instance(value, "pyarrow", "Array") for value in inputs):
        return lambda column: pyarrow.array(column)
    return lambda column: column
