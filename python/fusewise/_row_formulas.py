"""Turns the translation of a function on one row or one value into a formula on whole columns.

    def total(row):                         def total(cell_0_, cell_1_):
        return row["price"] * row.tax   ->      return cell_0_ * cell_1_

The language applies `if` and `while` to each element, so only what is not elementwise must be refused.
"""

import ast
import builtins
import functools
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ._errors import UnsupportedError

_ELEMENTWISE_BUILTINS = frozenset({"abs", "pow", "round", "int", "float", "bool", "range"})
_ELEMENTWISE_FUNCTIONS = frozenset({"np.where", "np.clip", "np.round", "np.float64", "np.int64"})
_PREDICATES = ("bool", "np.is", "np.logical_", "np.signbit", "math.is")


class Cell(NamedTuple):
    """A value that the function reads from its row."""

    label: Hashable
    is_attribute: bool = False
    texts: tuple[str, ...] | None = None  # if set, the value is whether the cell equals one of these


class RowFormula(NamedTuple):
    source: str
    function_name: str  # its parameters are the cells, or the value, and then the original function's others
    cells: tuple[Cell, ...]
    result_texts: tuple[str, ...]  # if it returns strings, the formula returns indices into these
    may_return_bool: bool  # by the syntax of an expression
    passes_bool: tuple[bool, ...]  # for each parameter, whether a bool in it can make the result a bool
    has_branches: bool
    rounds_to_digits: bool


@functools.lru_cache(maxsize=256)
def create_row_formula(source: str, takes_row: bool, texts: tuple[tuple[str, str], ...]) -> RowFormula:
    """`texts` are the parameters that are strings, with their values. They are removed from the signature."""
    module = ast.parse(source)
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    entry = [*functions.values()][-1]
    _substitute_texts(entry, dict(texts))
    result_texts = _encode_returned_texts(entry)
    row_names = {entry.name: {entry.args.args[0].arg}} if takes_row else {}
    rewriter = _RowRewriter(functions, row_names)
    # A function follows its callees, so in this order its row parameters are known.
    for function in reversed(functions.values()):
        rewriter.rewrite_function(function)
    rewriter.expand_rows()
    nodes = list(ast.walk(module))
    return RowFormula(
        ast.unparse(ast.fix_missing_locations(module)),
        entry.name,
        tuple(rewriter.cells),
        result_texts,
        _may_return_bool(entry, functions, set()),
        tuple(_may_return_bool(entry, functions, {parameter.arg}) for parameter in entry.args.args),
        any(isinstance(node, ast.If | ast.IfExp | ast.BoolOp | ast.While | ast.For) for node in nodes),
        any(
            isinstance(node, ast.Call) and ast.unparse(node.func) == "round" and _has_digits(node)
            for node in nodes
        ),
    )


def _has_digits(call: ast.Call) -> bool:
    return len(call.args) + len(call.keywords) > 1


def _substitute_texts(function: ast.FunctionDef, texts: dict[str, str]) -> None:
    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id in texts and not isinstance(node.ctx, ast.Load):
                raise UnsupportedError(f"the function assigns its string parameter '{node.id}'")
            return ast.Constant(texts[node.id]) if node.id in texts else node

    function.args.args = [parameter for parameter in function.args.args if parameter.arg not in texts]
    Substitution().visit(function)


def _list_returned(function: ast.FunctionDef) -> list[ast.expr]:
    pending = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
    returned = []
    while pending:
        if isinstance(node := pending.pop(), ast.IfExp):
            pending += [node.body, node.orelse]
        else:
            returned.append(node)
    return returned


def _get_text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _encode_returned_texts(function: ast.FunctionDef) -> tuple[str, ...]:
    returned = _list_returned(function)
    if any(_get_text(node) is None for node in returned):
        return ()
    codes: dict[str, int] = {}
    for node in returned:
        assert isinstance(node, ast.Constant)
        node.value = codes.setdefault(str(node.value), len(codes))
    return tuple(codes)


def _may_return_bool(
    entry: ast.FunctionDef, functions: dict[str, ast.FunctionDef], bool_names: set[str]
) -> bool:
    """Whether a comparison, or a variable in `bool_names`, can reach the result. It ignores scopes."""
    nodes = [node for function in functions.values() for node in ast.walk(function)]
    visited_names: set[str] = set()

    def may_be_bool(node: ast.expr) -> bool:
        match node:
            case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Constant(bool()):
                return True
            case ast.Name(name) if name not in visited_names:
                visited_names.add(name)
                return name in bool_names or any(
                    map(may_be_bool, _list_assigned_values(name, nodes, functions))
                )
            case ast.Call(callee, arguments):
                if (name := ast.unparse(callee)) in functions:
                    return any(map(may_be_bool, _list_returned(functions[name])))
                return name.startswith(_PREDICATES) or any(map(may_be_bool, arguments[name == "np.where" :]))
            case ast.IfExp(_, body, orelse):
                return may_be_bool(body) or may_be_bool(orelse)
            case ast.BinOp(op=ast.Sub() | ast.Div() | ast.Pow()):
                return False
            case ast.BinOp(left, _, right):
                return may_be_bool(left) and may_be_bool(right)
        return any(may_be_bool(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))

    return any(map(may_be_bool, _list_returned(entry)))


def _list_assigned_values(
    name: str, nodes: list[ast.AST], functions: dict[str, ast.FunctionDef]
) -> list[ast.expr]:
    values = []
    for node in nodes:
        if isinstance(node, ast.Assign) and any(
            isinstance(target, ast.Name) and target.id == name
            for root in node.targets
            for target in ast.walk(root)
        ):
            values.append(node.value)
        elif isinstance(node, ast.Call) and (callee := functions.get(ast.unparse(node.func))):
            pairs = zip(callee.args.args, node.args, strict=False)
            values += [argument for parameter, argument in pairs if parameter.arg == name]
    return values


