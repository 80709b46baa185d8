"""Runs Python functions with compiled array operations."""

import copy
import functools
import inspect
import sys
import time
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, Unpack, overload

import numpy as np

from . import _native
from ._convert import is_dask, is_data_array, is_series
from ._equivalence import has_per_element_syntax
from ._errors import AllocationError, Error, FormulaTypeError, LimitError
from ._function_report import FunctionReport
from ._kernel import Options, compile_cached
from ._observer import Location, Observer, Part, PartRecorder
from ._programs import get_program_compiler
from ._translated import TranslatedFunction, _Compiled, _FunctionKernel

# Stored pickles name the last two here.
__all__ = ["Jitted", "_Compiled", "_FunctionKernel", "is_branch_on_array", "jit"]

# The element counts from which deferring an operation gains; see `TraceSettings` in trace.hpp.
_MIN_FLAT_SIZE = 512
_MIN_SHAPED_SIZE = 2048


def is_branch_on_array(error: BaseException) -> bool:
    return isinstance(error, ValueError) and "truth value of" in str(error)


def _is_kernel_input(value: Any) -> bool:
    """Whether a kernel treats `value` as Python does."""
    # A kernel has one type for `long` and `long long`, which NumPy distinguishes.
    if isinstance(value, np.ndarray | np.generic) and value.dtype.char in "qQ":
        return False
    is_number = type(value) in (bool, int, float, complex) or isinstance(value, np.generic)
    return is_number or type(value) in (np.ndarray, np.memmap) or is_series(value) or is_data_array(value)


