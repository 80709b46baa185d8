"""Turns a `for` loop of a traced function into a function of its own, which may have a translation.

    for i in range(1, n):                       steps = range(1, n)
        y[i] = self.rate * y[i - 1] + x[i]  ->  if run_outlined_loop(loop, steps, (x, y, self.rate)) is None:
                                                    for i in steps: ...

Tracing a loop over an index gains nothing, since each operation is small. Its translation is vectorised.
"""

import ast
import builtins
import copy
import itertools
import linecache
import time
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np

from ._errors import Error
from ._instrument import HOOK_PREFIX, assign_name, call_hook, load_hook, load_name
from ._jit import Jitted
from ._liveness import Liveness, Names, list_exposed_uses
from ._observer import Location, Observer
from ._programs import ProgramCompiler

_TRANSLATED_NODES = (
    *(ast.Assign, ast.AugAssign, ast.If, ast.For, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
    *(ast.Call, ast.keyword, ast.Subscript, ast.Slice, ast.Attribute, ast.Name, ast.Constant, ast.Tuple),
    *(ast.List, ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.Expr),
)
_OPERATION_NODES = (ast.AugAssign, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Subscript)
# The time of an operation in Python, on NumPy scalars and on short slices.
_SCALAR_NANOSECONDS, _SLICE_NANOSECONDS = 100, 400
# An assumption for each inner loop.
_INNER_ITERATION_COUNT = 16
_MAX_CACHED_KERNELS = 64

_file_numbers = itertools.count()


class OutlinedLoop:
    """`run_outlined_loop` in python/native/tracing/outlined_loops.cpp reads `kernels` and `namespace`."""

    def __init__(self, source: str, namespace: dict[str, Any], location: Location) -> None:
        # By a hash of the argument types. None marks those for which the loop must run in Python.
        self.kernels: dict[int, Jitted | None] = {}
        self.namespace = namespace
        self._source, self._location = source, location

    def run(
        self, key: int, arguments: tuple[Any, ...], compiler: ProgramCompiler, observer: Observer | None
    ) -> tuple[Any, ...] | None:
        """Returns the variables that the loop assigns, or None if it has not run."""
        if (jitted := self.kernels.get(key)) is None:
            if len(self.kernels) >= _MAX_CACHED_KERNELS:
                return None
            jitted = self.kernels[key] = self._create_kernel(arguments, compiler)
            if jitted is None:
                return None
        start_time = time.perf_counter()
        results = jitted._call_kernel(*arguments)
        if results is NotImplemented:
            return None if key in self.kernels else self.run(key, arguments, compiler, observer)
        if observer is not None:
            seconds = time.perf_counter() - start_time
            observer.add_loop(
                lambda: jitted._translated.explain_kernel(arguments, {}), self._location, seconds
            )
        return results or ()

    def _create_kernel(self, arguments: tuple[Any, ...], compiler: ProgramCompiler) -> Jitted | None:
        file_name = f"<fusewise loop {next(_file_numbers)}>"
        linecache.cache[file_name] = (len(self._source), None, self._source.splitlines(True), file_name)
        definitions: dict[str, FunctionType] = {}
        exec(compile(self._source, file_name, "exec", dont_inherit=True), definitions)
        jitted = Jitted(FunctionType(definitions["run_loop"].__code__, self.namespace), compiler.options)
        try:
            if not jitted._prefers_kernel(arguments, {}) or _is_unrolled(jitted, arguments):
                return None
        except Error:
            return None
        finally:
            del linecache.cache[file_name]
        jitted._translated.on_change = self.kernels.clear
        return jitted


def _is_unrolled(jitted: Jitted, arguments: tuple[Any, ...]) -> bool:
    """An unrolled loop would be compiled again for each trip count."""
    start, stop, step, *variables = arguments
    # Buffers that the loop exchanges return to their variables after 2 or 3 iterations.
    shorter_arguments = (start, stop - 6 * step, step, *variables)
    full, shorter = (
        jitted._translated.explain_kernel(values, {}).ir("frontend").count("\n")
        for values in (arguments, shorter_arguments)
    )
    # A slice that covers a whole axis saves a few operations, and an unrolled iteration has at least one.
    return full >= shorter + 6


class LoopOutliner(ast.NodeTransformer):
    """`loops` receives the objects that must replace string constants in the compiled code."""

    def __init__(self, function: FunctionType, liveness: Liveness, shared_names: set[str]) -> None:
        code = function.__code__
        self.loops: dict[str, OutlinedLoop] = {}
        self._function, self._liveness, self._shared_names = function, liveness, shared_names
        self._local_names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}

    def visit_FunctionDef(self, node: ast.stmt) -> ast.stmt:
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef

    def visit_For(self, node: ast.For) -> ast.stmt | list[ast.stmt]:
        if not self._is_candidate(node):
            self.generic_visit(node)
            return node
        counter, live_names = ast.unparse(node.target), self._liveness.live_after_loops[node]
        results = sorted(_list_assigned_names(node.body) & live_names)
        hoister = _AttributeHoister(self._local_names - _list_assigned_names([node]))
        body = [hoister.visit(statement) for statement in copy.deepcopy(node.body)]
        used_names = list_exposed_uses(body, frozenset(results)) - {counter}
        arguments = {name: load_name(name) for name in sorted(used_names & self._local_names)} | hoister.loads
        constant = f"{HOOK_PREFIX}loop {len(self.loops)}"
        self.loops[constant] = OutlinedLoop(
            _format_function(counter, body, list(arguments), results),
            self._function.__globals__,
            (self._function.__code__.co_filename, node.lineno),
        )
        steps, values = f".steps{len(self.loops)}", f".values{len(self.loops)}"
        attempt = call_hook(
            "run_outlined_loop",
            node.iter,
            ast.Constant(constant),
            load_name(steps),
            ast.Constant(_estimate_nanoseconds(node.body)),
            load_name(values),
        )
        # An unbound variable is for the loop itself to report, if it reads it.
        handler = ast.ExceptHandler(load_hook("NameError"), None, [assign_name(values, ast.Constant(None))])
        packed = assign_name(values, ast.Tuple(list(arguments.values()), ast.Load()))
        unpacked = [
            assign_name(name, call_hook("getitem", node.iter, load_name(sequence), ast.Constant(index)))
            for name, sequence, index in [
                (counter, steps, -1),
                *zip(results, itertools.repeat(values), itertools.count()),
            ]
        ]
        evaluation, node.iter = assign_name(steps, node.iter), ast.copy_location(load_name(steps), node.iter)
        self.generic_visit(node)
        is_declined = ast.Compare(load_name(values), [ast.Is()], [ast.Constant(None)])
        statements = [
            evaluation,
            ast.Try([packed], [handler], [], []),
            assign_name(values, attempt),
            ast.If(is_declined, [node], unpacked),
        ]
        return [ast.copy_location(statement, evaluation) for statement in statements]

    def _is_candidate(self, loop: ast.For) -> bool:
        match loop:
            case ast.For(ast.Name(counter), ast.Call(ast.Name("range")), body, []):
                nodes = list(_walk_block(body))
            case _:
                return False
        assigned_names = _list_assigned_names(body)
        return (
            loop in self._liveness.live_after_loops
            and "range" not in self._local_names
            and self._function.__globals__.get("range", range) is builtins.range
            and counter not in assigned_names
            and self._shared_names.isdisjoint({counter, *assigned_names})
            and all(map(_can_be_translated, nodes))
        )