def _is_elementwise_function(name: str) -> bool:
    module, _, attribute = name.rpartition(".")
    if not module:  # a built-in, or a function of `scipy.special`
        return name in _ELEMENTWISE_BUILTINS or (
            name not in vars(builtins) and not name.endswith(("softmax", "sumexp"))
        )
    function = getattr(np, attribute, None) if module == "np" else None
    is_ufunc = isinstance(function, np.ufunc) and function.signature is None
    return (
        is_ufunc
        or name in _ELEMENTWISE_FUNCTIONS
        or (module == "math" and attribute not in ("prod", "fsum", "dist"))
    )


class _RowRewriter(ast.NodeTransformer):
    """`row_names` has, for each function, the parameters that hold the row."""

    def __init__(self, functions: dict[str, ast.FunctionDef], row_names: dict[str, set[str]]) -> None:
        self.cells: list[Cell] = []
        self._functions, self._row_names = functions, row_names
        self._current_rows: set[str] = set()
        self._helper_calls: list[tuple[ast.Call, bool]] = []

    def rewrite_function(self, function: ast.FunctionDef) -> None:
        self._current_rows = self._row_names.get(function.name, set())
        function.body = [self.visit(statement) for statement in function.body]

    def expand_rows(self) -> None:
        """Passes all cells, as the first arguments, to each function that took the row."""
        names = [f"cell_{index}_" for index in range(len(self.cells))]
        for function_name, rows in self._row_names.items():
            parameters = self._functions[function_name].args
            parameters.args = [*map(ast.arg, names), *(p for p in parameters.args if p.arg not in rows)]
        for call, takes_row in self._helper_calls:
            call.args[:0] = [ast.Name(name, ast.Load()) for name in names if takes_row]

    def _is_row(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._current_rows

    def _find_cell(self, node: ast.expr) -> Cell | None:
        if isinstance(node, ast.Attribute) and self._is_row(node.value):
            return Cell(node.attr, is_attribute=True)
        if isinstance(node, ast.Subscript) and self._is_row(node.value):
            try:
                return Cell(ast.literal_eval(node.slice))
            except ValueError:
                raise UnsupportedError(f"the label in {ast.unparse(node)} is not a constant") from None
        return None

    def _load_cell(self, cell: Cell) -> ast.expr:
        if type(cell.label) not in (str, int):
            raise UnsupportedError(f"the label {cell.label!r} is neither a string nor an integer")
        if cell not in self.cells:
            self.cells.append(cell)
        return ast.Name(f"cell_{self.cells.index(cell)}_", ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if self._is_row(node):
            raise UnsupportedError(f"the function uses '{node.id}' other than to read a column")
        return node

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        raise UnsupportedError("the function has a nested function or a comprehension")

    visit_Lambda = visit_ListComp = visit_GeneratorExp = visit_FunctionDef

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and (cell := self._find_cell(node)):
            return self._load_cell(cell)
        is_constant = isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("np", "math")
        is_lookup = isinstance(node, ast.Subscript) and isinstance(node.value, ast.Tuple | ast.List)
        if not is_constant and not is_lookup:
            raise UnsupportedError(f"{ast.unparse(node)} is not an operation on one value")
        return self.generic_visit(node)

    visit_Subscript = visit_Attribute

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(
                left, [ast.In() | ast.NotIn()], [ast.Tuple(items) | ast.List(items) | ast.Set(items)]
            ):
                is_membership = True
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], items):
                is_membership = False
            case _:
                return self.generic_visit(node)
        texts = [text for item in items if (text := _get_text(item)) is not None]
        test: ast.expr
        if len(texts) == len(items) and (cell := self._find_cell(left)):
            test = ast.Compare(
                self._load_cell(cell._replace(texts=tuple(texts))), [ast.NotEq()], [ast.Constant(0)]
            )
        elif is_membership and all(isinstance(item, ast.Constant) for item in items):
            value = self.visit(left)
            tests: list[ast.expr] = [ast.Compare(value, [ast.Eq()], [item]) for item in items]
            test = ast.BoolOp(ast.Or(), [*tests, ast.Constant(False)])
        else:
            return self.generic_visit(node)
        # Python's test gives its own bool, which is weak.
        is_negated = isinstance(node.ops[0], ast.NotIn | ast.NotEq)
        as_integer = ast.Call(ast.Name("int", ast.Load()), [test], [])
        return ast.Compare(as_integer, [ast.Eq() if is_negated else ast.NotEq()], [ast.Constant(0)])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        if helper := self._functions.get(name):
            rows = {
                p.arg for p, value in zip(helper.args.args, node.args, strict=True) if self._is_row(value)
            }
            if self._row_names.get(name, rows) != rows or (
                rows and name not in self._row_names and self._was_called(name)
            ):
                raise UnsupportedError(f"'{name}' is called both with a row and without one")
            if rows:
                self._row_names[name] = rows
            node.args = [self.visit(value) for value in node.args if not self._is_row(value)]
            self._helper_calls.append((node, bool(rows)))
            return node
        has_sequence = any(isinstance(value, ast.Tuple | ast.List) for value in node.args)
        if not _is_elementwise_function(name) or has_sequence or (name == "np.where" and len(node.args) != 3):
            raise UnsupportedError(f"{ast.unparse(node)} is not an operation on single values")
        self.generic_visit(node)
        if name == "round" and not _has_digits(node):  # which gives an integer for a NumPy float too
            node.args = [ast.Call(ast.Name("float", ast.Load()), node.args, [])]
        return node

    def _was_called(self, name: str) -> bool:
        return any(ast.unparse(call.func) == name for call, _ in self._helper_calls)
