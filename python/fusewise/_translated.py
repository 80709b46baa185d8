"""A Python function's translation into a kernel, which follows the values that the function reads."""

import copy
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._convert import has_own_dtype_rules
from ._dispatch import call_foreign
from ._equivalence import find_result_layout
from ._errors import AllocationError, Error, FormulaTypeError, UnsupportedError
from ._free_variables import (
    Capture,
    Guard,
    PropertyReadError,
    get_defaults,
    get_signature,
    make_constant_reader,
)
from ._kernel import Kernel, Options, compile_cached
from ._loop_kernel import LoopKernel
from ._operations import summarize_error
from ._report import Report
from ._source import Definition, find_definition
from ._translate import translate


class _FunctionKernel(Kernel):
    """A kernel that must return the same results as a Python function."""

    def _call_foreign(self, inputs: list[Any], out: Any) -> Any:
        return call_foreign(self, inputs, out, is_function=True)


class _Compiled(NamedTuple):
    """Pickles of version 1 name this class, with the first three fields and with readers as `captures`."""

    kernel: Any  # a `_FunctionKernel`
    captures: list[Capture]
    guards: list[Guard]
    wrap_results: Callable[[Any], Any] | None = None


# The guards, captures, kernel and result wrapper of a `_Compiled`, as exact tuples, which unpack faster.
_CallState = tuple[list[tuple[Any, ...]], list[tuple[Any, ...]], Any, Callable[[Any], Any] | None]
_STALE_CALL_STATE: _CallState = [(bool, True)], [], None, None  # with a guard that fails


