"""NumPy's functions that update an array, as the stores that they equal in their usual cases.

The hooks run these instrumented, so the stores are deferred. Every other case goes to NumPy's implementation.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def _is_mask_of(mask: Any, array: Any) -> bool:
    return type(array) is type(mask) is np.ndarray and mask.dtype == bool and mask.shape == array.shape


def _is_stored_unchanged(value: Any, array: Any) -> bool:
    """Whether every casting rule stores `value` in `array` alike."""
    if type(array) is not np.ndarray:
        return False
    if type(value) in (int, float):
        return bool(array.dtype.kind == "f")
    return isinstance(value, np.ndarray | np.generic) and value.dtype == array.dtype


def _store_masked(array: Any, mask: Any, value: Any) -> bool:
    if not _is_mask_of(mask, array) or not _is_stored_unchanged(value, array):
        return False
    if type(value) is not np.ndarray:
        array[mask] = value
    elif value.shape in ((), array.shape):
        array[...] = np.where(mask, value, array)
    else:
        return False
    return True


def put_masked(*args: Any, **kwargs: Any) -> None:
    if kwargs or len(args) != 3 or not _store_masked(*args):
        np.putmask._implementation(*args, **kwargs)  # type: ignore[attr-defined]


def place_values(*args: Any, **kwargs: Any) -> None:
    if not kwargs and len(args) == 3:
        array, mask, values = args
        if type(values) is not np.ndarray and _store_masked(array, mask, values):
            return
        is_complete = (
            _is_mask_of(mask, array) and _is_stored_unchanged(values, array) and values.size == array.size
        )
        if is_complete and mask.all():
            array[...] = values.reshape(array.shape)
            return
    np.place._implementation(*args, **kwargs)  # type: ignore[attr-defined]


def copy_into(*args: Any, **kwargs: Any) -> None:
    if len(args) == 2 and not kwargs and _is_stored_unchanged(args[1], args[0]):
        args[0][...] = args[1]
    elif len(args) != 2 or list(kwargs) != ["where"] or not _store_masked(args[0], kwargs["where"], args[1]):
        np.copyto._implementation(*args, **kwargs)  # type: ignore[attr-defined]


SUBSTITUTES: dict[Any, Callable[..., None]] = {
    np.putmask: put_masked,
    np.place: place_values,
    np.copyto: copy_into,
}
