"""Rewrites a syntax tree so that whatever can touch an array passes through a hook.

    y[1:] = np.exp(x) + 1    ->    wrap_object(y)[1:] = add(call(get_attribute(np, "exp"), x), 1)

Nested functions, classes and generators stay as they are, since other code may run them.
"""

import ast
import copy
import operator
from collections.abc import Callable
from typing import Any

from ._native import hooks

_OPERATOR_NAMES: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
# A hook is first a string constant with this prefix, which the caller replaces in the compiled code.
HOOK_PREFIX = "\0fusewise:"

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp


class UnsupportedSyntaxError(Exception):
    """The function must run as it is."""


def get_hook(constant: str) -> Callable[..., Any]:
    name = constant.removeprefix(HOOK_PREFIX)
    if name == "NameError":
        return NameError
    hook: Callable[..., Any] = getattr(hooks, name, None) or hooks.make_operator_hook(
        getattr(operator, f"__{name}__")
    )
    return hook


def load_hook(name: str) -> ast.expr:
    """The conditional costs nothing, and keeps the compiler from warning about a call of a string."""
    return ast.IfExp(ast.Constant(True), ast.Constant(HOOK_PREFIX + name), ast.Constant(None))


def _is_hook(node: ast.expr) -> bool:
    match node:
        case ast.IfExp(body=ast.Constant(str(text))):
            return text.startswith(HOOK_PREFIX)
    return False


def call_hook(name: str, location: ast.AST, *arguments: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(load_hook(name), list(arguments), []), location)


def load_name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign_name(name: str, value: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), value)


def _delete(name: str) -> ast.stmt:
    return ast.Delete([ast.Name(name, ast.Del())])


