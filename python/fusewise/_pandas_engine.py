"""Runs `DataFrame.apply` and `Series.map` for `engine=fw.jit`, with the results of pandas' own engine.

A function with a translation becomes one kernel over the columns. That kernel fails wherever Python could
raise. pandas then runs the function, as it does every function that has no such kernel.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd

from . import _native
from ._errors import AllocationError, Error, UnsupportedError
from ._free_variables import get_signature
from ._kernel import Kernel, Options, compile_cached
from ._python_checks import add_python_checks
from ._row_formulas import Cell, RowFormula, create_row_formula
from ._source import find_definition
from ._translate import translate

Array = np.ndarray[Any, Any]

# A translation takes as long as pandas does for about this many calls.
_MIN_ROW_COUNT, _MIN_VALUE_COUNT = 64, 1024
_SAMPLE_COUNT = 32
# By dtype kind, the expression for the Python number that `astype(object)` gives.
_PYTHON_NUMBER_FORMATS = {
    "f": "float(np.float64({}))",
    "i": "int(np.int64({}))",
    "u": "int(np.int64({}))",
    "b": "int({}) != 0",
}


class _ElementwiseCall:
    """A function with all but its first argument, which is a row if `takes_row` and otherwise a value."""

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], takes_row: bool) -> None:
        function = function._function if isinstance(function, _native.Dispatcher) else function
        if not isinstance(function, FunctionType):
            function = _wrap_callable(function)
        self._call: Callable[[Any], Any] = lambda first: function(first, *args, **kwargs)
        translation = translate(function, find_definition(function), reads_properties=False)
        try:
            bound = get_signature(function).bind(None, *args, **kwargs)
        except TypeError as error:
            raise UnsupportedError(str(error)) from None
        bound.apply_defaults()
        arguments = dict([*bound.arguments.items()][1:])
        texts = tuple((name, value) for name, value in arguments.items() if type(value) is str)
        self._numbers = [value for value in arguments.values() if type(value) is not str]
        self._numbers += [capture.read() for capture in translation.captures.values()]
        if not all(type(value) in (int, float, np.int64, np.float64, bool) for value in self._numbers):
            raise UnsupportedError("the function reads an argument or a variable that is not a number")
        self.formula = create_row_formula(translation.source, takes_row, texts)

    def run(
        self,
        columns: Sequence[Array],
        row_dtype: np.dtype[Any],
        get_item: Callable[[int], Any],
        count: int,
        options: Options,
    ) -> Any:
        """`row_dtype` is `object` if the function sees Python numbers. `get_item` returns its argument."""
        formula = self.formula
        if row_dtype.kind == "O" and formula.rounds_to_digits:
            raise UnsupportedError("Python rounds a float to digits differently than the language does")
        # The language would give a variable one type in all arms.
        if row_dtype.kind != "O" and row_dtype.itemsize < 8 and formula.has_branches:
            raise UnsupportedError(f"a branch may choose between a {row_dtype} and a Python number")
        formats = tuple(_choose_cell_format(column.dtype, row_dtype) for column in columns)
        result = _compile_formula(formula, formats, len(self._numbers), **options)(*columns, *self._numbers)
        if not isinstance(result, np.ndarray | np.generic) or result.shape not in ((), (count,)):
            raise UnsupportedError("the function does not return a single value")
        result = np.full(count, result) if result.ndim == 0 else result
        if formula.result_texts:
            return pd.Series(formula.result_texts).array.take(result)
        may_return_bool = formula.may_return_bool or any(
            passes_bool and np.result_type(value).kind == "b"
            for passes_bool, value in zip(formula.passes_bool, (*columns, *self._numbers), strict=True)
        )
        if result.dtype.kind != "b" and formula.has_branches and may_return_bool:
            raise UnsupportedError("the function may return both bools and numbers")
        if formula.has_branches and result.dtype.name not in ("float64", "int64", "bool"):
            raise UnsupportedError(f"a branch may choose between a {result.dtype} and a Python number")
        # pandas infers an integer dtype if each call returns an integer, whatever other arms would return.
        indices = range(0, count, max(count // _SAMPLE_COUNT, 1))
        if not any(self._has_dtype(get_item(index), result.dtype) for index in indices) and (
            result.dtype.kind != "f"
            or not self._has_dtype(
                get_item(int(np.argmax(result != np.trunc(np.asarray(result))))), result.dtype
            )
        ):
            raise UnsupportedError(f"no sampled result is a {result.dtype}")
        return result

    def _has_dtype(self, first_argument: Any, dtype: np.dtype[Any]) -> bool:
        with np.errstate(all="ignore"):
            value = self._call(first_argument)
        return isinstance(value, int | float | np.generic) and np.asarray(value).dtype == dtype


def _wrap_callable(function: Callable[..., Any]) -> Any:
    """The translation then resolves a ufunc or a function of `math`."""
    return lambda value: function(value)


def _choose_cell_format(dtype: np.dtype[Any], row_dtype: np.dtype[Any]) -> str:
    if dtype.kind not in _PYTHON_NUMBER_FORMATS or dtype.name in ("uint64", "float128"):
        raise UnsupportedError(f"a column has the dtype {dtype}")
    return _PYTHON_NUMBER_FORMATS[dtype.kind] if row_dtype.kind == "O" else f"np.{row_dtype.name}({{}})"


@functools.lru_cache(maxsize=256)
def _compile_formula(
    formula: RowFormula, cell_formats: tuple[str, ...], number_count: int, **options: Any
) -> Kernel:
    columns = [f"column_{index}_" for index in range(len(cell_formats))]
    numbers = [f"number_{index}_" for index in range(number_count)]
    cells = [text.format(column) for text, column in zip(cell_formats, columns, strict=True)]
    header = f"def apply_to_columns_({', '.join(columns + numbers)}):"
    call = f"{formula.function_name}({', '.join(cells + numbers)})"
    return compile_cached(add_python_checks(f"{formula.source}\n\n{header}\n    return {call}"), **options)


def _read_column(frame: Any, cell: Cell) -> Array:
    if cell.is_attribute and hasattr(pd.Series, str(cell.label)):
        raise UnsupportedError(f"'{cell.label}' is an attribute of the row, and not a column")
    # A lookup in any other index may parse its key.
    has_plain_labels = type(frame.columns) in (pd.Index, pd.RangeIndex) and frame.columns.is_unique
    if not has_plain_labels or cell.label not in frame.columns:
        raise UnsupportedError(f"{cell.label!r} is not the label of exactly one column")
    column = frame[cell.label]
    if cell.texts is None and isinstance(column.dtype, np.dtype):
        values: Array = column.to_numpy()
        return values
    # A test of `pd.NA` raises, and another object may define its own equality.
    categories = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    holds_strings = pd.api.types.infer_dtype(categories, skipna=False) == "string"
    if cell.texts is None or not holds_strings or getattr(column.dtype, "na_value", None) is pd.NA:
        raise UnsupportedError(f"the column {cell.label!r} has the dtype {column.dtype}")
    matches: Array = (column == cell.texts[0] if len(cell.texts) == 1 else column.isin(cell.texts)).to_numpy()
    return matches.view(np.int8)


def _run_or_decline(decorator: Any, count: int, min_count: int, run: Callable[[Options], Any]) -> Any:
    """Returns None if pandas must run the function. `decorator` is `jit`, perhaps with options."""
    options: Any = dict(getattr(decorator, "keywords", {}))
    is_strict = options.pop("strict", False)
    if count < (1 if is_strict else min_count):
        return None
    try:
        if not set(np.geterr().values()) <= {"ignore", "warn"}:
            raise UnsupportedError("np.errstate traps floating-point errors")
        return run(options)
    except Error as error:
        is_about_data = isinstance(error, ArithmeticError | ValueError | IndexError)
        if isinstance(error, AllocationError):
            raise
        if is_strict and not is_about_data:
            raise UnsupportedError(f"strict=True, and the function is not compiled: {error}") from error
        return None


def map_values(
    data: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], decorator: Any, skips_nan: bool
) -> Any:
    if isinstance(data, pd.DataFrame):
        return data.apply(map_values, args=(function, args, kwargs, decorator, skips_nan))
    series = pd.Series(data, copy=False) if isinstance(data, np.ndarray) else data

    def run(options: Options) -> Any:
        if not isinstance(series.dtype, np.dtype):
            raise UnsupportedError(f"the Series has the dtype {series.dtype}")
        call, values = _ElementwiseCall(function, args, kwargs, takes_row=False), series.to_numpy()
        is_present = ~np.isnan(values) if skips_nan and values.dtype.kind == "f" else None
        present = values if is_present is None or is_present.all() else values[is_present]
        if len(present) == 0:
            return None
        results = call.run([present], np.dtype(object), present.item, len(present), options)
        if present is values:
            return results
        if call.formula.result_texts or results.dtype.name not in ("float64", "int64"):
            raise UnsupportedError("the skipped NaNs mix with results that are not numbers")
        all_results = np.full(len(values), np.nan)
        all_results[is_present] = results
        return all_results

    results = _run_or_decline(decorator, len(series), _MIN_VALUE_COUNT, run)
    if results is None:
        return series.map(lambda value: function(value, *args, **kwargs), "ignore" if skips_nan else None)
    return series._constructor(results, index=series.index, name=series.name, copy=False)


def apply_function(
    data: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], decorator: Any, axis: int | str
) -> Any:
    """With `raw=True`, `data` is an ndarray, and so is the result."""
    is_raw = isinstance(data, np.ndarray)
    frame = pd.DataFrame(data, dtype=data.dtype, copy=False) if is_raw else data

    def run(options: Options) -> Any:
        call = _ElementwiseCall(function, args, kwargs, takes_row=True)
        get_row = data.__getitem__ if is_raw else frame.iloc.__getitem__
        if not isinstance(row_dtype := get_row(0).dtype, np.dtype) or row_dtype.kind not in "biufO":
            # A frame of strings alone has rows of their dtype.
            if any(cell.texts is None for cell in call.formula.cells):
                raise UnsupportedError(f"a row has the dtype {row_dtype}")
            row_dtype = np.dtype(object)
        if is_raw and call.formula.result_texts:
            raise UnsupportedError("the function returns strings, and raw=True")
        columns = [_read_column(frame, cell) for cell in call.formula.cells]
        return call.run(columns, row_dtype, get_row, len(frame), options)

    if not callable(function):
        return frame.apply(function, axis=axis, raw=is_raw, args=args, **kwargs)
    if axis in (1, "columns"):
        results = _run_or_decline(decorator, len(frame), _MIN_ROW_COUNT, run)
        if results is not None:
            return (
                results
                if is_raw
                else frame._constructor_sliced(results, index=frame.index, copy=False).__finalize__(
                    frame, method="apply"
                )
            )
    elif inspect.isfunction(function):  # each call takes a whole column
        function = decorator(function)
    if kwargs:  # which may have the names of the parameters of `apply`
        function = functools.partial(function, **kwargs)
    results = frame.apply(function, axis=axis, raw=is_raw, args=args)
    return results.to_numpy() if is_raw else results
