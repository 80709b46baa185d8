"""Decides whether a function's translation surely means what the function means in Python.

The language returns new arrays and NumPy scalars, saturates casts, drops unused operations and promotes the
arms of a branch. A translation is equivalent if none of that can show. Only straight-line code and loops over
a `range` qualify; tracing handles other loops and branches at least as well.
"""

import ast
import builtins
import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._abstract_values import (
    Number,
    Scope,
    Value,
    compute_number,
    count_iterations,
    iterate_scope,
    list_origins,
    merge_scopes,
)
from ._callees import CONTRACTIONS, CONVERSIONS, VIEWS
from ._python_checks import can_raise_in_python

_WEAK_RESULTS = frozenset(
    {"shape", "ndim", "size", "dtype", "tolist", "item", "finfo", "iinfo", "count_nonzero"}
)
_NEW_ARRAYS = frozenset(
    {
        "where",
        "clip",
        "select",
        "sinc",
        "isclose",
        "nan_to_num",
        "copy",
        "zeros_like",
        "ones_like",
        "full_like",
        "empty_like",
    }
)
_NEW_VALUES = frozenset(
    {
        "diff",
        "roll",
        "cumsum",
        "pad",
        "concatenate",
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "max",
        "min",
        "argmax",
        "argmin",
        "any",
        "all",
        "stack",
        "norm",
    }
)
_CREATIONS = frozenset({"zeros", "ones", "empty", "full"})
_INTEGER_CASTS = ("int", "uint", "astype")
_PLAIN_TYPES = (np.ndarray, np.generic, int, float, list, tuple)
_MAX_EVALUATION_STEPS = 20_000


class ResultLayout(NamedTuple):
    """What the function returns."""

    length: int | None  # None for a single value, and 0 for `None`
    inputs: tuple[int | None, ...]  # for each value, the index of the input that it is, or None if it is new
    has_loop: bool
    has_time_loop: bool  # a loop whose variable indexes no array
    may_promote_in_loop: bool  # it is equivalent only if no loop runs for each element
    trip_count_inputs: tuple[int, ...]  # the layout holds only for these inputs' current values


class _NotEquivalentError(Exception):
    pass


_NONE = Value(origin=())


def has_per_element_syntax(source: str) -> bool:
    """Whether the formula has a construct that Python refuses on an array, and the language does not."""
    return any(
        _is_branch(node)
        or isinstance(node, ast.For)
        or (isinstance(node, ast.Name) and node.id in ("math", "float", "int", "round", "bool"))
        for node in ast.walk(ast.parse(source))
    )


def find_result_layout(source: str, inputs: Sequence[object]) -> ResultLayout | None:
    """Returns None unless the last function of `source` is equivalent to the original for these `inputs`."""
    module = ast.parse(source)
    if _has_unused_variable(module):
        return None
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    arguments = [
        Value(hasattr(value, "ndim"), getattr(value, "ndim", 0) > 0, index, number=_get_number(value, index))
        for index, value in enumerate(inputs)
    ]
    evaluator = _Evaluator(
        functions, all(getattr(value, "size", 2) > 1 or getattr(value, "ndim", 0) == 0 for value in inputs)
    )
    try:
        result = evaluator.call_function(list(functions.values())[-1], arguments)
    except (_NotEquivalentError, RecursionError):
        return None
    if (evaluator.has_updates or evaluator.needs_python_checks) and not evaluator.has_loop:
        return None
    dtype_names = _list_dtype_names(source, inputs)
    # A time loop over whole arrays has exact types, unlike one that runs for each element.
    has_exact_loops = evaluator.has_time_loop and not evaluator.has_branches
    if (
        evaluator.has_merged_variables
        and not has_exact_loops
        and not _is_promotion_exact(source, dtype_names, evaluator.has_branches)
    ):
        return None
    if evaluator.has_time_loop and not all(isinstance(value, _PLAIN_TYPES) for value in inputs):
        return None
    values = () if result is _NONE else (result,) if result.items is None else result.items
    origins = [origin for value in values for origin in list_origins(value)]
    if (not origins and result is not _NONE) or {None, ()} & set(origins) or len(set(origins)) < len(origins):
        return None
    returned_inputs = tuple(value.origin if isinstance(value.origin, int) else None for value in values)
    if not evaluator.has_loop and set(returned_inputs) != {None}:
        return None
    return ResultLayout(
        None if result.items is None and result is not _NONE else len(values),
        returned_inputs,
        evaluator.has_loop,
        evaluator.has_time_loop,
        has_exact_loops and evaluator.has_merged_variables and dtype_names not in ({"float32"}, {"float64"}),
        tuple(sorted(evaluator.trip_count_inputs)) if values else (),
    )


