"""Automatic differentiation of functions and kernels, with the conventions of JAX."""

import copy
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._containers import (
    CONTAINER_TYPES,
    Container,
    Structure,
    compile_for_leaves,
    count_leaves,
    flatten_like,
    flatten_value,
    make_tuple_structure,
    rebuild_value,
)
from ._errors import FormulaIndexError, FormulaTypeError
from ._jit import Jitted, jit
from ._kernel import Kernel, differentiate
from ._report import Report
from ._translated import _FunctionKernel

_Kind = _native.DerivativeKind


class _Signature(NamedTuple):
    """A kernel, and how its inputs and results are the leaves of a function's."""

    kernel: Kernel
    parameters: tuple[Structure, ...]
    result: Structure

    def list_leaf_indices(self, positions: Sequence[int]) -> tuple[int, ...]:
        counts = list(map(count_leaves, self.parameters))
        starts = [sum(counts[:position]) for position in positions]
        return tuple(
            start + leaf
            for start, position in zip(starts, positions, strict=True)
            for leaf in range(counts[position])
        )


# Returns the signature of a call, and the inputs of its kernel.
_Binder = Callable[[tuple[Any, ...], dict[str, Any]], tuple[_Signature, Sequence[Any]]]


def _call_kernel(kernel: Kernel, inputs: Sequence[Any]) -> tuple[Any, ...]:
    results = kernel(*inputs)
    return results if type(results) is tuple else (results,)


@functools.lru_cache(maxsize=256)
def _describe_kernel(kernel: Kernel, parameters: tuple[Structure, ...] | None = None) -> _Signature:
    container = kernel._compiled.get_result_container()
    is_selection = _native.get_derivative(kernel._compiled) or not isinstance(kernel, _FunctionKernel)
    kind = list if container == _native.ResultContainer.list and not is_selection else tuple
    is_single = kernel.result_count == 1 and (is_selection or container == _native.ResultContainer.none)
    result = None if is_single else Container(kind, (), (None,) * kernel.result_count)
    if parameters is None:
        return _Signature(kernel, (None,) * len(kernel.input_names), result)
    return _Signature(_FunctionKernel(compile_for_leaves(kernel, parameters)._compiled), parameters, result)


