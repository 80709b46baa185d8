"""Reads the variables of the function that calls `evaluate`."""

import functools
import inspect
import sys
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import Any

from ._errors import FormulaNameError
from ._source import find_enclosing_codes, read_source_versions

_COMPREHENSIONS = frozenset({"<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>"})
_MISSING = object()
_FRAME_KEEPS_LOCALS = sys.version_info < (3, 13)
_MAX_RESOLVED_GLOBALS = 256
# The names that are known to be global in some code. Each entry holds that code, so that its id stays unique.
_resolved_globals: dict[tuple[int, str], CodeType] = {}


def read_variables(frame: FrameType, names: Iterable[str]) -> list[Any]:
    """Returns the value that each name has in an expression at the frame's current line."""
    code, variables = frame.f_code, frame.f_locals
    try:
        values = []
        for name in names:
            if name in variables:
                values.append(variables[name])
            elif (id(code), name) in _resolved_globals and name in frame.f_globals:
                values.append(frame.f_globals[name])
            else:
                values.append(_read_nonlocal(frame, name))
        return values
    finally:
        # Before Python 3.13, `f_locals` is a copy that the frame keeps, and so keeps every variable alive.
        # Its references are the frame's, this one and the call's, unless the caller holds `locals()` too.
        if _FRAME_KEEPS_LOCALS and code.co_flags & inspect.CO_OPTIMIZED and sys.getrefcount(variables) <= 3:
            for name in _list_variables(code):
                variables.pop(name, None)


def _list_variables(code: CodeType) -> tuple[str, ...]:
    """The names that are local to a function. A module and a class have none that nested scopes can see."""
    is_function = code.co_flags & inspect.CO_OPTIMIZED
    return code.co_varnames + code.co_cellvars + code.co_freevars if is_function else ()


def _read_nonlocal(frame: FrameType, name: str) -> Any:
    """Python captures an enclosing function's variable only if the code names it, which a string does not."""
    code = frame.f_code
    if name in _list_variables(code):
        raise FormulaNameError(f"the input '{name}' is a local variable of the caller that has no value yet")
    if "<locals>" in code.co_qualname or code.co_flags & inspect.CO_NESTED:
        parent = _find_parent_frame(frame)
        if parent and code.co_name in _COMPREHENSIONS and parent.f_code.co_flags & inspect.CO_OPTIMIZED:
            return read_variables(parent, [name])[0]
        if name in _list_enclosing_variables(code) or (parent and name in _list_variables(parent.f_code)):
            raise FormulaNameError(
                f"the input '{name}' belongs to an enclosing function, and '{code.co_name}' does not capture "
                f"it; pass it, as in evaluate(text, {{'{name}': {name}}})"
            )
    else:
        if len(_resolved_globals) >= _MAX_RESOLVED_GLOBALS:
            _resolved_globals.clear()
        _resolved_globals[id(code), name] = code
    if (value := frame.f_globals.get(name, _MISSING)) is _MISSING:
        raise FormulaNameError(f"the input '{name}' is not among the caller's variables")
    return value


def _find_parent_frame(frame: FrameType) -> FrameType | None:
    """The nearest running call of the function whose body defines the frame's code."""
    code, parent = frame.f_code, frame.f_back
    parent_name = code.co_qualname.rpartition(".")[0].removesuffix(".<locals>")
    while parent and not (
        parent.f_code.co_qualname == parent_name and any(item is code for item in parent.f_code.co_consts)
    ):
        parent = parent.f_back
    return parent


@functools.lru_cache(maxsize=256)
def _list_enclosing_variables(code: CodeType) -> frozenset[str]:
    """The local variables of the functions around `code`, which may have returned, from its source."""
    for text in read_source_versions(code, {}):
        if scopes := find_enclosing_codes(text, code):
            return frozenset(name for scope in scopes for name in _list_variables(scope))
    return frozenset()
