"""Translates a Python function into the text of a formula.

Only names are resolved here, since the text has no enclosing scope; the parser validates everything else. A
free variable becomes a function of the language, a helper `def`, a literal, a list, or an extra parameter.
"""

import ast
import builtins
import copy
import math
import operator
import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, cast

import numpy as np

from ._errors import Error, FormulaSyntaxError, FormulaTypeError, LimitError, UnsupportedError
from ._free_variables import (
    UNDEFINED,
    Capture,
    FreeVariable,
    Guard,
    PropertyReadError,
    check_plain_attribute,
    get_signature,
    look_up_default,
    look_up_name,
)
from ._source import Definition, find_definition

# Python's own reductions iterate, which for an array means along its first axis.
_BUILTIN_REDUCTIONS = (builtins.all, builtins.any, builtins.max, builtins.min, builtins.sum)
# A list of more numbers is one input, and not one for each item.
_MAX_EXPANDED_NUMBERS = 16
_MAX_EXPANDED_MIXED_NUMBERS = 256
# The text of `max(a, b, c)` doubles with each argument.
_MAX_EXTREMUM_NODES = 4096


class Translation(NamedTuple):
    source: str
    captures: dict[str, Capture]  # the parameters after the function's own
    guards: list[Guard]
    returns_value: bool


def translate(function: FunctionType, definition: Definition | None, reads_properties: bool) -> Translation:
    """Without `reads_properties`, it runs none of the program's code, and raises where it would have to."""
    program = _ProgramTranslator(reads_properties)
    try:
        formula = program.add_function(function, lambda _: copy.deepcopy(definition))
    except RecursionError:
        raise LimitError(f"'{function.__name__}' is nested too deeply; use fusewise.compile") from None
    except Error:
        raise
    except Exception as error:  # from reading a free variable, such as an empty cell
        raise UnsupportedError(f"'{function.__name__}' has no translation: {error}") from error
    return Translation(
        "\n\n".join(program.texts),
        dict(formula.captures.values()),
        list(program.guards.values()),
        formula.returns_value,
    )


def _make_unique(name: str, is_used: Callable[[str], bool]) -> str:
    while is_used(name):
        name += "_"
    return name


def _parse_expression(text: str) -> ast.expr:
    """Parsed as a subscript, so that it may be a slice."""
    return cast(ast.Subscript, ast.parse(f"_[{text}]", mode="eval").body).slice


def _list_libraries() -> dict[str, ModuleType]:
    """The modules whose functions the language has, by their prefix in a formula."""
    special = sys.modules.get("scipy.special")
    libraries = {
        "np.": np,
        "math.": math,
        "np.linalg.": np.linalg,
        "np.lib.stride_tricks.": np.lib.stride_tricks,
    }
    return libraries | ({"": special} if special else {})


def _find_library_name(value: Any) -> str | None:
    if isinstance(value, np.dtype):
        return f"np.{value.name}"
    name = getattr(value, "__name__", None)
    if not callable(value) or not isinstance(name, str):
        return None
    for prefix, module in [*_list_libraries().items(), ("", builtins)]:
        if vars(module).get(name) is value:
            return prefix + name
    return None


def _format_literal(value: Any, is_static: bool) -> str | None:
    """Returns `value` as a literal, or None if it stays an input, which can change without recompilation."""
    if value is None or value is ... or type(value) in (bool, str):
        return "..." if value is ... else repr(value)
    if not is_static:
        return None
    if type(value) is int:
        return repr(value)
    if isinstance(value, np.integer):
        return f"np.{value.dtype.name}({value})"
    if type(value) is slice:
        texts = [_format_literal(part, is_static) for part in (value.start, value.stop, value.step)]
        return None if None in texts else ":".join(map(str, texts)).replace("None", "")
    return None


def _is_long_list_of_numbers(value: Any) -> bool:
    """Such a list is passed as an array, so if it mixes types, its integers become floats."""
    items = [value]
    while items and isinstance(items[0], list | tuple):
        items = [item for row in items if isinstance(row, list | tuple) for item in row]
    types = set(map(type, items))
    max_count = _MAX_EXPANDED_NUMBERS if len(types) == 1 else _MAX_EXPANDED_MIXED_NUMBERS
    return len(items) > max_count and type(items[0]) in (bool, int, float)


