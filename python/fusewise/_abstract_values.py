"""The values of the abstract interpreter in _equivalence.py, and their fixed point in a loop."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_NUMBER_OPERATORS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    "int": int,
    "round": round,
}
_MAX_TRACKED_MAGNITUDE = 2**63


class Number(NamedTuple):
    value: Any
    inputs: frozenset[int] = frozenset()  # the indices of those that it is computed from


class Value(NamedTuple):
    is_strong: bool = False  # it is a NumPy array or scalar
    is_array: bool = False  # it has an axis
    # The index of an input, an object that identifies a new value or a frozenset of such; None if unknown.
    origin: object = None
    items: "tuple[Value, ...] | None" = None
    is_extent: bool = False  # it is the length of an array
    is_integral: bool = False  # it is surely no float
    number: Number | None = None


Scope = dict[str, Value]


def compute_number(operation: object, operands: Sequence[Value]) -> Number | None:
    """`operation` is the type of an operator's node, or the name of a built-in function."""
    numbers = [operand.number for operand in operands if operand.number]
    if operation not in _NUMBER_OPERATORS or len(numbers) < len(operands):
        return None
    try:
        value = _NUMBER_OPERATORS[operation](*(number.value for number in numbers))
    except (ArithmeticError, TypeError, ValueError):
        return None
    inputs = frozenset().union(*(number.inputs for number in numbers))
    return Number(value, inputs) if abs(value) < _MAX_TRACKED_MAGNITUDE else None


def count_iterations(bounds: Sequence[Value]) -> Number | None:
    """Returns the length of a `range` with these arguments."""
    numbers = [bound.number for bound in bounds if bound.number]
    try:
        count = len(range(*(number.value for number in numbers)))
    except (OverflowError, TypeError, ValueError):
        return None
    inputs = frozenset().union(*(number.inputs for number in numbers))
    return Number(count, inputs) if len(numbers) == len(bounds) else None


def list_origins(value: Value) -> frozenset[object]:
    return value.origin if isinstance(value.origin, frozenset) else frozenset({value.origin})


def merge_scopes(scopes: Sequence[Scope]) -> Scope:
    """Returns a scope that stands for any of `scopes`."""
    merged = {}
    for name in {name for scope in scopes for name in scope}:
        values = [scope[name] for scope in scopes if name in scope]
        origins = frozenset().union(*map(list_origins, values))
        is_new = all(type(origin) is object for origin in origins)
        is_bound = len(values) == len(scopes)
        merged[name] = (
            values[0]
            if is_bound and all(value == values[0] for value in values)
            else Value(
                all(value.is_strong for value in values),
                values[-1].is_array,
                origins if is_bound and is_new else None,
            )
        )
    return merged


def iterate_scope(scope: Scope, run_iteration: Callable[[Scope], None]) -> tuple[list[Scope], int]:
    """Returns the scope after each number of iterations, and the index from which that list repeats."""
    outer_origins: set[object] = set()

    def describe_value(value: Value, new_origins: list[object]) -> object:
        if value.origin not in new_origins:
            new_origins.append(value.origin)
        is_outer = not patterns or value.origin in outer_origins or isinstance(value.origin, int | None)
        if not patterns:
            outer_origins.add(value.origin)
        items = None if value.items is None else [describe_value(item, new_origins) for item in value.items]
        origin = value.origin if is_outer else ("new", new_origins.index(value.origin))
        return value._replace(origin=origin, items=None), items

    scopes: list[Scope] = []
    patterns: list[object] = []
    while True:
        origins: list[object] = []
        pattern = {name: describe_value(scope[name], origins) for name in sorted(scope)}
        if pattern in patterns:
            return scopes, patterns.index(pattern)
        scopes.append(scope)
        patterns.append(pattern)
        run_iteration(scope := dict(scope))
