"""Compiles NumPy formulas into fused, vectorised, threaded loops.

`compile` makes a kernel from text, `evaluate` runs a text at once, and `jit` compiles a function.
"""

from ._derivatives import Gradient, grad, jvp, value_and_grad, vjp
from ._errors import (
    AllocationError,
    Error,
    FormulaAxisError,
    FormulaIndexError,
    FormulaNameError,
    FormulaOverflowError,
    FormulaSyntaxError,
    FormulaTypeError,
    FormulaValueError,
    FormulaZeroDivisionError,
    InternalError,
    LimitError,
    UnsupportedError,
)
from ._function_report import FunctionReport
from ._jit import Jitted, jit
from ._kernel import Kernel, Options, compile, donate, evaluate, optional_passes
from ._native import get_threads, set_threads
from ._native import version as _version
from ._report import Report
from ._settings import CacheLimits, Statistics, cache_limits, release_caches, set_cache_limits, statistics

__version__ = _version()

__all__ = [
    "AllocationError",
    "CacheLimits",
    "Error",
    "FormulaAxisError",
    "FormulaIndexError",
    "FormulaNameError",
    "FormulaOverflowError",
    "FormulaSyntaxError",
    "FormulaTypeError",
    "FormulaValueError",
    "FormulaZeroDivisionError",
    "FunctionReport",
    "Gradient",
    "InternalError",
    "Jitted",
    "Kernel",
    "LimitError",
    "Options",
    "Report",
    "Statistics",
    "UnsupportedError",
    "cache_limits",
    "compile",
    "donate",
    "evaluate",
    "get_threads",
    "grad",
    "jit",
    "jvp",
    "optional_passes",
    "release_caches",
    "set_cache_limits",
    "set_threads",
    "statistics",
    "value_and_grad",
    "vjp",
]
