"""Converts columns, tensors, buffers and lists to ndarrays.

No library is imported here. If an object of one is passed, it is already in `sys.modules`.
"""

import datetime
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._errors import FormulaTypeError, FormulaValueError

Array = np.ndarray[Any, Any]
_DLPACK_CPU = 1
_NATIVE_TYPES = (np.ndarray, float, int, bool, complex, _native.Donation)


def convert_call(names: Sequence[str], inputs: list[Any], out: Any) -> tuple[list[Any], Any]:
    """Converts `inputs` and `out` to ndarrays and numbers."""
    arrays = [to_input(f"'{name}'", value) for name, value in zip(names, inputs, strict=True)]
    if out is None:
        return arrays, None
    return arrays, tuple(
        value if value is None else _to_output(value) for value in (out if isinstance(out, tuple) else [out])
    )


def to_input(label: str, value: Any) -> Any:
    if is_native(value):
        return value
    if is_exact_tensor(value):
        return _convert_tensor(label, value)
    array = to_array(label, value)
    if array is not None:
        return array
    if isinstance(value, list | tuple):
        _check_items(label, value)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise FormulaValueError(f"{label} cannot be made an array: {error}") from error
    if array.dtype == object and array.ndim == 0:
        raise FormulaTypeError(f"{label} is a {type(value).__name__}, not an array or a number")
    return array


def _check_items(label: str, items: Sequence[Any], depth: int = 0) -> None:
    """Rejects nested list items that `np.asarray` would misread. It reports deeper nesting itself."""
    if depth > _native.MAX_RANK or set(map(type, items)).issubset(_NATIVE_TYPES):
        return
    for item in items:
        if isinstance(item, list | tuple):
            _check_items(label, item, depth + 1)
        elif is_dask(item):
            raise FormulaTypeError(f"{label} holds Dask arrays, which would be computed now; stack them")
        elif is_instance(item, "numpy.ma", "MaskedArray"):
            raise FormulaTypeError(f"{label} holds masked arrays, whose masks would be ignored")
        elif is_series(item):
            _convert_column(f"an item of {label}", item)
        else:
            _reject_arrow_nulls(f"an item of {label}", item)


def _to_output(value: Any) -> Array:
    if is_instance(value, "pandas", "Index"):
        raise FormulaTypeError("'out' is a pandas Index, which is immutable")
    array = None if isinstance(value, np.generic) else to_array("'out'", value)
    if array is None:
        raise FormulaTypeError(f"'out' takes an array or a tuple of arrays, not {type(value).__name__}")
    return array


def to_array(label: str, value: Any) -> Array | None:
    """Returns an ndarray that shares the memory of `value`, or None if `value` exposes no buffer."""
    if is_dask(value) or is_data_array(value):
        raise FormulaTypeError(
            f"{label} must be an unlabelled array in memory here; pass one chunk, or .values"
        )
    if is_series(value) or is_instance(value, "pandas", "Index"):
        return _convert_column(label, value)
    if is_instance(value, "numpy.ma", "MaskedArray"):
        raise FormulaTypeError(f"{label} is a masked array, whose mask would be ignored; use .filled()")
    _reject_arrow_nulls(label, value)
    if hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray):
        return _convert_tensor(label, value)
    # Such a type overrides arithmetic: units, labelled axes, matrix products.
    ufuncs = getattr(type(value), "__array_ufunc__", np.ndarray.__array_ufunc__)
    if ufuncs is not np.ndarray.__array_ufunc__ or isinstance(value, np.matrix):
        raise FormulaTypeError(
            f"{label} is a {type(value).__name__}, whose own rules for arithmetic would be ignored; "
            "pass np.asarray() of it to compute on the underlying values"
        )
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return None


def is_dask(value: Any) -> bool:
    """Under `array.query-planning`, `dask.array.Array` is a second class."""
    return is_instance(value, "dask.array", "Array") or is_instance(value, "dask.array.core", "Array")


def is_native(value: Any) -> bool:
    """Whether a kernel reads `value` without a conversion."""
    return type(value) in _NATIVE_TYPES or isinstance(value, np.generic)


def is_exact_tensor(value: Any) -> bool:
    return type(value) is getattr(sys.modules.get("torch"), "Tensor", None)


def is_series(value: Any) -> bool:
    return is_instance(value, "pandas", "Series")


def is_nullable_series(value: Any) -> bool:
    """Whether `value` is a Series with a dtype such as Int64, boolean or `float64[pyarrow]`."""
    if not is_series(value):
        return False
    pandas = sys.modules["pandas"]
    masked_types = pandas.arrays.IntegerArray, pandas.arrays.FloatingArray, pandas.arrays.BooleanArray
    return isinstance(value.dtype, pandas.ArrowDtype) or isinstance(value.array, masked_types)


def is_arrow_column(value: Any) -> bool:
    """A table, a Series, a DataArray and an encoded column are read through `__array__` instead."""
    return (
        _has_arrow_interface(value)
        and not hasattr(type(value), "columns")
        and not is_series(value)
        and not is_data_array(value)
        and not hasattr(getattr(value, "type", None), "value_type")
    )