class _ProgramTranslator:
    """The functions translated so far, each after those that it calls."""

    def __init__(self, reads_properties: bool) -> None:
        self.reads_properties = reads_properties
        self.texts: list[str] = []
        self.guards: dict[Hashable, Guard] = {}
        self._functions: dict[FunctionType, _FunctionTranslator] = {}
        self._in_progress: set[FunctionType] = set()

    def add_guard(self, variable: FreeVariable) -> None:
        self.guards.setdefault(variable.key, Guard(variable.read, variable.value))

    def add_function(
        self, function: FunctionType, find_tree: Callable[[FunctionType], Definition | None] = find_definition
    ) -> "_FunctionTranslator":
        if function in self._in_progress:
            raise FormulaSyntaxError(f"'{function.__name__}' calls itself; write the recursion as a loop")
        if function not in self._functions:
            self.guards[function] = Guard(partial(getattr, function, "__code__"), function.__code__)
            if (definition := find_tree(function)) is None:
                raise UnsupportedError(f"the source of '{function.__name__}' has changed since its import")
            name = _make_unique(function.__code__.co_name.replace("<lambda>", "function"), self._is_name_used)
            translated = _FunctionTranslator(self, function, definition, name)
            self._functions[function] = translated
            self._in_progress.add(function)
            self.texts.append(translated.format_definition())
            self._in_progress.remove(function)
        return self._functions[function]

    def _is_name_used(self, name: str) -> bool:
        modules = [*_list_libraries().values(), builtins]
        return any(name in vars(module) for module in modules) or any(
            name == other.name or name in other.variables for other in self._functions.values()
        )


