"""Reads a function's free variables: globals, closure cells and default arguments."""

import builtins
import inspect
import operator
from collections.abc import Callable, Hashable
from functools import partial
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

import numpy as np

from ._errors import FormulaSyntaxError, FormulaTypeError, UnsupportedError

Reader = Callable[[], Any]
UNDEFINED = object()


class PropertyReadError(UnsupportedError):
    """Reading a free variable would run code that may have side effects."""


class Guard(NamedTuple):
    """A translation is valid while `read` returns the same value."""

    read: Reader
    expected: Any

    def is_satisfied(self) -> bool:
        value = self.read()
        is_comparable = type(value) is type(self.expected) and isinstance(
            value, int | str | slice | np.integer | np.dtype
        )
        return value is self.expected or (is_comparable and bool(value == self.expected))


class Capture(NamedTuple):
    """An input that is read at each call. A translation is valid while it has the same type."""

    read: Reader
    expected_type: type


class FreeVariable(NamedTuple):
    """A name from an enclosing scope, with the attributes and keys that lead from it to a value."""

    key: Hashable
    name: str
    read: Reader
    value: Any

    def apply_accessor(self, accessor: Callable[[Any], Any], label: object) -> "FreeVariable":
        read_owner = self.read

        def read() -> Any:
            try:
                return accessor(read_owner())
            except (AttributeError, LookupError, TypeError):
                return UNDEFINED  # which fails every guard, so that the next translation reports it

        name = f"{self.name}_{label}"
        name = name if name.isascii() and name.isidentifier() else self.name
        try:
            return FreeVariable((self.key, repr(accessor)), name, read, accessor(self.value))
        except (AttributeError, LookupError) as error:
            raise FormulaTypeError(f"'{self.name}' has no {label!r}") from error

    def get_item(self, key: Any) -> "FreeVariable":
        return self.apply_accessor(operator.itemgetter(key), key)


def check_plain_attribute(owner: FreeVariable, name: str) -> None:
    attribute = inspect.getattr_static(owner.value, name, UNDEFINED)
    is_field = isinstance(owner.value, tuple | np.ndarray | np.dtype) and not isinstance(attribute, property)
    is_computed = hasattr(type(attribute), "__get__") and not isinstance(
        attribute, FunctionType | MemberDescriptorType | staticmethod
    )
    if attribute is UNDEFINED or (is_computed and not is_field and not callable(attribute)):
        raise PropertyReadError(f"reading '{owner.name}.{name}' may run Python code")


def look_up_name(function: FunctionType, name: str) -> FreeVariable:
    if name in function.__code__.co_freevars and function.__closure__:
        cell = function.__closure__[function.__code__.co_freevars.index(name)]
        return FreeVariable(id(cell), name, partial(getattr, cell, "cell_contents"), cell.cell_contents)
    read = partial(function.__globals__.get, name, vars(builtins).get(name, UNDEFINED))
    return FreeVariable((id(function.__globals__), name), name, read, read())


def look_up_default(function: FunctionType, name: str) -> FreeVariable:
    def read() -> Any:
        return get_defaults(function).get(name, UNDEFINED)

    return FreeVariable((id(function), name), name, read, read())


def get_defaults(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    positional = zip(
        reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
    )
    return dict(positional) | (function.__kwdefaults__ or {})


def get_signature(function: FunctionType) -> inspect.Signature:
    """Returns the signature of the function's own code, whatever its annotations or `__signature__` say."""
    unannotated = FunctionType(function.__code__, {}, None, function.__defaults__, function.__closure__)
    unannotated.__kwdefaults__ = function.__kwdefaults__
    signature = inspect.signature(unannotated)
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise FormulaSyntaxError(f"'{function.__name__}' takes {parameter}; name each parameter")
    return signature


def make_constant_reader(value: Any) -> Reader:
    return partial(operator.getitem, (value,), 0)
