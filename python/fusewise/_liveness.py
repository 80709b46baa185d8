"""Finds the last uses of a function's variables.

A flush stores every pending array that is still referenced. Dropping a variable at its last use therefore
keeps a named intermediate result out of memory.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

import numpy as np

from ._errors import UnsupportedError

_NESTED_SCOPES = (
    ast.Lambda,
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.ListComp,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)

Names = frozenset[str]


class _ClearedVariable:
    """What a variable holds after its last use. Only code that inspects the frame can find it."""

    def __repr__(self) -> str:
        return "<a temporary array that fusewise.jit did not store>"

    def __getattr__(self, name: str) -> NoReturn:
        # Tools that print a frame probe for optional attributes.
        if hasattr(np.ndarray, name) and not name.startswith("_"):
            _refuse_cleared_variable()
        raise AttributeError(name)


def _refuse_cleared_variable(*args: object, **kwargs: object) -> NoReturn:
    raise UnsupportedError(
        "a callee reads a variable from its caller's frame after the variable's last use, and jit has not "
        "stored that array; pass the array as an argument"
    )


for _name in [
    *("array", "array_ufunc", "array_function", "bool", "len", "iter", "getitem", "neg", "abs", "invert"),
    *("eq", "ne", "lt", "le", "gt", "ge"),
    *(
        prefix + name
        for prefix in ("", "r")
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
    ),
]:
    setattr(_ClearedVariable, f"__{_name}__", _refuse_cleared_variable)

CLEARED_VARIABLE = _ClearedVariable()


class _Successors(NamedTuple):
    """The variables that are live where control can jump."""

    after_break: Names = frozenset()
    after_continue: Names = frozenset()
    after_exception: Names = frozenset()


class Liveness(NamedTuple):
    last_uses: set[ast.Name]  # the loads after which an assigned variable is dead
    live_after_loops: dict[ast.For, Names]


def list_exposed_uses(body: list[ast.stmt], live_names: Names) -> Names:
    """Returns the variables that are live before `body`, if `live_names` are live after it."""
    return _Analysis().visit_block(body, live_names, _Successors())


def analyze_liveness(body: list[ast.stmt], local_names: Names) -> Liveness:
    nodes = list(ast.walk(ast.Module(body, [])))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    candidates = set(assigned)
    for node in nodes:
        if isinstance(node, (*_NESTED_SCOPES, ast.Match)):
            candidates -= _list_names(node)
    # A callee may look up the names in a string, such as a model formula, in its caller's frame.
    messages = {child for node in nodes if isinstance(node, ast.Raise) for child in ast.walk(node)}
    messages |= {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in messages:
            candidates -= set(re.findall(r"\w+", node.value))
    analysis = _Analysis()
    analysis.visit_block(body, frozenset(), _Successors())
    candidates &= local_names
    return Liveness(
        {node for node, is_last in analysis.is_last_use.items() if is_last and node.id in candidates},
        {loop: live | (assigned - candidates) for loop, live in analysis.live_after_loops.items()},
    )


def _list_names(*nodes: ast.AST) -> Names:
    return frozenset(child.id for node in nodes for child in ast.walk(node) if isinstance(child, ast.Name))


def _list_uses(node: ast.AST) -> Iterator[ast.Name]:
    """Yields the variables that `node` loads or deletes, in the order of evaluation."""
    children: list[ast.AST | None]
    match node:
        case ast.Name():
            if not isinstance(node.ctx, ast.Store):
                yield node
            return
        case ast.Assign():
            children = [node.value, *node.targets]
        case ast.AnnAssign():
            children = [node.value, node.target]
        case ast.Dict():
            children = [item for pair in zip(node.keys, node.values, strict=True) for item in pair]
        case _:
            children = list(ast.iter_child_nodes(node))
    for child in filter(None, children):
        yield from _list_uses(child)


def _list_assigned(targets: list[ast.expr]) -> Iterator[str]:
    for target in targets:
        if isinstance(target, ast.Name):
            yield target.id
        elif isinstance(target, ast.Tuple | ast.List):
            yield from _list_assigned(target.elts)


class _Analysis:
    """Each method maps the variables that are live after a node to those that are live before it."""

    def __init__(self) -> None:
        self.is_last_use: dict[ast.Name, bool] = {}
        self.live_after_loops: dict[ast.For, Names] = {}

    def visit_block(self, body: list[ast.stmt], live: Names, successors: _Successors) -> Names:
        for statement in reversed(body):
            live = self._visit_statement(statement, live | successors.after_exception, successors)
        return live | successors.after_exception

    def _visit_uses(self, node: ast.AST, live: Names, successors: _Successors) -> Names:
        names = set(live | successors.after_exception)
        has_walrus = any(isinstance(child, ast.NamedExpr) for child in ast.walk(node))
        for use in reversed(list(_list_uses(node))):
            self.is_last_use[use] = use.id not in names and isinstance(use.ctx, ast.Load) and not has_walrus
            names.add(use.id)
        return frozenset(names)

    def _visit_statement(self, node: ast.stmt, live: Names, successors: _Successors) -> Names:
        match node:
            case ast.Assign():
                # A target such as `y[i]` may read a variable that an earlier target has just assigned.
                read_by_targets = {use.id for target in node.targets for use in _list_uses(target)}
                return self._visit_uses(
                    node, live - (set(_list_assigned(node.targets)) - read_by_targets), successors
                )
            case ast.AugAssign():
                return self._visit_uses(node, live | _list_names(node.target), successors)
            case ast.Return() | ast.Raise():
                return self._visit_uses(node, frozenset(), successors)
            case ast.Break():
                return successors.after_break
            case ast.Continue():
                return successors.after_continue
            case ast.If():
                arms = self.visit_block(node.body, live, successors) | self.visit_block(
                    node.orelse, live, successors
                )
                return self._visit_uses(node.test, arms, successors)
            case ast.For() | ast.While():
                return self._visit_loop(node, live, successors)
            case ast.With():
                # A context manager can suppress an exception.
                inner = successors._replace(after_exception=successors.after_exception | live)
                return self.visit_block(node.body, live, inner) | _list_names(*node.items)
            case ast.Try() | ast.TryStar():
                handlers = _list_names(*node.handlers, *node.finalbody)
                jumps = successors.after_break | successors.after_continue
                inner = successors._replace(
                    after_exception=successors.after_exception | live | handlers | jumps
                )
                return self.visit_block([*node.body, *node.orelse], live, inner)
            case ast.Expr() | ast.AnnAssign():
                return self._visit_uses(node, live, successors)
        return live | _list_names(node) | successors.after_break | successors.after_continue

    def _visit_loop(self, node: ast.For | ast.While, live: Names, successors: _Successors) -> Names:
        after_loop = self.visit_block(node.orelse, live, successors)
        at_header = after_loop
        if isinstance(node, ast.For):
            self.live_after_loops[node] = after_loop
        while True:
            before_body = self.visit_block(
                node.body, at_header, _Successors(live, at_header, successors.after_exception)
            )
            if isinstance(node, ast.While):
                updated = self._visit_uses(node.test, before_body | after_loop, successors)
            else:
                read_by_target = {use.id for use in _list_uses(node.target)}
                updated = after_loop | (before_body - set(_list_assigned([node.target]))) | read_by_target
            if updated <= at_header:
                return (
                    at_header
                    if isinstance(node, ast.While)
                    else self._visit_uses(node.iter, at_header, successors)
                )
            at_header |= updated
