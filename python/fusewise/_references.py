"""Follows the globals, module attributes and closures by which a function reaches other code and data."""

import sys
from collections import deque
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

# A dictionary and a key in it.
Variable = tuple[dict[str, Any], str]

_MAX_FUNCTIONS = 64
_MAX_DATA_VARIABLES = 32
# Functions with these names read their caller's variables, as `numexpr.evaluate` does. They are often methods
# of an argument, which no static reference leads to.
_FRAME_READERS = frozenset({"eval", "evaluate", "re_evaluate", "query", "bmat", "currentframe", "_getframe"})
_FRAME_VARIABLE_ACCESSORS = frozenset({"f_locals", "getargvalues"})


def may_expose_variables(function: FunctionType) -> bool:
    """Whether `function` refers to code that reads the variables of a frame."""
    return not _FRAME_READERS.isdisjoint(_list_names(function.__code__)) or any(
        not _FRAME_VARIABLE_ACCESSORS.isdisjoint(_list_names(value.__code__))
        for _, value in _walk_references(function)
        if type(value) is FunctionType
    )


def list_data_variables(function: Any) -> list[Variable]:
    """Returns the nearest variables that `function` or its callees read, other than those that hold code."""
    variables: dict[tuple[int, str], Variable] = {}
    for (namespace, name), value in _walk_references(function):
        if not _is_module(value) and not _is_code(value):
            variables[id(namespace), name] = namespace, name
        if len(variables) == _MAX_DATA_VARIABLES:
            break
    return list(variables.values())


def _is_module(value: Any) -> bool:
    """Unlike `isinstance`, it does not read `__class__`, which may run the code of a proxy."""
    return issubclass(type(value), ModuleType)


def _is_code(value: Any) -> bool:
    """An instance of a Python class may be callable, and also hold data."""
    is_python_instance = type(vars(type(value)).get("__call__")) is FunctionType
    return callable(value) and not is_python_instance


def _list_names(code: CodeType) -> dict[str, None]:
    names = dict.fromkeys(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _list_names(constant)
    return names


def _is_library_namespace(namespace: dict[str, Any]) -> bool:
    package = str(namespace.get("__name__")).partition(".")[0]
    return package in ("numpy", "fusewise") or package in sys.stdlib_module_names


def _walk_references(root: Any) -> Iterator[tuple[Variable, Any]]:
    """Yields variables and their values in breadth-first order. It runs none of the program's code."""
    queue: deque[tuple[Variable, Any, dict[str, None]]] = deque([(({"": root}, ""), root, {})])
    visited: set[tuple[int, int]] = set()
    function_count = 0
    while queue and function_count < _MAX_FUNCTIONS:
        variable, value, names = queue.popleft()
        yield variable, value
        is_function = type(value) is FunctionType
        # The attributes that matter depend on the names in the code that refers to their owner.
        if (key := (id(value), 0 if is_function else id(names))) in visited:
            continue
        visited.add(key)
        if is_function:
            function_count += 1
            names = _list_names(value.__code__)
        queue.extend((*referent, names) for referent in _list_referents(value, names))


def _list_referents(value: Any, names: dict[str, None]) -> Iterator[tuple[Variable, Any]]:
    members: list[Any] = []
    if type(value) is FunctionType:
        yield from _list_namespace_items(value.__globals__, names)
        members = [value.__defaults__, value.__kwdefaults__]
        for cell in value.__closure__ or ():
            try:
                yield ({"": cell}, ""), cell.cell_contents
            except ValueError:  # the variable is unbound
                continue
    elif _is_module(value):
        yield from _list_namespace_items(object.__getattribute__(value, "__dict__"), names)
    elif type(value) is MethodType:
        members = [value.__self__, value.__func__]
    elif type(value) in (classmethod, staticmethod):
        members = [value.__func__]
    elif type(value) is partial:
        members = [value.func, value.args, value.keywords]
    elif issubclass(type(value), type):
        members = [vars(value).get(name) for name in ("__init__", "__call__", *names)]
    elif type(value).__name__ == "Jitted":
        members = [value._function]
    elif callable(value):
        members = [type(value)]
    yield from ((({"": member}, ""), member) for member in members if member is not None)


def _list_namespace_items(
    namespace: dict[str, Any], names: dict[str, None]
) -> Iterator[tuple[Variable, Any]]:
    if not _is_library_namespace(namespace):
        yield from (((namespace, name), namespace[name]) for name in names if name in namespace)
