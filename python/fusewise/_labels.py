"""Functions shared by the pandas and xarray adapters."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

from . import _native
from ._convert import is_dask, make_placeholder_array
from ._errors import FormulaValueError, UnsupportedError
from ._kernel import Kernel


def replace_dask_array(argument: Any) -> Any:
    """Returns a placeholder for a Dask array, and any other argument as it is."""
    if not is_dask(argument):
        return argument
    if any(map(math.isnan, argument.shape)):
        raise FormulaValueError("an argument has chunks of unknown size; call .compute_chunk_sizes() on it")
    return make_placeholder_array(argument.shape, argument.dtype)


def trace_labels(kernel: Kernel, arguments: Sequence[Any], is_function: bool) -> _native.LabelTrace:
    trace = _native.trace_labels(kernel._compiled, list(map(replace_dask_array, arguments)))
    if is_function and not trace.matches_library:
        raise UnsupportedError(
            "the function uses a Series or DataArray in a way that only its own library computes; "
            "pass the underlying arrays to compute by position"
        )
    return trace


def get_common_name(sources: Sequence[Any]) -> Hashable:
    """Both libraries name a result after its operands if their names are all equal."""
    names = [source.name for source in sources]
    return names[0] if names and all(name is names[0] or name == names[0] for name in names) else None