class TranslatedFunction:
    """Names are resolved on first use, as in Python: a helper may be defined further down."""

    def __init__(self, function: Callable[..., Any] | None, options: Options) -> None:
        self.signature: inspect.Signature | None = None  # of the last translation
        self.refusal = ""  # why the last attempt to translate has failed
        self.on_change: Callable[[], None] = lambda: None
        self._function, self._options = function, options
        self._code: object = None
        self._definition: Definition | None = None
        self._selection: tuple[int, ...] | None = None
        self._compiled: _Compiled | None = None
        self._call_state = _STALE_CALL_STATE
        self._positional_count = -1  # of a call that needs no binding
        self._arity = -1  # the same, if such a call can also run the kernel directly
        self._binder: Any = None  # a function with the same parameters, which returns their values
        self._reads_properties = False
        self._source = ""
        self._returns_value = True
        # By which inputs are arrays. They replace the kernel for a function that has a loop.
        self._updating_kernels: dict[tuple[bool, ...], LoopKernel] = {}

    def call_kernel(self, /, *args: Any, **kwargs: Any) -> Any:
        """Returns NotImplemented if the function itself must run, as it must to raise its own exception."""
        guards, captures, kernel, wrap_results = self._call_state
        for read, expected in guards:
            if read() is not expected:
                # An equal value, such as a large integer, may be another object.
                if (compiled := self._compiled) and compiled.kernel is kernel and self._is_current():
                    break
                return self._call_checked(args, kwargs)
        inputs = args if len(args) == self._arity and not kwargs else self._bind_quickly(args, kwargs)
        if inputs is None:
            return self._call_checked(args, kwargs)
        for read, expected_type in captures:
            if type(value := read()) is not expected_type:
                return self._call_checked(args, kwargs)
            inputs += (value,)
        try:
            results = kernel(*inputs)
        except Error as error:
            if self._must_raise(error, args, kwargs):
                raise
            return NotImplemented
        return results if wrap_results is None else wrap_results(results)

    def _bind_quickly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...] | None:
        """Lets Python bind keywords and defaults, which is many times faster than `inspect`."""
        binder, function = self._binder, self._function
        if binder is None or not isinstance(function, FunctionType):
            return None
        binder.__defaults__, binder.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        try:
            inputs: tuple[Any, ...] = binder(*args, **kwargs)
        except TypeError:
            return None
        return inputs

    def _call_checked(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            if not self._is_current() and not self._is_kernel_only() and not self.needs_kernel(args, kwargs):
                self.on_change()  # which makes the caller choose its route again
                return NotImplemented
            return self.run_kernel(args, kwargs)
        except Error as error:
            if self._must_raise(error, args, kwargs):
                raise
            return NotImplemented

    def run_kernel(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        compiled = self._require_compiled()
        inputs, out = self._bind_inputs(compiled, args, kwargs)
        if updating_kernel := self._find_updating_kernel(compiled, inputs, out):
            return updating_kernel(*inputs)
        if out is not None:
            return compiled.kernel(*inputs, out=out)
        results = compiled.kernel(*inputs)
        return results if compiled.wrap_results is None else compiled.wrap_results(results)

    def explain_kernel(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report:
        compiled = self._require_compiled()
        inputs, out = self._bind_inputs(compiled, args, kwargs)
        if updating_kernel := self._find_updating_kernel(compiled, inputs, out):
            return updating_kernel.explain(*inputs)
        report: Report = compiled.kernel.explain(*inputs, out=out)
        return report

    def bind_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Kernel, tuple[Any, ...]]:
        """Returns the kernel and its inputs. It returns the function's results, and updates no argument."""
        compiled = self._require_compiled()
        inputs, out = self._bind_inputs(compiled, args, kwargs)
        if out is not None or not self._returns_value:
            raise FormulaTypeError("the function must return its results")
        return compiled.kernel, inputs

    def require_kernel(self) -> Kernel:
        kernel: Kernel = self._require_compiled().kernel
        return kernel

    def needs_kernel(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the call uses `out=` or `donate`, which the function itself does not take."""
        if any(isinstance(value, _native.Donation) for value in [*args, *kwargs.values()]):
            return True
        if "out" not in kwargs or not isinstance(self._function, FunctionType):
            return False
        code = self._function.__code__
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return "out" not in parameters and not code.co_flags & inspect.CO_VARKEYWORDS

    def try_binding(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], reads_properties: bool
    ) -> tuple[str, tuple[Any, ...], tuple[Any, ...]] | None:
        """Returns the formula, its arguments and its captured values, or None if it has none for this call.

        A property may have side effects, so a function that reads one needs `reads_properties`.
        """
        if self.refusal and not reads_properties:
            return None
        try:
            compiled = self._require_compiled(reads_properties)
            inputs, _ = self._bind_inputs(compiled, args, kwargs)
        except Error:
            return None
        if self._reads_properties and not reads_properties:
            return None
        count = len(inputs) - len(compiled.captures)
        return self._source, inputs[:count], inputs[count:]

    def is_pure(self, inputs: tuple[Any, ...]) -> bool:
        """Whether a call with these inputs of the kernel has no side effect."""
        return self._has_only_pure_results(self._require_compiled(), inputs)

    def prepare_equivalent_kernel(self, inputs: tuple[Any, ...]) -> bool:
        """Returns whether a kernel surely does what the function does, for inputs of these types."""
        if any(map(has_own_dtype_rules, inputs)):
            return False
        if (layout := find_result_layout(self._source, inputs)) is None:
            return False
        if not layout.has_loop:
            return self.is_pure(inputs)
        try:
            kernel = LoopKernel(self._source, layout, self._options, _mark_arrays(inputs))
            if not kernel.is_suitable(inputs):
                return False
        except Error:
            return False
        self._updating_kernels[_mark_arrays(inputs)], self._arity, self._binder = kernel, -1, None
        return True

    def select_results(self, results: tuple[int, ...]) -> "TranslatedFunction":
        compiled = self._require_compiled()
        assert self.signature is not None
        if not self._returns_value:
            raise FormulaTypeError("the function has no result to select")
        kernel = compiled.kernel.select(*results)
        selected = copy.copy(self)
        selected._updating_kernels = {}
        selected._selection = tuple(kernel._compiled.selection())
        names = compiled.kernel.input_names[len(self.signature.parameters) :]
        selected._install_kernel(
            kernel, self.signature, dict(zip(names, compiled.captures, strict=True)), compiled.guards
        )
        return selected

    def is_self_contained(self) -> bool:
        """Whether the translation can replace the function in a pickle."""
        try:
            compiled = self._require_compiled()
        except Error:
            return False
        return self._returns_value and not compiled.kernel._compiled.list_updated_inputs()

    def get_state(self) -> dict[str, Any]:
        compiled, defaults = self._require_compiled(), self._get_defaults()
        assert self.signature is not None
        parameters = [
            p.replace(default=defaults.get(name, p.empty)) for name, p in self.signature.parameters.items()
        ]
        return {
            "_selection": self._selection,
            "_signature": self.signature.replace(parameters=parameters),
            "kernel": compiled.kernel,
            "captured_values": [read() for read, _ in compiled.captures],
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "TranslatedFunction":
        """Removes its own entries from `state`."""
        if "_compiled" in state:  # version 1, whose functions all returned their results as a selection does
            kernel, readers = state.pop("_compiled")[:2]
            state |= {"kernel": kernel, "captured_values": [read() for read in readers], "_selection": ()}
        kernel, values, signature = state.pop("kernel"), state.pop("captured_values"), state.pop("_signature")
        restored = cls(None, kernel.options)
        restored._selection = state.pop("_selection")
        names = kernel.input_names[len(signature.parameters) :]
        captures = {
            name: Capture(make_constant_reader(value), type(value))
            for name, value in zip(names, values, strict=True)
        }
        restored._install_kernel(kernel, signature, captures, [])
        return restored

    def _is_kernel_only(self) -> bool:
        return self._function is None or self._selection is not None

    def _must_raise(self, error: Error, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        return isinstance(error, AllocationError) or self._is_kernel_only() or self.needs_kernel(args, kwargs)

    def _is_current(self) -> bool:
        compiled = self._compiled
        return (
            compiled is not None
            and all(guard.is_satisfied() for guard in compiled.guards)
            and all(type(read()) is expected_type for read, expected_type in compiled.captures)
        )

    def _require_compiled(self, reads_properties: bool = True) -> _Compiled:
        """Translates the function again if a value that it depends on has changed."""
        if self._compiled is not None and (self._reads_properties > reads_properties or self._is_current()):
            return self._compiled
        self._compiled, self._call_state = None, _STALE_CALL_STATE
        self.on_change()
        try:
            try:
                self._reads_properties = False
                compiled = self._translate_function()
            except PropertyReadError:
                if not reads_properties:
                    raise
                self._reads_properties = True
                compiled = self._translate_function()
        except Error as error:
            self.refusal = summarize_error(error)
            raise
        self.refusal = ""
        return compiled

    def _translate_function(self) -> _Compiled:
        function = self._function
        if not isinstance(function, FunctionType):
            raise UnsupportedError(
                f"a {type(function).__name__} has no translation; only a Python function has"
            )
        signature = get_signature(function)
        if function.__code__ is not self._code:
            self._definition, self._code = find_definition(function), function.__code__
        translation = translate(function, self._definition, self._reads_properties)
        self._source, self._returns_value, self._updating_kernels = (
            translation.source,
            translation.returns_value,
            {},
        )
        # A formula needs a result.
        kernel = compile_cached(
            self._source + ("" if self._returns_value else "\n    return 0"), **self._options
        )
        if self._selection is not None:
            kernel = kernel.select(*self._selection)
        return self._install_kernel(kernel, signature, translation.captures, translation.guards)

    def _install_kernel(
        self, kernel: Kernel, signature: inspect.Signature, captures: dict[str, Capture], guards: list[Guard]
    ) -> _Compiled:
        """Stores `kernel`, with only the parameters and the `captures` that are among its inputs."""
        parameters = [p for name, p in signature.parameters.items() if name in kernel.input_names]
        used_captures = [captures[name] for name in kernel.input_names if name in captures]
        if len(parameters) + len(used_captures) != len(kernel.input_names):
            undefined = next(
                name
                for name in kernel.input_names
                if name not in captures and name not in signature.parameters
            )
            raise FormulaTypeError(f"the name '{undefined}' is not defined")
        self.signature = signature.replace(parameters=parameters)
        is_pure = self._returns_value and not kernel._compiled.list_updated_inputs()
        has_keyword_only = any(p.kind == p.KEYWORD_ONLY for p in parameters)
        self._positional_count = -1 if has_keyword_only else len(parameters)
        self._arity = self._positional_count if is_pure else -1
        self._binder = _create_binder(self.signature) if is_pure and not self._is_kernel_only() else None
        wrap_results = _get_result_wrapper(kernel) if self._selection is None else None
        compiled = _Compiled(_FunctionKernel(kernel._compiled), used_captures, guards, wrap_results)
        # In this order, a thread that finds `_compiled` current also finds its call state.
        self._call_state = (
            list(map(tuple, guards)),
            list(map(tuple, used_captures)),
            compiled.kernel,
            wrap_results,
        )
        self._compiled = compiled
        return compiled

    def _get_defaults(self) -> dict[str, Any]:
        if isinstance(self._function, FunctionType):
            return get_defaults(self._function)
        assert self.signature is not None
        return {name: p.default for name, p in self.signature.parameters.items() if p.default is not p.empty}

    def _bind_inputs(
        self, compiled: _Compiled, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], Any]:
        """Returns the value of each input of the kernel, and `out`."""
        assert self.signature is not None
        parameters, keywords = self.signature.parameters, dict(kwargs)
        out = None if "out" in parameters else keywords.pop("out", None)
        if keywords or len(args) != self._positional_count:
            try:
                values = self._get_defaults() | self.signature.bind_partial(*args, **keywords).arguments
                args = tuple(values[name] for name in parameters)
            except TypeError as error:
                raise FormulaTypeError(f"{error}: the function takes {self.signature}") from None
            except KeyError as error:
                raise FormulaTypeError(
                    f"missing a required argument: {error}: the function takes {self.signature}"
                ) from None
        return (*args, *(read() for read, _ in compiled.captures)), out

    def _find_updating_kernel(
        self, compiled: _Compiled, inputs: tuple[Any, ...], out: Any
    ) -> LoopKernel | None:
        """Raises if the call needs one and there is none, since the plain kernel would drop the updates."""
        if (
            out is None
            and self._updating_kernels
            and (kernel := self._updating_kernels.get(_mark_arrays(inputs)))
        ):
            return kernel
        if not self._has_only_pure_results(compiled, inputs):
            raise UnsupportedError(
                "the function returns nothing or updates an argument, and its translation does not"
            )
        return None

    def _has_only_pure_results(self, compiled: _Compiled, inputs: tuple[Any, ...]) -> bool:
        updated = compiled.kernel._compiled.list_updated_inputs()
        return self._returns_value and all(
            isinstance(inputs[index], int | float | np.generic) for index in updated
        )


def _create_binder(signature: inspect.Signature) -> Any:
    bare = signature.replace(parameters=[p.replace(default=p.empty) for p in signature.parameters.values()])
    return eval(f"lambda {str(bare)[1:-1]}: ({''.join(f'{name}, ' for name in signature.parameters)})", {})


def _mark_arrays(inputs: tuple[Any, ...]) -> tuple[bool, ...]:
    return tuple(getattr(value, "ndim", 0) > 0 for value in inputs)


def _get_result_wrapper(kernel: Kernel) -> Callable[[Any], Any] | None:
    """A kernel returns a tuple for several results, and one result as it is."""
    container, is_single = kernel._compiled.get_result_container(), kernel.result_count == 1
    if container == _native.ResultContainer.list:
        return (lambda result: [result]) if is_single else list
    return (lambda result: (result,)) if container == _native.ResultContainer.tuple and is_single else None