class Jitted(_native.Dispatcher):
    """A function that is wrapped by `jit`. It is called like the function.

    The base class makes the call. It runs the function's translation where `_prefers_kernel` says so, and
    otherwise runs the function itself and defers its array operations.
    """

    def __init__(self, function: Callable[..., Any], options: Options, strict: bool = False) -> None:
        functools.update_wrapper(self, function, updated=())
        if isinstance(function, FunctionType):
            vars(self).update(vars(function) | {"__wrapped__": function})
        self.python_function = self._function = function
        self._options = options
        self._compiler = get_program_compiler(**options)
        self._observer = Observer() if strict else None
        self._min_flat_size, self._min_shaped_size = (1, 1) if strict else (_MIN_FLAT_SIZE, _MIN_SHAPED_SIZE)
        self._translated = TranslatedFunction(function, options)
        self._call_kernel = self._translated.call_kernel
        self._translated.on_change = self._routes.clear

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        is_method = instance is not None and hasattr(type(self._function), "__get__")
        return MethodType(self, instance) if is_method else self

    @property
    def input_names(self) -> tuple[str, ...]:
        """The parameters, in order."""
        signature = self._translated.signature or inspect.signature(self.python_function)
        return tuple(signature.parameters)

    @property
    def source(self) -> str:
        """The function's current translation into the formula language, if it has one."""
        source: str = self._translated.require_kernel().source
        return source

    def explain(self, /, *args: Any, **kwargs: Any) -> FunctionReport:
        """Lists the kernels of a call, and the parts that run in NumPy.

        Unless the function is one formula, this calls it twice on copies of the arguments.
        """
        name = str(vars(self).get("__qualname__", self._function))
        if self._function is None or self._prefers_kernel(args, kwargs):
            try:
                report = self._translated.explain_kernel(args, kwargs)
                return FunctionReport(
                    name, [Part("kernel", (self._get_location(),), report=report, run_count=1)], 0.0
                )
            except Error:
                if self._function is None or self._translated.needs_kernel(args, kwargs):
                    raise
        for _ in range(2):
            recorder = PartRecorder()
            traced = _ObservedFunction(self, recorder)
            copied_args, copied_kwargs = _copy_arguments(args, kwargs)
            start_time = time.perf_counter()
            traced(*copied_args, **copied_kwargs)
            seconds = time.perf_counter() - start_time - recorder.overhead_seconds
        caller = sys._getframe(1)
        for part in recorder.parts.values():
            if part.locations == ((caller.f_code.co_filename, caller.f_lineno),):  # the function ran as it is
                part.locations = (self._get_location(),)
        return FunctionReport(name, list(recorder.parts.values()), seconds)

    def select(self, *results: int) -> "Jitted":
        """A function with only the results at these indices, and only the parameters that they need."""
        selected = Jitted.__new__(Jitted)
        vars(selected).update(vars(self))
        selected._install_translation(self._translated.select_results(results))
        return selected

    def _install_translation(self, translated: TranslatedFunction) -> None:
        """Makes this a kernel without a function."""
        self._translated, self._call_kernel = translated, translated.call_kernel

    def _get_inlined_function(self) -> Any:
        """The function that a caller can inline in place of calling this object, if there is one."""
        return self._function if isinstance(self._function, FunctionType) else None

    def _get_location(self) -> Location:
        code = getattr(self._function, "__code__", None)
        return (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)

    def _prefers_kernel(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether calls with arguments of these types try the translation first."""
        translated = self._translated
        if translated.needs_kernel(args, kwargs):
            return True
        has_dask = any(
            is_dask(value.data if is_data_array(value) else value) for value in [*args, *kwargs.values()]
        )
        bound = translated.try_binding(args, kwargs, reads_properties=has_dask)
        if bound is None or has_dask:
            return bound is not None
        _, arguments, captured_values = bound
        inputs = (*arguments, *captured_values)
        return (
            all(map(_is_kernel_input, arguments))
            and all(_is_kernel_input(value) or type(value) in (list, tuple) for value in captured_values)
            and any(getattr(value, "ndim", 0) > 0 for value in inputs)
            and translated.prepare_equivalent_kernel(inputs)
        )

    def _has_type_refusal(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the kernel declines a call for its types, and not for its elements, shapes or addresses."""
        try:
            self._translated.explain_kernel(args, kwargs)
        except Error as error:
            return isinstance(error, TypeError | SyntaxError | LimitError)
        return False

    def _recover_call(
        self,
        error: Exception,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        observer: Observer | None = None,
    ) -> Any:
        """Runs the translation if `error` is Python's refusal of an array, or returns NotImplemented.

        It does so only if the call has no side effect, so that the failed attempt has changed nothing.
        """
        is_branch = is_branch_on_array(error)
        values = [*args, *kwargs.values()]
        has_array = any(isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0 for value in values)
        if isinstance(error, Error) or not (is_branch or (isinstance(error, TypeError) and has_array)):
            return NotImplemented
        bound = self._translated.try_binding(args, kwargs, reads_properties=True)
        if (
            bound is None
            or not has_per_element_syntax(bound[0])
            or not self._translated.is_pure((*bound[1], *bound[2]))
        ):
            if is_branch and self._translated.refusal and not getattr(error, "__notes__", None):
                error.add_note(
                    "fusewise runs a branch for each element only in a function of its formula language: "
                    f"{self._translated.refusal}"
                )
            return NotImplemented
        start_time = time.perf_counter()
        try:
            result = self._translated.run_kernel(args, kwargs)
        except Error as kernel_error:
            if (
                is_branch
                or isinstance(kernel_error, AllocationError)
                or not isinstance(kernel_error, TypeError)
            ):
                raise
            return NotImplemented
        if observer is not None and not any(map(is_data_array, values)):
            observer.add_kernel(
                self._translated.require_kernel(),
                (*bound[1], *bound[2]),
                self._get_location(),
                time.perf_counter() - start_time,
            )
        return result

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A translation is pickled with its captured values, which another process could not read."""
        names = {
            name: vars(self)[name] for name in ("__name__", "__qualname__", "__doc__") if name in vars(self)
        }
        if self._function is None or self._translated.is_self_contained():
            return Jitted.__new__, (Jitted,), names | self._translated.get_state()
        module: Any = sys.modules.get(vars(self).get("__module__", ""))
        qualified_name: str = names.get("__qualname__", "")
        if (
            functools.reduce(
                lambda owner, name: getattr(owner, name, None), qualified_name.split("."), module
            )
            is self
        ):
            return qualified_name
        return Jitted, (self._function, self._options, self._observer is not None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._install_translation(TranslatedFunction.restore(state))
        vars(self).update(state)

    def __copy__(self) -> "Jitted":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Jitted":
        return self

    def __repr__(self) -> str:
        name = vars(self).get("__qualname__", self._function)
        return f"<fusewise.Jitted {name}{self._translated.signature or ''}>"


class _ObservedFunction(_native.Dispatcher):
    """Makes the traced calls of `explain`."""

    def __init__(self, jitted: Jitted, observer: Observer) -> None:
        self._function, self._compiler, self._observer = jitted._function, jitted._compiler, observer
        self._min_flat_size, self._min_shaped_size = jitted._min_flat_size, jitted._min_shaped_size
        self._recover_call = functools.partial(jitted._recover_call, observer=observer)

    def _prefers_kernel(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        return False


def _copy_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    memo: dict[int, Any] = {}

    def copy_value(value: Any) -> Any:
        try:
            return copy.deepcopy(value, memo)
        except TypeError:  # a module, a file or a lock
            return value

    return list(map(copy_value, args)), {name: copy_value(value) for name, value in kwargs.items()}


class _PandasEngine:
    """The interface of `pandas.api.executors.BaseExecutionEngine`. Only its use imports pandas."""

    @staticmethod
    def map(
        data: Any, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], decorator: Any, skip_na: bool
    ) -> Any:
        from ._pandas_engine import map_values

        return map_values(data, func, args, kwargs, decorator, skip_na)

    @staticmethod
    def apply(
        data: Any, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any], decorator: Any, axis: int | str
    ) -> Any:
        from ._pandas_engine import apply_function

        return apply_function(data, func, args, kwargs, decorator, axis)


@overload
def jit(function: Callable[..., Any], /, *, strict: bool = False, **options: Unpack[Options]) -> Jitted: ...
@overload
def jit(*, strict: bool = False, **options: Unpack[Options]) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    function: Callable[..., Any] | None = None, /, *, strict: bool = False, **options: Unpack[Options]
) -> Any:
    """Returns a function that does what `function` does, with its array operations fused and compiled.

    What cannot be compiled runs in NumPy, or with `strict` raises an `UnsupportedError`. The other keywords
    are those of `compile`.
    """
    if function is None:
        decorator = functools.partial(jit, strict=strict, **options)
        vars(decorator)["__pandas_udf__"] = _PandasEngine
        return decorator
    if isinstance(function, Jitted):
        function = function._function or function
    if not callable(function):
        raise FormulaTypeError(f"jit takes a callable, not {type(function).__name__}")
    if not isinstance(disable := options.get("disable", ""), str):
        options["disable"] = tuple(disable)  # hashable, for `compile_cached`
    compile_cached("x", **options)  # which rejects invalid options
    return Jitted(function, options, strict)


vars(jit)["__pandas_udf__"] = _PandasEngine