class _AttributeHoister(ast.NodeTransformer):
    """Replaces `self.rate` with a parameter. `loads` has the expression for each."""

    def __init__(self, invariant_names: set[str]) -> None:
        self.loads: dict[str, ast.expr] = {}
        self._invariant_names = invariant_names
        self._parameters: dict[str, str] = {}

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if (load := self._create_load(node)) is None:
            self.generic_visit(node)
            return node
        name = self._parameters.setdefault(ast.unparse(node), f"attribute_{len(self._parameters)}_")
        self.loads[name] = load
        return load_name(name)

    def _create_load(self, node: ast.expr) -> ast.expr | None:
        if isinstance(node, ast.Name) and node.id in self._invariant_names:
            return load_name(node.id)
        if not isinstance(node, ast.Attribute) or hasattr(np.ndarray, node.attr):
            return None
        owner = self._create_load(node.value)
        return owner and call_hook("peek_attribute", node, owner, ast.Constant(node.attr))


def _walk_block(body: list[ast.stmt]) -> Iterator[ast.AST]:
    for statement in body:
        yield from ast.walk(statement)


def _list_assigned_names(body: list[ast.stmt]) -> Names:
    return frozenset(
        node.id
        for node in _walk_block(body)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )


def _can_be_translated(node: ast.AST) -> bool:
    """The outlined function is in no class, so it would not mangle a private name."""
    if isinstance(node, ast.Attribute):
        return isinstance(node.ctx, ast.Load) and not node.attr.startswith("__")
    if isinstance(node, ast.Name):
        return not node.id.startswith("__") and node.id not in ("loop_start_", "loop_stop_", "loop_step_")
    return isinstance(node, _TRANSLATED_NODES)


def _estimate_nanoseconds(body: list[ast.stmt]) -> int:
    """Returns the time of one iteration in Python."""
    total = 0
    for statement in body:
        if isinstance(statement, ast.For):
            total += _INNER_ITERATION_COUNT * _estimate_nanoseconds(statement.body)
            continue
        nodes = list(ast.walk(statement))
        has_slice = any(isinstance(node, ast.Slice) for node in nodes)
        operation_count = sum(isinstance(node, _OPERATION_NODES) for node in nodes)
        total += operation_count * (_SLICE_NANOSECONDS if has_slice else _SCALAR_NANOSECONDS)
    return total


def _format_function(counter: str, body: list[ast.stmt], parameters: list[str], results: list[str]) -> str:
    bounds = "loop_start_, loop_stop_, loop_step_"
    lines = [f"def run_loop({', '.join([bounds, *parameters])}):", f"    for {counter} in range({bounds}):"]
    lines += [f"        {line}" for line in ast.unparse(ast.Module(body, [])).splitlines()]
    if results:
        lines.append(f"    return {', '.join(results)},")
    return "\n".join(lines) + "\n"