def _bind_kernel(
    kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[_Signature, Sequence[Any]]:
    inputs, out = kernel._bind_arguments(*args, **kwargs)
    if out is not None:
        raise FormulaTypeError("a derivative takes no `out`")
    return _describe_kernel(kernel), inputs


def _bind_function(
    function: Jitted, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[_Signature, Sequence[Any]]:
    kernel, inputs = function._translated.bind_call(args, kwargs)
    for value in args:
        if isinstance(value, CONTAINER_TYPES):
            leaves: list[Any] = []
            parameters = [flatten_value(value, leaves) for value in args]
            others = inputs[len(args) :]
            return _describe_kernel(kernel, (*parameters, *[None] * len(others))), [*leaves, *others]
    return _describe_kernel(kernel), inputs


@functools.lru_cache(maxsize=256)
def _make_binder(function: Callable[..., Any]) -> _Binder:
    if isinstance(function, Gradient):
        return function._bind_call
    if isinstance(function, Kernel):
        return functools.partial(_bind_kernel, function)
    return functools.partial(_bind_function, function if isinstance(function, Jitted) else jit(function))


class Gradient:
    """The result of `grad` or `value_and_grad`. It is called like the function."""

    def __init__(
        self, function: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool, returns_value: bool
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._arguments = function, argnums, has_aux, returns_value
        self._bind_primal = _make_binder(function)
        try:
            self._argnums = (
                tuple(map(operator.index, argnums))
                if isinstance(argnums, Sequence)
                else operator.index(argnums)
            )
        except TypeError:
            raise FormulaTypeError(f"argnums is an integer or a sequence of them, not {argnums!r}") from None
        self._has_aux, self._returns_value = has_aux, returns_value
        self._derive_signature = functools.lru_cache(maxsize=64)(self._build_signature)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        (kernel, _, result), inputs = self._bind_call(args, kwargs)
        if result is None or result == _PAIR:
            return kernel(*inputs)
        return rebuild_value(result, iter(_call_kernel(kernel, inputs)))

    def explain(self, /, *args: Any, **kwargs: Any) -> Report:
        """Reports the compiler's decisions for these arguments, without running the kernel."""
        signature, inputs = self._bind_call(args, kwargs)
        return signature.kernel.explain(*inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        function, argnums, has_aux, returns_value = self._arguments
        return value_and_grad if returns_value else grad, (function, argnums, has_aux)

    def _bind_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[_Signature, Sequence[Any]]:
        primal, inputs = self._bind_primal(args, kwargs)
        return self._derive_signature(primal, len(args) or len(inputs)), inputs

    def _build_signature(self, primal: _Signature, argument_count: int) -> _Signature:
        positions = self._argnums if isinstance(self._argnums, tuple) else (self._argnums,)
        if not all(-argument_count <= position < argument_count for position in positions):
            raise FormulaIndexError(
                f"argnums is {self._argnums}, but the call has {argument_count} positional arguments"
            )
        positions = tuple(position % argument_count for position in positions)
        items = () if primal.result is None else primal.result.items
        if self._has_aux and (len(items) != 2 or items[0] is not None):
            raise FormulaTypeError(
                "with has_aux, the function must return a pair of a scalar and one more result"
            )
        if items and not self._has_aux:
            raise FormulaTypeError(
                f"a gradient needs one result, and the function returns {len(items)}; see has_aux"
            )
        kernel = differentiate(primal.kernel, _Kind.value_and_grad, primal.list_leaf_indices(positions))
        gradients = tuple(primal.parameters[position] for position in positions)
        gradient = make_tuple_structure(gradients) if isinstance(self._argnums, tuple) else gradients[0]
        if self._returns_value:
            return _Signature(kernel, primal.parameters, make_tuple_structure((primal.result, gradient)))
        primal_count = primal.kernel.result_count
        selected = kernel.select(*range(primal_count, kernel.result_count), *range(1, primal_count))
        result = make_tuple_structure((gradient, items[1])) if self._has_aux else gradient
        return _Signature(type(kernel)(selected._compiled), primal.parameters, result)


_PAIR = make_tuple_structure((None, None))


def grad(function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Gradient:
    """Returns a function that computes the gradient of `function`, which returns a float scalar.

    argnums: the positional argument to differentiate by. A sequence gives a tuple of gradients.
    has_aux: `function` returns a pair of the scalar and another result, and the new function returns a pair
        of the gradient and that result.
    """
    return Gradient(function, argnums, has_aux, returns_value=False)


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Gradient:
    """Like `grad`, but the new function returns a pair of the result of `function` and the gradient."""
    return Gradient(function, argnums, has_aux, returns_value=True)


def jvp(function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """Returns `function(*primals)`, and its derivative along `tangents`. A tangent of None is zero."""
    if not isinstance(primals, tuple | list):
        raise FormulaTypeError(f"primals is a tuple or a list of arguments, not {type(primals).__name__}")
    (kernel, parameters, result), inputs = _make_binder(function)(tuple(primals), {})
    leaves: list[Any] = []
    flatten_like(make_tuple_structure(parameters[: len(primals)]), tangents, leaves, "tangents")
    indices = tuple([index for index, leaf in enumerate(leaves) if leaf is not None])
    results = iter(differentiate(kernel, _Kind.jvp, indices)(*inputs, *[leaves[index] for index in indices]))
    return rebuild_value(result, results), rebuild_value(result, results)


def _is_float(value: Any) -> bool:
    dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    return "float" in str(dtype).lower() or "complex" in str(dtype)


@functools.lru_cache(maxsize=256)
def _compile_pullback(kernel: Kernel, indices: tuple[int, ...]) -> Kernel:
    derived = differentiate(kernel, _Kind.vjp, indices)
    return type(kernel)(derived.select(*range(kernel.result_count, derived.result_count))._compiled)


def vjp(function: Callable[..., Any], /, *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Returns `function(*primals)`, and a function from a cotangent of that to a tuple of those of `primals`.

    An argument that is not a float has the cotangent None.
    """
    (kernel, parameters, result), inputs = _make_binder(function)(primals, {})
    structure = make_tuple_structure(parameters[: len(primals)])
    leaf_count = count_leaves(structure)
    indices = tuple([index for index in range(leaf_count) if _is_float(inputs[index])])
    pullback_kernel = _compile_pullback(kernel, indices)
    # The pullback computes from the inputs again, and the caller may have changed them by then.
    saved_inputs = [copy.deepcopy(value) for value in inputs]

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        leaves: list[Any] = []
        flatten_like(result, cotangent, leaves, "the cotangent")
        adjoints = dict(zip(indices, _call_kernel(pullback_kernel, [*saved_inputs, *leaves]), strict=True))
        values: tuple[Any, ...] = rebuild_value(structure, map(adjoints.get, range(leaf_count)))
        return values

    return rebuild_value(result, iter(_call_kernel(kernel, inputs))), pull_back
