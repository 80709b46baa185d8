"""Defers elementwise operations on Series and DataArrays where their library would only pass them to NumPy.

These functions run while operations are pending, so they must not read the elements of an array. Every other
operation on a labelled array flushes the trace, and runs in its own library.
"""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._callees import OPERATOR_FORMATS
from ._labels import get_common_name

# pandas has its own rules for `//` and `%`, and for arithmetic on bools.
_LOGICAL_FUNCTIONS = frozenset({operator.and_, operator.or_, operator.xor, operator.invert})
_EXCLUDED_FUNCTIONS = frozenset({operator.floordiv, operator.mod, np.floor_divide, np.remainder})
_UNLABELLED_FUNCTIONS = frozenset({np.where})

Unwrapped = tuple[tuple[Any, ...], Callable[[Any], Any] | None]


def unwrap_labelled(function: Any, args: tuple[Any, ...], min_size: int) -> Unwrapped | None:
    """Returns the arguments as arrays, and a function that labels the result; or None to use the library."""
    is_ufunc = isinstance(function, np.ufunc) and function.nout == 1 and len(args) == function.nin
    if (
        not (is_ufunc or function in OPERATOR_FORMATS or function in _UNLABELLED_FUNCTIONS)
        or function in _EXCLUDED_FUNCTIONS
    ):
        return None
    labelled = [
        value for value in args if type(value) not in (int, float, bool, np.float64, np.int64, np.ndarray)
    ]
    if not labelled or any(type(value) is not type(labelled[0]) for value in labelled):
        return None
    first = labelled[0]
    if type(first) is getattr(sys.modules.get("pandas"), "Series", None):
        get_data, find_labeller = operator.attrgetter("_values"), _find_series_labeller
    elif type(first) is getattr(sys.modules.get("xarray"), "DataArray", None):
        get_data, find_labeller = operator.attrgetter("variable._data"), _find_data_array_labeller
    else:
        return None
    arrays = [get_data(value) for value in labelled]
    if any(type(array) is not np.ndarray or array.size < min_size for array in arrays):
        return None
    values = tuple(get_data(value) if type(value) is type(first) else value for value in args)
    if function in _UNLABELLED_FUNCTIONS:
        return values, None
    if not _has_numpy_typing(function, values, arrays[0].shape):
        return None
    labeller = find_labeller(labelled)
    return labeller and (values, labeller)


def _has_numpy_typing(function: Any, values: tuple[Any, ...], shape: tuple[int, ...]) -> bool:
    """pandas treats a NumPy scalar as weak, which makes no difference beside 64-bit arrays."""
    arrays = [value for value in values if isinstance(value, np.ndarray) and value.ndim > 0]
    if function in _LOGICAL_FUNCTIONS:
        dtypes = ["bool"] if len(arrays) == len(values) else []
    else:
        has_strong_scalar = any(getattr(value, "ndim", None) == 0 for value in values)
        dtypes = ["float64", "int64"] + ([] if has_strong_scalar else ["float32"])
    typed_values = [value for value in values if hasattr(value, "dtype")]
    return all(array.shape == shape for array in arrays) and all(
        value.dtype in dtypes for value in typed_values
    )


def _find_series_labeller(operands: Sequence[Any]) -> Callable[[Any], Any] | None:
    first = operands[0]
    if any(
        series.attrs or not series.flags.allows_duplicate_labels or not series.index.is_(first.index)
        for series in operands
    ):
        return None
    if any(series.index.names != first.index.names for series in operands[1:]):
        return None
    return functools.partial(first.__class__, index=first.index, name=get_common_name(operands), copy=False)


def _find_data_array_labeller(operands: Sequence[Any]) -> Callable[[Any], Any] | None:
    """Versions and options differ in how they combine names and attributes, unless all operands agree."""
    first, xarray = operands[0], sys.modules["xarray"]
    if xarray.get_options()["keep_attrs"] != "default" or (first.attrs and not _keeps_attributes(xarray)):
        return None
    for other in operands[1:]:
        has_same_attributes = other.attrs.keys() == first.attrs.keys() and all(
            value is first.attrs[key] for key, value in other.attrs.items()
        )
        if other.dims != first.dims or other.name != first.name or not has_same_attributes:
            return None
        if other.coords.keys() != first.indexes.keys() or not other.coords.identical(first.coords):
            return None

    def label_array(array: Any) -> Any:
        result = first.copy(deep=False, data=array)
        result.encoding = {}
        return result

    return label_array


@functools.cache
def _keeps_attributes(xarray: Any) -> bool:
    sample = xarray.DataArray([1.0], attrs={"units": "m"})
    return all(result.attrs for result in (sample + sample, -sample, np.exp(sample), sample > 0))