def _has_arrow_interface(value: Any) -> bool:
    return hasattr(type(value), "__arrow_c_array__") or hasattr(type(value), "__arrow_c_stream__")


def has_own_dtype_rules(value: Any) -> bool:
    """ml_dtypes reduces in bfloat16, and pandas and xarray refuse some of NumPy's operations on dates."""
    dtype = getattr(value, "dtype", None)
    is_temporal = getattr(dtype, "kind", "") in ("m", "M")
    return str(dtype).endswith("bfloat16") or (is_temporal and not isinstance(value, np.ndarray | np.generic))


def convert_time(value: Any) -> Any:
    """Converts a date or a duration of Python or pandas to a NumPy scalar, and returns any other value."""
    if not isinstance(value, datetime.date | datetime.timedelta):
        return value
    if getattr(value, "tzinfo", None) is not None:
        raise FormulaTypeError(f"the date {value} has a time zone, which datetime64 lacks; convert it to UTC")
    if hasattr(value, "to_numpy"):
        return value.to_numpy()
    return np.datetime64(value) if isinstance(value, datetime.date) else np.timedelta64(value)


def is_index_with_nan(value: Any) -> bool:
    """An Index differs from an array in that its reductions skip NaN and NaT."""
    return is_instance(value, "pandas", "Index") and value.dtype.kind in "fmM" and bool(value.hasnans)


def is_data_array(value: Any) -> bool:
    return is_instance(value, "xarray", "DataArray")


def make_placeholder_array(shape: Sequence[int], dtype: Any) -> Array:
    """Returns an array that takes no memory, for calls that read only its shape and dtype."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def is_instance(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _reject_arrow_nulls(label: str, value: Any) -> None:
    if _has_arrow_interface(value) and hasattr(type(value), "__array__") and _has_nulls(value):
        raise FormulaTypeError(f"{label} is Arrow data with nulls, which would be read as numbers; fill them")


def _has_nulls(data: Any) -> bool:
    """`null_count` is an attribute of pyarrow's columns, and a method in Polars."""
    if callable(count := getattr(data, "null_count", None)):
        return bool(np.any(count()))
    if count is None:
        return any(map(_has_nulls, getattr(data, "columns", ())))
    # The count omits the nulls among a dictionary's or a run-end encoded column's values.
    is_encoded = hasattr(getattr(data, "type", None), "value_type")
    return bool(count or (is_encoded and np.any(np.asarray(data.is_null()))))


def _convert_column(label: str, column: Any) -> Array:
    if not isinstance(column.dtype, np.dtype):
        raise FormulaTypeError(
            f"{label} has the nullable or extension dtype {column.dtype}; convert it, "
            "as with .to_numpy(float, na_value=np.nan)"
        )
    return np.asarray(column)


def _convert_tensor(label: str, tensor: Any) -> Array:
    if getattr(tensor, "requires_grad", False):
        raise FormulaTypeError(f"{label} requires gradients; use .detach(), or torch.compile")
    if is_torch := is_instance(tensor, "torch", "Tensor"):
        _check_torch_tensor(label, tensor)
    try:
        array = _read_dlpack(tensor, is_torch)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        dtype = getattr(tensor, "dtype", type(tensor).__name__)
        raise FormulaTypeError(f"{label} ({dtype}) cannot be read as an array on the CPU: {error}") from error
    # NumPy allocates uninitialised memory for a tensor whose data pointer is null.
    if array.size and (array.flags.owndata or (is_torch and not tensor.untyped_storage().data_ptr())):
        raise FormulaTypeError(f"{label} is a tensor with no storage of its own; use .clone()")
    return array


def _read_dlpack(tensor: Any, is_torch: bool) -> Array:
    """`np.from_dlpack` rejects bfloat16, which NumPy has only from ml_dtypes."""
    if is_torch and tensor.dtype == sys.modules["torch"].bfloat16:
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError("bfloat16 needs the package ml_dtypes") from None
        bits: Array = tensor.view(sys.modules["torch"].int16).numpy().view(ml_dtypes.bfloat16)
        return bits
    is_jax_bfloat16 = is_instance(tensor, "jax", "Array") and tensor.dtype.name == "bfloat16"
    if is_jax_bfloat16 and tensor.__dlpack_device__()[0] == _DLPACK_CPU:
        return np.asarray(tensor).view()
    return np.from_dlpack(tensor)


def _check_torch_tensor(label: str, tensor: Any) -> None:
    if tensor.is_neg():
        raise FormulaTypeError(f"{label} is a lazily negated tensor; use .resolve_neg()")
    if type(tensor).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__:
        raise FormulaTypeError(
            f"{label} is a {type(tensor).__name__}, whose values need not be in its storage; unwrap it"
        )


def mark_modified(output: Any) -> None:
    """Notifies PyTorch of a write, so that a backward pass that needs the old values raises an error."""
    if is_instance(output, "torch", "Tensor"):
        sys.modules["torch"].autograd.graph.increment_version(output)
