"""Makes a translation fail where Python could raise and the language would give NaN or infinity.

    total / count    ->    total / require_nonzero_(count)

Python raises in `math` functions, and in arithmetic on its own numbers. A variable that starts as such a
number and may become a NumPy scalar has the NumPy type throughout the translation. A failed kernel changes
nothing, and the function itself then runs, so a check may also fail where Python would not raise.
"""

import ast
import itertools

# Dividing a weak number by zero is an error of the language, and multiplying by a weak 1 keeps the type.
_CHECK_FORMAT = """def {name}({parameters}):
    result = {expression}
    return result * (1 // int({condition}))

"""
_TOTAL_MATH_FUNCTIONS = frozenset(
    {"isnan", "isinf", "isfinite", "fabs", "copysign", "atan", "atan2", "tanh", "erf"}
)
_ROUNDING_FUNCTIONS = frozenset({"math.floor", "math.ceil", "math.trunc", "round", "int"})


def can_raise_in_python(callee: str) -> bool:
    """Whether the function with this name in a translation raises for some NumPy scalar."""
    module, _, name = callee.rpartition(".")
    return callee in _ROUNDING_FUNCTIONS or (module == "math" and name not in _TOTAL_MATH_FUNCTIONS)


def add_python_checks(source: str, are_arrays: tuple[bool, ...] = ()) -> str:
    """`are_arrays` tells which parameters of the last function are arrays."""
    module = ast.parse(source)
    inserter = _CheckInserter(module, are_arrays)
    inserter.visit(module)
    return "".join(inserter.checks.values()) + ast.unparse(module) if inserter.checks else source


class _CheckInserter(ast.NodeTransformer):
    """It ignores scopes and the order of statements, which only adds checks."""

    def __init__(self, module: ast.Module, are_arrays: tuple[bool, ...]) -> None:
        self.checks: dict[str, str] = {}  # the definitions of the helper functions, by name
        functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        self._helper_names = functions.keys()
        assignments: list[tuple[str, ast.expr]] = []
        for node in ast.walk(module):
            match node:
                case ast.Assign(targets, value):
                    assignments += [pair for target in targets for pair in _pair_targets(target, value)]
                case ast.AugAssign(ast.Name(name) as target, operator, value):
                    assignments.append((name, ast.BinOp(target, operator, value)))
                case ast.Call(ast.Name(name), arguments) if name in functions:
                    parameters = (parameter.arg for parameter in functions[name].args.args)
                    assignments += zip(parameters, arguments, strict=False)
        # Any other parameter of the last function may be a Python number, and so is a loop variable.
        inputs = [parameter.arg for parameter in [*functions.values()][-1].args.args]
        counters = (ast.unparse(node.target) for node in ast.walk(module) if isinstance(node, ast.For))
        self._strong_names = set(itertools.compress(inputs, are_arrays))
        self._weak_names = (set(inputs) - self._strong_names) | set(counters)
        name_count = -1
        while name_count != (name_count := len(self._weak_names) + len(self._strong_names)):
            self._weak_names |= {name for name, value in assignments if self._may_be_weak(value)}
            self._strong_names |= {name for name, value in assignments if self._has_strong_part(value)}

    def _may_be_weak(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                return name in self._weak_names
            case ast.Subscript(ast.Attribute(attr="shape")):
                return True
            case ast.Call(callee):
                return isinstance(callee, ast.Name) or ast.unparse(callee).startswith("math.")
            case ast.BinOp() | ast.UnaryOp() | ast.Compare():
                return all(map(self._may_be_weak, _list_operands(node)))
        return not isinstance(node, ast.Subscript)

    def _has_strong_part(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self._strong_names
        if isinstance(node, ast.Call) and ast.unparse(node.func) in self._helper_names:
            return True
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "len":
            return False
        if isinstance(node, ast.Attribute) or (isinstance(node, ast.Subscript) and self._may_be_weak(node)):
            return False
        operands = node.args if isinstance(node, ast.Call) else _list_operands(node)
        return not self._may_be_weak(node) or any(map(self._has_strong_part, operands))

    def _add_check(self, name: str, expression: str, condition: str, arguments: list[ast.expr]) -> ast.expr:
        """`expression` and `condition` refer to the arguments as `v0`, `v1` and so on."""
        parameters = ", ".join(f"v{index}" for index in range(len(arguments)))
        self.checks[name] = _CHECK_FORMAT.format(
            name=name, parameters=parameters, expression=expression, condition=condition
        )
        return ast.Call(ast.Name(name, ast.Load()), arguments, [])

    def _check_domain(self, callee: str, arguments: list[ast.expr]) -> ast.expr:
        """Python raises in place of returning infinity or NaN, but propagates a NaN."""
        names = [f"v{index}" for index in range(len(arguments))]
        condition = " | ".join(["np.isfinite(result)", *(f"np.isnan({name})" for name in names)])
        name = f"checked_{callee.replace('.', '_')}_{len(arguments)}_"
        return self._add_check(name, f"{callee}({', '.join(names)})", condition, arguments)

    def _has_mixed_type(self, node: ast.BinOp) -> bool:
        return self._may_be_weak(node) and self._has_strong_part(node)

    def _check_divisor(self, operator: ast.operator, divisor: ast.expr) -> ast.expr:
        is_nonzero = isinstance(divisor, ast.Constant) and divisor.value
        is_division = isinstance(operator, ast.Div | ast.FloorDiv | ast.Mod)
        if not is_division or is_nonzero:
            return divisor
        return self._add_check("require_nonzero_", "v0", "v0 != 0", [divisor])

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        has_mixed_type = self._has_mixed_type(node)
        self.generic_visit(node)
        if not has_mixed_type:
            return node
        node.right = self._check_divisor(node.op, node.right)
        has_natural_exponent = isinstance(node.right, ast.Constant) and type(node.right.value) is int
        is_partial_power = isinstance(node.op, ast.Pow) and not has_natural_exponent
        return self._check_domain("pow", [node.left, node.right]) if is_partial_power else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        has_mixed_type = self._has_mixed_type(ast.BinOp(node.target, node.op, node.value))
        self.generic_visit(node)
        if has_mixed_type:
            node.value = self._check_divisor(node.op, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        callee = ast.unparse(node.func)
        needs_check = can_raise_in_python(callee) and self._has_strong_part(node)
        self.generic_visit(node)
        if needs_check and callee not in _ROUNDING_FUNCTIONS and not node.keywords:
            return self._check_domain(callee, node.args)
        # The language saturates where Python raises or gives a long integer.
        if needs_check and len(node.args) == 1 and not node.keywords:
            node.args = [
                self._add_check("require_small_", "v0", "np.abs(np.float64(v0)) < 2.0**53", node.args)
            ]
        return node


def _list_operands(node: ast.expr) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _pair_targets(target: ast.expr, value: ast.expr) -> list[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        return [(target.id, value)]
    if not isinstance(target, ast.Tuple | ast.List):
        return []
    values = value.elts if isinstance(value, ast.Tuple | ast.List) else [value] * len(target.elts)
    return [pair for item in zip(target.elts, values, strict=False) for pair in _pair_targets(*item)]