def _get_number(value: object, index: int) -> Number | None:
    if not isinstance(value, int | float | np.integer):
        return None
    return Number(int(value) if isinstance(value, np.integer) else value, frozenset({index}))


def _has_unused_variable(module: ast.Module) -> bool:
    """The language would not compute its value, and so not raise its error. A counter or a shape has none."""
    nodes = list(ast.walk(module))
    targets = [node.target for node in nodes if isinstance(node, ast.For)]
    for node in nodes:
        match node:
            case ast.Assign([target], ast.Attribute(ast.Name(), "shape")):
                targets.append(target)
    exempt_nodes = {node for target in targets for node in ast.walk(target)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    used_names = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    return any(node.id not in used_names and node not in exempt_nodes for node in names)


def _list_dtype_names(source: str, inputs: Sequence[object]) -> set[str]:
    names = {str(value.dtype) for value in inputs if hasattr(value, "dtype")}
    if re.search(r"[\d.]j\b|\b(?:complex|cdouble)\b", source) or complex in map(type, inputs):
        names.add("complex128")
    return names | set(re.findall(r"\b(?:u?int|float|complex)\d+\b", source))


def _is_promotion_exact(source: str, dtype_names: set[str], has_branches: bool) -> bool:
    """A variable with several values has their promoted type, and a narrow one would wrap or round a number.

    Without branches, only a loop's first iteration is affected, and float32 stays within its error bound.
    A float64 that is promoted to complex128 keeps its value, but some functions then have a wider domain.
    """
    if not re.search(r"sqrt|log|\ba(?:rc)?(?:sin|cos|tan)|pow|\*\* (?!\d+\b(?!\.))", source):
        dtype_names = {"float64" if name == "complex128" else name for name in dtype_names}
    return dtype_names <= ({"float64"} if has_branches else {"float64", "float32", "int64"})


def _is_branch(node: ast.AST) -> bool:
    is_chain = isinstance(node, ast.Compare) and len(node.ops) > 1
    return is_chain or isinstance(node, ast.If | ast.IfExp | ast.While | ast.BoolOp | ast.Not)


def _list_assigned_names(loop: ast.For) -> set[str]:
    return {
        node.id for node in ast.walk(loop) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _has_constant_lengths(loop: ast.For) -> bool:
    """Whether no slice or inner loop changes its length between the iterations."""
    assigned = _list_assigned_names(loop)
    bounds = [
        node.iter if isinstance(node, ast.For) else node
        for statement in loop.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Slice | ast.For)
    ]
    return not any(
        isinstance(node, ast.Name) and node.id in assigned for bound in bounds for node in ast.walk(bound)
    )


def _is_index_loop(loop: ast.For, scope: Scope) -> bool:
    """Whether the loop variable indexes an array by itself."""
    for node in ast.walk(ast.Module(loop.body, [])):
        if isinstance(node, ast.Subscript) and scope.get(ast.unparse(node.value), Value()).is_array:
            items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            if ast.unparse(loop.target) in map(ast.unparse, items):
                return True
    return False


def _count_slices(node: ast.expr) -> int:
    if not isinstance(node, ast.Subscript):
        return 0
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    return sum(isinstance(item, ast.Slice) for item in items)


def _apply_operator(operands: list[Value]) -> Value:
    is_array = any(operand.is_array for operand in operands)
    is_strong = any(operand.is_strong for operand in operands)
    # A list times a NumPy integer is a list.
    is_new = is_array or (is_strong and all(operand.items is None for operand in operands))
    return Value(True, is_array, object()) if is_new else Value()


class _Evaluator:
    """An abstract interpreter."""

    def __init__(self, functions: dict[str, ast.FunctionDef], are_arrays_long: bool) -> None:
        self.has_loop = self.has_time_loop = self.needs_python_checks = False
        self.has_updates = self.has_branches = self.has_merged_variables = False
        self.trip_count_inputs: set[int] = set()
        self._functions = functions
        self._are_arrays_long = are_arrays_long
        self._remaining_steps = _MAX_EVALUATION_STEPS
        self._loop_depth = self._branch_depth = 0

    def call_function(self, function: ast.FunctionDef, arguments: list[Value]) -> Value:
        scope = dict(zip((parameter.arg for parameter in function.args.args), arguments, strict=False))
        for statement in function.body:
            if isinstance(statement, ast.Return):
                return self._evaluate(statement.value, scope) if statement.value else _NONE
            self._execute(statement, scope)
        return _NONE

    def _execute(self, statement: ast.stmt, scope: Scope) -> None:
        match statement:
            case ast.Assign(targets, expression):
                value = self._evaluate(expression, scope)
                for target in targets:
                    self._assign(target, value, scope)
            case ast.AugAssign(target, _, expression):
                old, operand = self._evaluate(target, scope), self._evaluate(expression, scope)
                self.has_updates = True
                # Under a branch, the language rebinds the name, where Python would update an array.
                if (
                    isinstance(target, ast.Name)
                    and self._branch_depth
                    and (old.is_array or (old.is_strong and old.origin is None))
                ):
                    raise _NotEquivalentError
                if (
                    isinstance(target, ast.Name)
                    and not old.is_array
                    and (old.origin is not None or not old.is_strong)
                ):
                    scope[target.id] = _apply_operator([old, operand])
            case ast.For(_, ast.Call(ast.Name("range"), bounds), _, []) if _has_constant_lengths(statement):
                self._execute_loop(statement, bounds, scope)
            case ast.Expr(ast.Call(ast.Name(name)) as call) if name in self._functions:
                if self._evaluate(call, scope) is not _NONE:  # the language would not compute the result
                    raise _NotEquivalentError
            case ast.If(test, body, orelse) if self._loop_depth:
                self._evaluate(test, scope)
                self.has_branches = True
                self._branch_depth += 1
                for arm in (body, orelse):
                    before = dict(scope)
                    self._execute_block(arm, scope)
                    scope.update(merge_scopes([before, scope]))
                self._branch_depth -= 1
            case _:
                raise _NotEquivalentError

    def _execute_loop(self, loop: ast.For, bounds: list[ast.expr], scope: Scope) -> None:
        self.has_loop = True
        self.has_time_loop |= not _is_index_loop(loop, scope)
        values = [self._evaluate(bound, scope) for bound in bounds]
        for name in _list_assigned_names(loop) & scope.keys():
            scope[name] = scope[name]._replace(number=None)
        self._assign(loop.target, Value(), scope)
        self._loop_depth += 1
        scopes, cycle_start = iterate_scope(dict(scope), functools.partial(self._execute_block, loop.body))
        self._loop_depth -= 1
        if count := count_iterations(values):
            self.trip_count_inputs |= count.inputs if len(scopes) > 1 else set()
            index = cycle_start + (count.value - cycle_start) % (len(scopes) - cycle_start)
            scope.update(scopes[min(count.value, index)])
            return
        has_short_start = len(bounds) == 1 or (len(bounds) == 2 and ast.unparse(bounds[0]) == "0")
        surely_runs = self._are_arrays_long and has_short_start and values[-1].is_extent
        scope.update(merge_scopes(scopes[min(cycle_start, 1) if surely_runs else 0 :]))

    def _execute_block(self, body: list[ast.stmt], scope: Scope) -> None:
        before = dict(scope)
        for statement in body:
            self._execute(statement, scope)
        for name, value in scope.items():
            self.has_merged_variables |= value is not before.get(name, value)
            if before.get(name, value).is_array != value.is_array and self._branch_depth:
                raise _NotEquivalentError

    def _assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            unknown = Value(is_extent=value.is_extent)
            for item_target, item in zip(
                target.elts, value.items or [unknown] * len(target.elts), strict=False
            ):
                self._assign(item_target, item, scope)
        else:
            self.has_updates = True
            self._evaluate(target, scope)

    def _evaluate(self, node: ast.expr, scope: Scope) -> Value:
        self._remaining_steps -= 1
        is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        if self._remaining_steps < 0 or ((is_negation or _is_branch(node)) and not self._loop_depth):
            raise _NotEquivalentError
        if isinstance(node, ast.IfExp | ast.BoolOp):
            self.has_branches = self.has_merged_variables = True
        if isinstance(node, ast.Name):
            return scope.get(node.id, Value())
        if isinstance(node, ast.Call):
            return self._evaluate_call(node, scope)
        operands = [
            self._evaluate(child, scope)
            for child in ast.iter_child_nodes(node)
            if isinstance(child, ast.expr)
        ]
        match node:
            case ast.Tuple() | ast.List():
                return Value(items=tuple(operands))
            case ast.Subscript(slice=ast.Constant(int(index))) if index < len(operands[0].items or ()):
                return (operands[0].items or ())[index]
            case ast.Subscript() | ast.Attribute(attr="T"):
                return Value(operands[0].is_strong, is_extent=operands[0].is_extent)
            case ast.Attribute(attr="shape" | "size"):
                return Value(is_extent=operands[0].is_array)
            case ast.BinOp(left, ast.MatMult(), right):
                if self._is_vector_product([left, right]):
                    return _apply_operator(operands)
                raise _NotEquivalentError  # tracing decides between BLAS and a kernel by the size
            case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
                return Value()
            case ast.Compare():
                return _apply_operator(operands)._replace(is_integral=True)
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if not is_negation:
                return _apply_operator(operands)._replace(
                    is_integral=isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor | ast.Invert),
                    number=compute_number(type(op), operands),
                )
            case ast.Constant(int(number) | float(number)):
                return Value(number=Number(number))
        return Value()

    def _is_vector_product(self, operands: list[ast.expr]) -> bool:
        """Whether a loop multiplies two rows or columns, where a call of BLAS costs more than it gains."""
        return self._loop_depth > 0 and list(map(_count_slices, operands)) == [1, 1]

    def _evaluate_call(self, node: ast.Call, scope: Scope) -> Value:
        expressions = [*node.args, *(keyword.value for keyword in node.keywords)]
        arguments = [self._evaluate(expression, scope) for expression in expressions]
        text = ast.unparse(node.func)
        name = text.rpartition(".")[2]
        if text in self._functions:
            return self.call_function(self._functions[text], arguments)
        if isinstance(node.func, ast.Attribute):
            arguments.append(self._evaluate(node.func.value, scope))
        words = [
            ast.unparse(expression).removeprefix("np.")
            for expression in expressions
            if isinstance(expression, ast.Name | ast.Attribute)
        ]
        is_float_cast = name == "astype" and any(word.startswith("float") for word in words)
        has_cast = any(word.startswith(_INTEGER_CASTS) for word in [name.removeprefix("interp"), *words])
        function: Any = getattr(np, name, None) if text.startswith("np.") else None
        is_ufunc = isinstance(function, np.ufunc) and function.nout == 1 and not function.signature
        has_output = any(keyword.arg == "out" for keyword in node.keywords) or (
            is_ufunc and len(node.args) > function.nin
        )
        if text in ("int", "round") and (number := compute_number(text, arguments)):
            return Value(number=number)
        if text == "np.dot" and self._is_vector_product(expressions):
            return _apply_operator(arguments)
        # Only a cast of floats saturates.
        is_integral_cast = name == "astype" and len(arguments) == 2 and arguments[-1].is_integral
        if (
            (has_cast and not is_float_cast and not is_integral_cast and name not in _CREATIONS)
            or has_output
            or name in {*CONTRACTIONS, "reciprocal"}
        ):
            raise _NotEquivalentError
        is_array = any(argument.is_array for argument in arguments)
        self.needs_python_checks |= can_raise_in_python(text) and any(value.is_strong for value in arguments)
        if is_integral_cast:
            return Value(True, is_array, object())
        if text == "len":
            return Value(is_extent=is_array)
        if text == "abs":
            return _apply_operator(arguments)
        if text == name and name not in vars(builtins):  # a function of `scipy.special`
            return Value(True, is_array, object())
        if text == name or text.startswith("math.") or name in _WEAK_RESULTS:
            return Value()
        if (
            is_ufunc
            or (name in _NEW_ARRAYS and is_array)
            or (name in _CREATIONS and ast.unparse(expressions[0]) != "()")
        ):
            return Value(True, is_array or name in _CREATIONS, object())
        if text == "np.histogram":
            return Value(items=(Value(True, True, object()), Value(True, True)))
        if name.removeprefix("nan") in _NEW_VALUES:
            return Value(True, False, object())
        return Value(name in VIEWS | CONVERSIONS, is_array and name in CONVERSIONS)
