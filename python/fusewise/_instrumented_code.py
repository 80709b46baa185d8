"""Compiles the instrumented version of a function, for its own globals and closure."""

import ast
import dis
import inspect
import itertools
import sys
from collections.abc import Hashable, Iterator
from types import CodeType, FunctionType

import numpy as np

from . import _substitutes
from ._errors import UnsupportedError
from ._instrument import HOOK_PREFIX, Instrumenter, UnsupportedSyntaxError, get_hook
from ._liveness import Liveness, analyze_liveness
from ._native import hooks
from ._outlining import LoopOutliner, OutlinedLoop
from ._references import may_expose_variables
from ._source import Definition, find_definition

# The standard library does no array work, and these packages have their own arrays or their own compilers.
_OPAQUE_PACKAGES = frozenset(
    {"fusewise", "pandas", "xarray", "dask", "distributed", "torch", "jax", "numba", "matplotlib", "_pytest"}
)
_SUSPENDING_FLAGS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_SCOPE_READERS = frozenset({"locals", "vars", "dir", "eval", "exec", "breakpoint"})
_COMPREHENSION_NAMES = ("<listcomp>", "<setcomp>", "<dictcomp>")
_ARITHMETIC_OPERATORS = frozenset({"-", "*", "/", "**", "-=", "*=", "/="})
_ARITHMETIC_NAMES = frozenset({"where", "clip", "mean", "var", "std", "sum"}) | {
    name for name, value in vars(np).items() if isinstance(value, np.ufunc) and not name.startswith("is")
}
_MIN_ARITHMETIC_COUNT = 3


def has_arithmetic(code: CodeType) -> bool:
    """Tells a function that computes on arrays from one that validates them."""
    operator_count = sum(
        instruction.opname == "BINARY_OP" and instruction.argrepr in _ARITHMETIC_OPERATORS
        for instruction in dis.get_instructions(code)
    )
    return operator_count + len(_ARITHMETIC_NAMES.intersection(code.co_names)) >= _MIN_ARITHMETIC_COUNT


def instrument_function(function: FunctionType) -> CodeType | str:
    """Returns the code that replaces that of `function`, or the reason why it must run as it is."""
    code = function.__code__
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    is_standard = package in sys.stdlib_module_names and code.co_filename.startswith(
        ("<frozen", sys.base_prefix)
    )
    if (package in _OPAQUE_PACKAGES and function.__globals__ is not vars(_substitutes)) or is_standard:
        return f"the functions of '{package}' run as they are"
    if code.co_flags & _SUSPENDING_FLAGS:
        return "it is a generator or a coroutine"
    try:
        definition = find_definition(function, marks_parentheses=False)
        if definition is None:
            return f"the source of '{function.__name__}' has changed since its import"
        return _compile_definition(function, definition)
    except (UnsupportedError, UnsupportedSyntaxError) as error:
        return str(error)
    except (RecursionError, SyntaxError):
        return "it is nested too deeply"


def _compile_definition(function: FunctionType, definition: Definition) -> CodeType:
    code = function.__code__
    body: list[ast.stmt] = (
        definition.body
        if isinstance(definition.body, list)
        else [ast.copy_location(ast.Return(definition.body), definition.body)]
    )
    local_names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    for node in ast.walk(ast.Module(body, [])):
        if isinstance(node, ast.Name) and node.id in _SCOPE_READERS - local_names:
            raise UnsupportedSyntaxError(f"it uses '{node.id}', which reads its variables")
    # A loop is duplicated, and a declaration must precede every use.
    declarations = list(_remove_declarations(body))
    shared_names = {name for declaration in declarations for name in declaration.names} | {*code.co_cellvars}
    liveness = analyze_liveness(body, frozenset(code.co_varnames) - shared_names)
    if any(liveness) and may_expose_variables(function):
        liveness = Liveness(set(), {})
    outliner = LoopOutliner(function, liveness, shared_names)
    body = outliner.visit(ast.Module(body, [])).body
    instrumenter = Instrumenter(
        liveness.last_uses,
        shared_names,
        {"sum", "tuple", "list"} - local_names - function.__globals__.keys(),
    )
    body = [*declarations, *instrumenter.visit_block(body)]
    module = ast.fix_missing_locations(_enclose_body(code, definition, body))
    compiled = compile(module, code.co_filename, "exec", dont_inherit=True)
    for _ in ("scope", "class", "function"):
        (compiled,) = _list_nested_codes(compiled)
    if compiled.co_freevars != code.co_freevars:
        raise UnsupportedSyntaxError("its closure cannot be reproduced")
    originals = {_identify_code(nested): nested for nested in _walk_codes(code)}
    return _link_code(compiled, originals, outliner.loops).replace(
        co_name=code.co_name, co_qualname=code.co_qualname
    )


def _remove_declarations(body: list[ast.stmt]) -> Iterator[ast.Global | ast.Nonlocal]:
    for index, statement in enumerate(body):
        if isinstance(statement, ast.Global | ast.Nonlocal):
            body[index] = ast.copy_location(ast.Pass(), statement)
            yield statement
        elif not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            for owner in [statement, *getattr(statement, "handlers", []), *getattr(statement, "cases", [])]:
                for field in ("body", "orelse", "finalbody"):
                    yield from _remove_declarations(getattr(owner, field, []))


def _enclose_body(code: CodeType, definition: Definition, body: list[ast.stmt]) -> ast.Module:
    """A function supplies the free variables, and a class mangles private names as the original one did."""
    parts = code.co_qualname.split(".")
    classes = [
        part
        for part, following in itertools.pairwise(parts)
        if "<locals>" not in (part, following) and part.isidentifier()
    ]
    class_name = classes[-1] if classes else "_"
    declaration = "pass" if class_name in code.co_freevars else f"global {class_name}"
    header = f"def scope({', '.join(code.co_freevars)}):"
    module = ast.parse(f"{header}\n {declaration}\n class {class_name}:\n  def function(): pass")
    function = next(
        node for node in ast.walk(module) if isinstance(node, ast.FunctionDef) and node.name == "function"
    )
    arguments = definition.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    function.args, function.body = arguments, body
    ast.copy_location(function, definition)
    return module


def _list_nested_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _walk_codes(code: CodeType) -> Iterator[CodeType]:
    for nested in _list_nested_codes(code):
        yield nested
        yield from _walk_codes(nested)


def _identify_code(code: CodeType) -> Hashable:
    """The source spans tell apart the lambdas on one line."""
    spans = {span for span in code.co_positions() if span[3]}
    return (
        code.co_name,
        code.co_firstlineno,
        code.co_freevars,
        min(spans, default=None),
        max(spans, default=None),
    )


def _link_code(
    code: CodeType,
    originals: dict[Hashable, CodeType],
    loops: dict[str, OutlinedLoop],
    has_hooks: bool = True,
) -> CodeType:
    """Inserts the hooks, and the original code of each nested function, which may outlive the call."""

    def link_constant(constant: object) -> object:
        if isinstance(constant, str) and constant.startswith(HOOK_PREFIX):
            return loops.get(constant) or get_hook(constant)
        if not isinstance(constant, CodeType):
            return constant
        if constant.co_name in _COMPREHENSION_NAMES:
            return _link_code(constant, originals, loops, has_hooks)
        return originals.get(_identify_code(constant)) or _link_code(
            constant, originals, loops, has_hooks=False
        )

    # The last constant tells the guard that the code has hooks.
    markers = [hooks] if has_hooks else []
    return code.replace(co_consts=(*map(link_constant, code.co_consts), *markers))