def _is_constant(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _is_constant(node.operand)
    if isinstance(node, ast.BinOp):
        return _is_constant(node.left) and _is_constant(node.right)
    return isinstance(node, ast.Constant)


def _calls_next(generator: ast.GeneratorExp) -> bool:
    """A generator turns a `StopIteration` into a `RuntimeError`, and a list comprehension does not."""
    return any(isinstance(node, ast.Name) and node.id == "next" for node in ast.walk(generator))


def _get_unpacking_depth(target: ast.expr) -> int:
    if isinstance(target, ast.Starred):
        return _get_unpacking_depth(target.value)
    if isinstance(target, ast.Tuple | ast.List):
        return 1 + max(map(_get_unpacking_depth, target.elts), default=0)
    return 0


class Instrumenter(ast.NodeTransformer):
    """`last_uses` are from `find_last_uses`. `shared_names` are the globals and the closure variables."""

    def __init__(self, last_uses: set[ast.Name], shared_names: set[str], builtin_names: set[str]) -> None:
        self._last_uses = last_uses
        self._shared_names = shared_names
        self._builtin_names = builtin_names
        self._temporary_count = 0

    def visit_block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        module = ast.Module(body, [])
        self.generic_visit(module)
        return module.body

    def _create_temporary(self) -> str:
        self._temporary_count += 1
        return f".temporary{self._temporary_count}"

    def _prepare(self, hook: str, node: ast.expr) -> ast.expr:
        return node if _is_constant(node) else call_hook(hook, node, self.visit(node))

    def _visit_test(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp):
            node.values = list(map(self._visit_test, node.values))
            return node
        is_bool = isinstance(node, ast.Compare) and all(
            isinstance(op, ast.Is | ast.IsNot | ast.In | ast.NotIn) for op in node.ops
        )
        is_bool |= isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        return self.visit(node) if is_bool else self._prepare("prepare_iteration", node)

    def _is_shared(self, *targets: ast.AST) -> bool:
        return any(
            isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in self._shared_names
            for target in targets
            for node in ast.walk(target)
        )

    def _publish(self, value: ast.expr, *targets: ast.expr) -> ast.expr:
        return call_hook("prepare_publication", value, value) if self._is_shared(*targets) else value

    # Expressions

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node not in self._last_uses:
            return node
        release = ast.NamedExpr(
            ast.Name(node.id, ast.Store()), call_hook("release_variable", node, load_name(node.id))
        )
        return ast.copy_location(
            ast.Subscript(ast.Tuple([node, release], ast.Load()), ast.Constant(0), ast.Load()), node
        )

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if _is_constant(node):
            return node
        has_constant_exponent = isinstance(node.op, ast.Pow) and _is_constant(node.right)
        hook = "raise_to_constant" if has_constant_exponent else _OPERATOR_NAMES[type(node.op)]
        return call_hook(hook, node, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            node.operand = self._visit_test(node.operand)
        elif not _is_constant(node):
            return call_hook(_OPERATOR_NAMES[type(node.op)], node, self.visit(node.operand))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operands = [node.left, *node.comparators]
        are_rich = [type(op) in _OPERATOR_NAMES for op in node.ops]
        if are_rich == [True]:
            return call_hook(_OPERATOR_NAMES[type(node.ops[0])], node, *map(self.visit, operands))
        if all(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            operands = list(map(self.visit, operands))
        elif len(node.ops) == 1:
            operands = [
                self._prepare("prepare_read", operands[0]),
                self._prepare("prepare_search", operands[1]),
            ]
        else:
            hook = "wrap_object" if all(are_rich) else "flush_trace"
            operands = [call_hook(hook, operand, self.visit(operand)) for operand in operands]
        node.left, *node.comparators = operands
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        node.values = [
            *(self._prepare("prepare_iteration", value) for value in node.values[:-1]),
            self.visit(node.values[-1]),
        ]
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        node.test, node.body, node.orelse = (
            self._visit_test(node.test),
            self.visit(node.body),
            self.visit(node.orelse),
        )
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(callee) if _is_hook(callee):
                return node
            case ast.Call(ast.Name("sum" | "tuple" | "list" as name), [ast.GeneratorExp() as generator]) if (
                name in self._builtin_names and not _calls_next(generator)
            ):
                # These consume the whole generator, so a short one may as well be a list.
                eager = ast.copy_location(ast.ListComp(generator.elt, generator.generators), generator)
                node.args = [self._visit_comprehension(eager, copy.deepcopy(generator))]
                node.keywords = list(map(self.visit, node.keywords))
            case _:
                self.generic_visit(node)
        node.args.insert(0, node.func)
        node.func = ast.copy_location(load_hook("call"), node)
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        node.value = self.visit(node.value) if node.arg else self._prepare("prepare_iteration", node.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        is_load = isinstance(node.ctx, ast.Load)
        node.value = self._prepare("prepare_iteration", node.value) if is_load else self.visit(node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        # The compiler mangles a private name only where it is an attribute.
        if isinstance(node.ctx, ast.Load) and (not node.attr.startswith("__") or node.attr.endswith("__")):
            return call_hook("get_attribute", node, self.visit(node.value), ast.Constant(node.attr))
        node.value = call_hook("wrap_object", node, self.visit(node.value))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return call_hook("getitem", node, node.value, node.slice)
        node.value = call_hook("wrap_object", node, node.value)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        node.values = [
            self.visit(value) if key else self._prepare("prepare_iteration", value)
            for key, value in zip(node.keys, node.values, strict=True)
        ]
        node.keys = [key and self._prepare("prepare_read", key) for key in node.keys]
        return node

    def visit_Set(self, node: ast.Set) -> ast.expr:
        node.elts = list(map(self._visit_set_item, node.elts))
        return node

    def _visit_set_item(self, item: ast.expr) -> ast.expr:
        """A set hashes its items, and so those of a starred iterable."""
        if not isinstance(item, ast.Starred):
            return self._prepare("prepare_read", item)
        item.value = self._prepare("prepare_read", item.value)
        return item

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        node.value = self._prepare("prepare_read", node.value)
        node.format_spec = node.format_spec and self.visit(node.format_spec)
        return node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        node.value = self._publish(self.visit(node.value), node.target)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.generic_visit(node.args)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        node.generators[0].iter = self._prepare("prepare_iteration", node.generators[0].iter)
        return node

    def visit_ListComp(self, node: Comprehension) -> ast.expr:
        return self._visit_comprehension(node, copy.deepcopy(node))

    visit_SetComp = visit_DictComp = visit_ListComp

    def _visit_comprehension(self, node: Comprehension, plain: Comprehension | ast.GeneratorExp) -> ast.expr:
        """A long comprehension runs as `plain`, which has no hooks."""
        first = node.generators[0]
        is_short = call_hook("save_iterable", first.iter, self.visit(first.iter))
        plain.generators[0].iter = call_hook("take_iterable", first.iter)
        for generator in node.generators:
            iterable = (
                call_hook("take_iterable", first.iter) if generator is first else self.visit(generator.iter)
            )
            generator.iter = self._begin_for(iterable, generator.target, can_suspend=False)
            generator.target = self.visit(generator.target)
            generator.ifs = list(map(self._visit_test, generator.ifs))
        if isinstance(node, ast.DictComp):
            if node.value is None:  # `{**mapping for ...}`
                raise UnsupportedSyntaxError("it unpacks in a comprehension")
            node.key, node.value = self._prepare("prepare_read", node.key), self.visit(node.value)
        else:
            node.elt = (
                self._visit_set_item(node.elt) if isinstance(node, ast.SetComp) else self.visit(node.elt)
            )
        return ast.copy_location(ast.IfExp(is_short, node, plain), node)

    # Statements

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        depth = max(map(_get_unpacking_depth, node.targets))
        needs_hook = depth > (1 if isinstance(node.value, ast.Tuple) else 0)
        self.generic_visit(node)
        node.value = self._publish(node.value, *node.targets)
        if needs_hook:
            node.value = call_hook("prepare_targets", node.value, node.value, ast.Constant(depth))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        if node.value is not None:
            return self.visit_Assign(ast.copy_location(ast.Assign([node.target], node.value), node))
        node.target = self.visit(node.target)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        hook, target, value = "i" + _OPERATOR_NAMES[type(node.op)], node.target, self.visit(node.value)
        if isinstance(target, ast.Name):
            result = call_hook(hook, node, ast.copy_location(load_name(target.id), target), value)
            return assign_name(target.id, self._publish(result, target))
        self.generic_visit(target)
        target.value = call_hook("wrap_augmented", target, target.value, load_hook(hook))
        node.value = value
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        """Python instantiates an exception class itself."""
        node.exc, node.cause = (
            value and self._prepare("flush_trace", value) for value in (node.exc, node.cause)
        )
        return node

    def visit_If(self, node: ast.If) -> ast.stmt:
        node.test = self._visit_test(node.test)
        node.body, node.orelse = self.visit_block(node.body), self.visit_block(node.orelse)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        node.test, node.msg = self._visit_test(node.test), node.msg and self.visit(node.msg)
        return node

    @staticmethod
    def _begin_for(iterable: ast.expr, target: ast.expr, can_suspend: bool) -> ast.expr:
        return call_hook(
            "begin_for",
            iterable,
            iterable,
            ast.Constant(_get_unpacking_depth(target)),
            ast.Constant(can_suspend),
        )

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        """The `else` clause continues a suspended loop without hooks, and `break` skips that too."""
        name, plain = self._create_temporary(), copy.deepcopy(node)
        iterable = self._publish(self.visit(node.iter), node.target)
        begin = assign_name(name, self._begin_for(iterable, node.target, can_suspend=True))
        plain.iter, plain.orelse = (
            call_hook("resume_for", node.iter, load_name(name)),
            self.visit_block(node.orelse),
        )
        node.target, node.iter = self.visit(node.target), ast.copy_location(load_name(name), node.iter)
        node.body, node.orelse = self.visit_block(node.body), [plain]
        if self._is_shared(node.target):
            # Another thread must not find a pending item there, so the trace is empty before each iteration.
            flush = ast.Expr(self._publish(ast.copy_location(ast.Constant(None), node), node.target))
            node.body = [ast.copy_location(ast.Try(node.body, [], [], [flush]), node)]
        return [begin, ast.copy_location(ast.Try([node], [], [], [_delete(name)]), node)]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        name, plain, test = self._create_temporary(), copy.deepcopy(node), node.test
        plain.test = ast.copy_location(ast.BoolOp(ast.And(), [load_name(name), plain.test]), test)
        plain.orelse = self.visit_block(node.orelse)
        is_running = call_hook("continue_while", test, load_name(name))
        node.test = ast.copy_location(ast.BoolOp(ast.And(), [is_running, self._visit_test(test)]), test)
        node.body = self.visit_block(node.body)
        node.orelse = [assign_name(name, call_hook("is_suspended", test, load_name(name))), plain]
        return [assign_name(name, call_hook("begin_while", test)), node]

    def visit_With(self, node: ast.With) -> ast.stmt:
        body = self.visit_block(node.body)
        for item in reversed(node.items):
            name, manager = self._create_temporary(), item.context_expr
            saved = ast.NamedExpr(ast.Name(name, ast.Store()), self.visit(manager))
            item.context_expr = call_hook("prepare_context", manager, saved)
            item.optional_vars = item.optional_vars and self.visit(item.optional_vars)
            leave = [ast.Expr(call_hook("prepare_context", manager, load_name(name))), _delete(name)]
            body = [ast.copy_location(ast.With([item], [ast.Try(body, [], [], leave)]), node)]
        return body[0]

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        node.subject = call_hook("flush_trace", node.subject, self.visit(node.subject))
        for case in node.cases:
            case.body = self.visit_block(case.body)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> list[ast.stmt]:
        expressions = [child for child in ast.walk(node.args) if isinstance(child, ast.expr)]
        is_inert = all(
            isinstance(child, ast.Name | ast.Constant)
            for child in [*expressions, *filter(None, [node.returns])]
        )
        return [node] if is_inert and not node.decorator_list else self.visit_ClassDef(node)

    def visit_ClassDef(self, node: ast.stmt) -> list[ast.stmt]:
        return [ast.copy_location(ast.Expr(call_hook("flush_trace", node, ast.Constant(None))), node), node]

    visit_AsyncFunctionDef = visit_Import = visit_ImportFrom = visit_TypeAlias = visit_ClassDef
