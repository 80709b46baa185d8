"""Finds the syntax tree that a function was compiled from."""

import __future__

import ast
import copy
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ._errors import UnsupportedError

Definition = ast.FunctionDef | ast.Lambda


def find_definition(function: FunctionType, marks_parentheses: bool = True) -> Definition | None:
    """Returns a tree that the caller may change, or None if the source does not compile to the function.

    That happens if the file was edited after its import, or if an import hook transformed it.
    """
    code = function.__code__
    for text in read_source_versions(code, function.__globals__):
        if not text:
            raise UnsupportedError(
                f"the source of '{function.__name__}' cannot be found; define it in a file or a notebook"
            )
        candidates = [node for node in _list_definitions(text) if _has_location_of(node, code)]
        if candidates and find_enclosing_codes(text, code):
            # Of nested lambdas that contain all of the code, the innermost is the definition.
            definition = copy.deepcopy(candidates[-1])
            if marks_parentheses:
                _mark_parentheses(definition, text)
            return definition
    return None


def read_source_versions(code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
    """Yields the text that `linecache` holds, where notebooks keep their cells, and then the file's."""
    yield "".join(linecache.getlines(code.co_filename, namespace))
    linecache.checkcache(code.co_filename)
    if text := "".join(linecache.getlines(code.co_filename, namespace)):
        yield text


def find_enclosing_codes(text: str, code: CodeType) -> list[CodeType]:
    """Returns the scopes around `code`, innermost first, or none if `text` does not compile to it."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    # A notebook compiles each statement alone, which can give other bytecode than the whole text.
    for line in (None, code.co_firstlineno):
        if (module := _compile_text(text, flags, line)) and (path := _find_path(module, code)):
            return path
    return []


def _find_path(scope: CodeType, code: CodeType) -> list[CodeType]:
    for child in scope.co_consts:
        if isinstance(child, CodeType):
            if child == code:
                return [scope]
            if path := _find_path(child, code):
                return [*path, scope]
    return []


@functools.lru_cache(maxsize=8)
def _parse_text(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError:
        return ast.Module([], [])


@functools.lru_cache(maxsize=32)
def _compile_text(text: str, flags: int, line: int | None) -> CodeType | None:
    """Compiles all of `text`, or only the top-level statement that holds `line`."""
    statements = _parse_text(text).body
    if line is not None:
        statements = [statement for statement in statements if (statement.end_lineno or 0) >= line][:1]
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            module: CodeType = compile(
                ast.Module(statements, []), "<source>", "exec", flags, dont_inherit=True
            )
    except SyntaxError:
        return None
    return module


@functools.lru_cache(maxsize=8)
def _list_definitions(text: str) -> list[Definition]:
    return [node for node in ast.walk(_parse_text(text)) if isinstance(node, Definition)]


def _has_location_of(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return node.name == code.co_name and first_line == code.co_firstlineno
    if code.co_name != "<lambda>" or node.lineno != code.co_firstlineno:
        return False
    # Several lambdas may share a line. Synthetic instructions have an empty span.
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return all(
        start <= (line, column) < end
        for line, _, column, end_column in code.co_positions()
        if line is not None and column is not None and end_column
    )


def parenthesize(node: ast.expr) -> ast.expr:
    """Returns a node that `ast.unparse` writes in parentheses, as a call of the empty name."""
    return ast.Call(ast.Name("", ast.Load()), [node], [])


def list_bitwise_middle_operands(tree: ast.AST) -> Iterator[tuple[ast.Compare, int]]:
    """Yields each chained comparison with the index of a middle comparator that is an `&`, `|` or `^`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            for index, operand in enumerate(node.comparators[:-1]):
                if isinstance(operand, ast.BinOp) and isinstance(
                    operand.op, ast.BitAnd | ast.BitOr | ast.BitXor
                ):
                    yield node, index


def _mark_parentheses(definition: Definition, text: str) -> None:
    """The language distinguishes `0 < (x & 3) < 2` from `0 < x & 3 < 2`, and Python's tree does not."""
    gaps = []
    for node, index in list_bitwise_middle_operands(definition):
        before, operand = [node.left, *node.comparators][index : index + 2]
        gap = copy.copy(operand)
        gap.lineno, gap.col_offset = before.end_lineno or 0, before.end_col_offset or 0
        gap.end_lineno, gap.end_col_offset = operand.lineno, operand.col_offset
        gaps.append((node, index, ast.get_source_segment(text, gap) or ""))
    for node, index, gap_text in gaps:
        if any("(" in line.partition("#")[0] for line in gap_text.splitlines()):
            node.comparators[index] = parenthesize(node.comparators[index])
