"""What the hooks in python/native/tracing/ look up by name. They cache each decision that is made here."""

from functools import cache, partial
from operator import add, getitem, setitem
from operator import pow as power
from types import FunctionType
from typing import Any

import numpy as np
from numpy import errstate, imag, real, transpose
from numpy._core.umath import _extobj_contextvar as ERROR_STATE

from ._callees import (
    NUMPY_CLASSES,
    NumpyDispatcher,
    blend_masked,
    cast_like,
    copy_array,
    describe_callee,
    is_numpy_function,
)
from ._instrumented_code import has_arithmetic, instrument_function
from ._jit import Jitted, is_branch_on_array
from ._labelled import unwrap_labelled
from ._liveness import CLEARED_VARIABLE
from ._observer import Observer
from ._operations import derive_operation_type
from ._programs import ProgramCompiler
from ._references import list_data_variables

__all__ = [
    "CLEARED_VARIABLE",
    "ERROR_STATE",
    "NUMPY_CLASSES",
    "NumpyDispatcher",
    "add",
    "are_float_errors_trapped",
    "blend_masked",
    "cast_like",
    "copy_array",
    "derive_operation_type",
    "describe_callee",
    "errstate",
    "get_ufunc_method",
    "getitem",
    "has_arithmetic",
    "imag",
    "instrument_function",
    "is_numpy_function",
    "list_data_variables",
    "merge_partial",
    "partial",
    "power",
    "real",
    "run_per_element",
    "setitem",
    "transpose",
    "unwrap_labelled",
]

_MAX_PER_ELEMENT_CALLEES = 256
_per_element_callees: dict[tuple[FunctionType, ProgramCompiler], Jitted] = {}


@cache
def get_ufunc_method(method: Any) -> Any:
    """Returns one object for all bound methods that equal `method`."""
    return method


def are_float_errors_trapped() -> bool:
    return not set(np.geterr().values()) <= {"ignore", "warn"}


def merge_partial(
    function: partial[Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], tuple[str, ...] | None]:
    """Returns the callable, the values and the keywords of the vectorcall that `function` makes."""
    if any(type(value).__name__ == "_PlaceholderType" for value in function.args):
        return partial.__call__, (function, *args, *kwargs.values()), tuple(kwargs) or None
    keywords = function.keywords | kwargs
    return function.func, (*function.args, *args, *keywords.values()), tuple(keywords) or None


def run_per_element(
    compiler: ProgramCompiler,
    observer: Observer | None,
    function: FunctionType,
    error: Exception,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Runs the translation of a callee that has raised `error`, or returns NotImplemented."""
    if not is_branch_on_array(error):
        return NotImplemented
    if len(_per_element_callees) >= _MAX_PER_ELEMENT_CALLEES:
        _per_element_callees.clear()
    if (jitted := _per_element_callees.get((function, compiler))) is None:
        jitted = _per_element_callees[function, compiler] = Jitted(function, compiler.options)
    return jitted._recover_call(error, args, kwargs, observer)