class _FunctionTranslator(ast.NodeTransformer):
    def __init__(
        self, program: _ProgramTranslator, function: FunctionType, definition: Definition, name: str
    ) -> None:
        self.name = name
        self.function = function
        self.signature = get_signature(function)
        self.captures: dict[Hashable, tuple[str, Capture]] = {}
        self.variables = set(self.signature.parameters)
        self._program = program
        self._is_static = False  # within a subscript or an exponent, where a constant gives better code
        body = definition.body
        self._body: list[ast.stmt] = body if isinstance(body, list) else [ast.Return(body)]
        self.returns_value = any(
            isinstance(node, ast.Return) and node.value for node in ast.walk(ast.Module(self._body, []))
        )
        for node in ast.walk(ast.Module(self._body, [])):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                self.variables.add(node.id)
            elif isinstance(node, ast.arg):
                self.variables.add(node.arg)
            elif isinstance(node, ast.FunctionDef):
                self.variables.add(node.name)

    def format_definition(self) -> str:
        body = ast.unparse(ast.fix_missing_locations(self.visit(ast.Module(self._body, [])))) or "pass"
        parameters = [*self.signature.parameters, *(name for name, _ in self.captures.values())]
        return f"def {self.name}({', '.join(parameters)}):\n    " + body.replace("\n", "\n    ")

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_docstring = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        return None if is_docstring else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and self.visit_Assign(ast.Assign([node.target], node.value))

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        variable = (
            self._resolve_variable(node.value) if isinstance(node.targets[0], ast.Tuple | ast.List) else None
        )
        if variable and isinstance(variable.value, tuple | list):
            return ast.Assign(node.targets, self._expand_sequence(variable, node.value))
        return self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        variable = node.value and self._resolve_variable(node.value)
        if (
            variable
            and isinstance(variable.value, tuple | list)
            and type(variable.value) not in (tuple, list)
        ):
            self._program.add_guard(variable)
            raise UnsupportedError(f"'{self.name}' returns a {type(variable.value).__name__}")
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        variable = self._resolve_variable(node)
        return self._replace_variable(variable, node) if variable else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._resolve_variable(node.value)
        for prefix, module in _list_libraries().items():
            if owner and owner.value is module:
                self._program.add_guard(owner)
                return _parse_expression(prefix + node.attr)
        variable = self._resolve_variable(node)
        return self._replace_variable(variable, node) if variable else self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if variable := self._resolve_variable(node):
            return self._replace_variable(variable, node)
        return ast.Subscript(
            self._visit_expression(node.value, self._is_static),
            self._visit_expression(node.slice, True),
            node.ctx,
        )

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        is_power = isinstance(node.op, ast.Pow)
        return ast.BinOp(
            self.visit(node.left), node.op, self._visit_expression(node.right, self._is_static or is_power)
        )

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if variable := self._resolve_variable(node):
            return self._replace_variable(variable, node)
        if callee := self._resolve_variable(node.func):
            helper = callee.value
            if is_jitted := hasattr(type(helper), "_get_inlined_function"):
                helper = helper._get_inlined_function()
            if is_jitted or (isinstance(helper, FunctionType) and not _is_from_library(helper)):
                self._program.add_guard(callee)
                if helper is None:
                    raise UnsupportedError(
                        f"'{self.name}' calls '{callee.name}', which was selected or unpickled"
                    )
                return self._translate_helper_call(self._program.add_function(helper), node)
            starts = [*node.args[1:], *(keyword.value for keyword in node.keywords if keyword.arg == "start")]
            if callee.value is builtins.sum and len(starts) == 1:
                total = ast.Call(node.func, node.args[:1], [])
                return self.visit_BinOp(ast.BinOp(starts[0], ast.Add(), total))
            if self._is_builtin_reduction(callee, node):
                return self._translate_builtin_reduction(callee, node)
            is_extremum = callee.value is builtins.max or callee.value is builtins.min
            if is_extremum and len(node.args) >= 2 and not node.keywords:
                return self._translate_extremum(callee, node)
        return self.generic_visit(node)

    def _translate_extremum(self, callee: FreeVariable, node: ast.Call) -> ast.expr:
        """Python's `max(a, b)` is a branch, which keeps `a` on a tie or a NaN."""
        self._program.add_guard(callee)
        comparison = ast.Gt() if callee.value is builtins.max else ast.Lt()
        result: ast.expr = self.visit(node.args[0])
        for other in map(self.visit, node.args[1:]):
            result = ast.IfExp(ast.Compare(other, [comparison], [result]), other, result)
            if sum(1 for _ in ast.walk(result)) > _MAX_EXTREMUM_NODES:
                raise LimitError(f"'{self.name}' nests '{callee.name}' too deeply")
        return result

    def _translate_builtin_reduction(self, callee: FreeVariable, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        node.keywords = [ast.keyword("axis", ast.Constant(0))]
        iterable = node.args[0]
        items = iterable.elts if isinstance(iterable, ast.List | ast.Tuple) else []
        if any(isinstance(item, ast.List | ast.Tuple) for item in items):
            raise UnsupportedError(
                f"'{self.name}' calls '{callee.name}' on nested lists, which are not arrays"
            )
        if callee.value is builtins.sum:  # which adds to 0, and so widens only bools
            dtype = _parse_expression(f"(0 + np.asarray({ast.unparse(iterable)})).dtype")
            node.keywords.append(ast.keyword("dtype", dtype))
        return node

    def _visit_expression(self, node: ast.expr, is_static: bool) -> ast.expr:
        was_static, self._is_static = self._is_static, is_static
        result: ast.expr = self.visit(node)
        self._is_static = was_static
        return result

    @staticmethod
    def _is_builtin_reduction(callee: FreeVariable, node: ast.Call) -> bool:
        return (
            any(callee.value is function for function in _BUILTIN_REDUCTIONS)
            and len(node.args) == 1
            and not node.keywords
        )

    def _translate_helper_call(self, helper: "_FunctionTranslator", node: ast.Call) -> ast.Call:
        """The call with every argument by position, and then what the helper captures."""
        try:
            bound_arguments = helper.signature.bind(
                *node.args, **{k.arg or "**": k.value for k in node.keywords}
            ).arguments
        except TypeError as error:
            raise FormulaTypeError(f"{ast.unparse(node)}: {error}") from None
        arguments = [
            self.visit(bound_arguments[name])
            if name in bound_arguments
            else self._replace_default(helper.function, name)
            for name in helper.signature.parameters
        ]
        arguments += [self._add_capture(key, *capture) for key, capture in helper.captures.items()]
        return ast.Call(ast.Name(helper.name, ast.Load()), arguments, [])

    def _replace_default(self, helper: FunctionType, name: str) -> ast.expr:
        """A default seldom changes, so an integer is part of the formula."""
        was_static, self._is_static = self._is_static, True
        result = self._replace_variable(look_up_default(helper, name), ast.Name(name, ast.Load()))
        self._is_static = was_static
        return result

    def _resolve_variable(self, node: ast.expr) -> FreeVariable | None:
        """Returns the free variable that `node` refers to, unless `node` is an operation on an array."""
        if isinstance(node, ast.Name):
            return None if node.id in self.variables or not node.id else look_up_name(self.function, node.id)
        if isinstance(node, ast.Call):
            # Python reduces a list itself, and so a list of Python numbers gives a Python number.
            callee = self._resolve_variable(node.func)
            items = (
                self._resolve_variable(node.args[0])
                if callee and self._is_builtin_reduction(callee, node)
                else None
            )
            if not callee or not items or not isinstance(items.value, list | tuple):
                return None
            self._program.add_guard(callee)
            return items.apply_accessor(callee.value, callee.name)
        if not isinstance(node, ast.Attribute | ast.Subscript) or not isinstance(node.ctx, ast.Load):
            return None
        owner = self._resolve_variable(node.value)
        if owner is None or owner.value is UNDEFINED:
            return None
        if isinstance(node, ast.Attribute):
            if _is_array_attribute(owner.value, node.attr):
                return None
            if not self._program.reads_properties:
                check_plain_attribute(owner, node.attr)
            return owner.apply_accessor(operator.attrgetter(node.attr), node.attr)
        try:
            key = ast.literal_eval(node.slice)
        except ValueError:
            return None
        is_lookup = isinstance(key, str) or (type(key) is int and not _is_array_attribute(owner.value, "T"))
        if is_lookup and not self._program.reads_properties and type(owner.value) not in (dict, list, tuple):
            raise PropertyReadError(f"reading an item of '{owner.name}' may run Python code")
        return owner.get_item(key) if is_lookup else None

    def _replace_variable(self, variable: FreeVariable, node: ast.expr) -> ast.expr:
        value = variable.value
        # The parser knows `exp` and `float32` without an import, and rejects other undefined names.
        text = (
            ast.unparse(node)
            if value is UNDEFINED
            else _format_literal(value, self._is_static) or _find_library_name(value)
        )
        if text:
            self._program.add_guard(variable)
            return _parse_expression(text)
        if callable(value) or isinstance(value, ModuleType):
            raise FormulaSyntaxError(
                f"'{self.name}' uses {ast.unparse(node)}, which is neither a function of the language "
                "nor a call of one written in Python"
            )
        if isinstance(value, list | tuple) and not _is_long_list_of_numbers(value):
            return self._expand_sequence(variable, node)
        parameter = self._add_capture(variable.key, variable.name, Capture(variable.read, type(value)))
        if isinstance(value, Sequence):  # which is passed as an array, but must not compute like one
            return ast.Call(ast.Attribute(parameter, "tolist", ast.Load()), [], [])
        return parameter

    def _expand_sequence(self, variable: FreeVariable, node: ast.expr) -> ast.expr:
        """Reads each item separately, so that numbers remain weak scalars."""
        self._program.add_guard(variable.apply_accessor(type, "type"))
        self._program.add_guard(variable.apply_accessor(len, "length"))
        items = [
            self._replace_variable(variable.get_item(index), node) for index in range(len(variable.value))
        ]
        return (ast.List if isinstance(variable.value, list) else ast.Tuple)(items, ast.Load())

    def _add_capture(self, key: Hashable, name: str, capture: Capture) -> ast.expr:
        if key not in self.captures:
            used_names = self.variables | {other for other, _ in self.captures.values()}
            self.captures[key] = _make_unique(name, used_names.__contains__), capture
        return ast.Name(self.captures[key][0], ast.Load())


def _is_from_library(function: FunctionType) -> bool:
    """By the module that defines the code: `functools.wraps` copies `__module__` from another function."""
    return function.__globals__.get("__name__", "").partition(".")[0] in ("numpy", "scipy")


def _is_array_attribute(value: Any, attribute: str) -> bool:
    """Whether this is an array's own attribute, like `.T` or `.sum`, which the formula computes."""
    is_array = hasattr(type(value), "__array__") or hasattr(type(value), "__dlpack__")
    return is_array and attribute != "dtype" and hasattr(np.ndarray, attribute)
