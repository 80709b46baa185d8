"""Translates PyTensor's nodes into statements of a formula."""

from collections.abc import Sequence
from typing import Any

from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarOp, ScalarType, upcast
from pytensor.tensor import TensorType
from pytensor.tensor.subtensor import unflatten_index_variables

from ._subgraphs import FormulaWriter, UntranslatableError, format_number, format_tuple

_DTYPES = {
    "bool",
    "float32",
    "float64",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}

_COMPARISONS = {"LT": "<", "GT": ">", "LE": "<=", "GE": ">=", "EQ": "==", "NEQ": "!="}
# These take any number of operands.
_FOLDED_FUNCTIONS = {
    "Add": "add", "Mul": "multiply", "Maximum": "maximum", "Minimum": "minimum",
    "AND": "bitwise_and", "OR": "bitwise_or", "XOR": "bitwise_xor",
}  # fmt: skip
_REDUCTIONS = {"Add": "sum", "Mul": "prod", "Maximum": "max", "Minimum": "min", "AND": "all", "OR": "any"}
_SAME_NAMES = """Sign Ceil Floor Trunc Reciprocal Log Log2 Log10 Log1p Exp Exp2 Expm1 Sqrt Cos ArcCos Sin
    ArcSin Tan ArcTan Cosh ArcCosh Sinh ArcSinh Tanh ArcTanh Erf Erfc Erfcx Erfinv Gamma GammaLn J0 J1 I0 I1
    Invert"""
# By the name of a ScalarOp's class. The operands have the dtype of the result.
_SCALAR_FORMULAS = {name: f"{name.lower()}({{0}})" for name in _SAME_NAMES.split()} | {
    "Abs": "np.abs({0})",
    "Sub": "{0} - {1}",
    "TrueDiv": "{0} / {1}",
    "IntDiv": "{0} // {1}",
    "Mod": "{0} % {1}",
    "Pow": "{0} ** {1}",
    "Neg": "-{0}",
    "Sqr": "{0} * {0}",
    "Identity": "{0}",
    "Cast": "{0}",
    "Second": "np.broadcast_arrays({0}, {1})[1]",
    "Clip": "where({0} < {1}, {1}, where({0} > {2}, {2}, {0}))",
    "RoundHalfToEven": "rint({0})",
    "ArcTan2": "arctan2({0}, {1})",
    "Sigmoid": "expit({0})",
    "Softplus": "logaddexp({0}, 0)",
    "Log1mexp": "where({0} < math.log(0.5), log1p(-exp({0})), log(-expm1({0})))",
    "Psi": "digamma({0})",
    "TriGamma": "polygamma(1, {0})",
}


def is_translatable(node: Any) -> bool:
    try:
        NodeTranslator().translate_node(node)
    except UntranslatableError:
        return False
    return True


def _is_single_constant(variable: Any) -> bool:
    return isinstance(variable, Constant) and variable.data.size == 1


def _get_class_name(op: Any) -> str:
    """A user's subclass may compute anything."""
    return type(op).__name__ if type(op).__module__.startswith("pytensor.") else ""


class NodeTranslator(FormulaWriter):
    """The method `_translate_NAME` returns the expression for an Op of the class NAME."""

    def __init__(self) -> None:
        super().__init__()
        self.conditions: list[str] = []  # where one is false, PyTensor raises an error

    def translate_node(self, node: Any) -> None:
        if isinstance(node.op, OpFromGraph):
            return self._inline_graph(node)
        operands = [variable for variable in node.inputs if getattr(variable, "data", 0) is not None]
        if len(node.outputs) != 1 or not all(
            type(variable.type) in (TensorType, ScalarType) and variable.type.dtype in _DTYPES
            for variable in [*operands, *node.outputs]
        ):
            raise UntranslatableError
        name = _get_class_name(node.op)
        if isinstance(node.op, ScalarOp):
            expression = self._format_scalar_op(node.op, node)
        elif name in ("Sum", "Prod", "Max", "Min", "All", "Any", "CAReduce"):
            expression = self._format_reduction(node.op, node.inputs[0])
        elif name in ("TensorFromScalar", "ScalarFromTensor"):
            expression = self._format_value(node.inputs[0])
        elif translate := getattr(self, f"_translate_{name}", None):
            expression = translate(node.op, node, *node.inputs)
        else:
            raise UntranslatableError
        return self.define_value(node.outputs[0], f"np.{node.outputs[0].type.dtype}({expression})")

    def format_region(self, outputs: Sequence[Any]) -> str:
        """The last result, if there are conditions, is whether they all hold."""
        check = [" & ".join(dict.fromkeys(self.conditions))] if self.conditions else []
        return self.format_source([*map(self.get_name, outputs), *check])

    def _inline_graph(self, node: Any) -> None:
        outputs = node.op.fgraph.bind(dict(zip(node.op.fgraph.inputs, node.inputs, strict=True)))
        for inner_node in toposort(outputs, blockers=node.inputs):
            self.translate_node(inner_node)
        for variable, output in zip(node.outputs, outputs, strict=True):
            self.define_value(variable, self._format_value(output))

    def _format_value(self, variable: Any, keeps_rank: bool = True) -> str:
        if not _is_single_constant(variable):
            return self.get_name(variable)
        number = f"np.{variable.type.dtype}({format_number(variable.data.item())})"
        return f"np.full({variable.data.shape}, {number})" if keeps_rank and variable.data.ndim else number

    def _format_integer(self, variable: Any) -> str:
        return str(variable.data.item()) if _is_single_constant(variable) else self.get_name(variable)

    def _require_equal_extents(self, arrays: Sequence[Any], axis: int, expected: str | None = None) -> None:
        """PyTensor broadcasts only along the axes whose static extent is 1. `axis` is negative."""
        arrays = [array for array in arrays if array.type.ndim >= -axis and array.type.shape[axis] != 1]
        if any(array.type.shape[axis] is None for array in arrays):
            extents = [f"{self.get_name(array)}.shape[{axis}]" for array in arrays]
            self.conditions += [
                f"({extent} == {expected or extents[0]})" for extent in extents[expected is None :]
            ]

    def _format_scalar_op(self, op: Any, node: Any) -> str:
        name, dtype = _get_class_name(op), node.outputs[0].type.dtype
        keeps_rank = all(map(_is_single_constant, node.inputs))
        texts = [self._format_value(variable, keeps_rank) for variable in node.inputs]
        if name in ("IsNan", "IsInf"):
            return f"{name.lower()}({texts[0]})"
        if name in _COMPARISONS:
            return f"{texts[0]} {_COMPARISONS[name]} {texts[1]}"
        operands = [f"np.{dtype}({text})" for text in texts]
        if name == "Switch":
            return f"where({texts[0]}, {operands[1]}, {operands[2]})"
        if name in _FOLDED_FUNCTIONS and operands:
            for operand in operands[1:]:
                operands[0] = self.add_temporary(f"np.{_FOLDED_FUNCTIONS[name]}({operands[0]}, {operand})")
            return operands[0]
        # PyTensor's back ends differ on an integer division by zero.
        divides_integers = name in ("IntDiv", "Mod") and not dtype.startswith("float")
        if name not in _SCALAR_FORMULAS or (divides_integers and not _is_single_constant(node.inputs[1])):
            raise UntranslatableError
        return _SCALAR_FORMULAS[name].format(*operands)

    def _format_reduction(self, op: Any, array: Any) -> str:
        function = _REDUCTIONS.get(_get_class_name(op.scalar_op))
        if function is None or (function in ("all", "any") and array.type.dtype != "bool"):
            raise UntranslatableError
        operand = f"np.{op.acc_dtype or array.type.dtype}({self._format_value(array)})"
        return f"np.{function}({operand}, axis={op.axis})"

    def _format_key(self, op: Any, indices: Sequence[Any]) -> str:
        def format_entry(entry: Any) -> str:
            if isinstance(entry, slice):
                parts = entry.start, entry.stop, entry.step
                return ":".join("" if part is None else self._format_integer(part) for part in parts)
            if entry.type.dtype == "bool" or getattr(entry.type, "ndim", 0):
                return self._format_value(entry)
            return self._format_integer(entry)

        return (
            "".join(f"{format_entry(entry)}, " for entry in unflatten_index_variables(indices, op.idx_list))
            or "..."
        )

    def _translate_Elemwise(self, op: Any, node: Any, *operands: Any) -> str:
        for axis in range(-node.outputs[0].type.ndim, 0):
            self._require_equal_extents(operands, axis)
        return self._format_scalar_op(op.scalar_op, node)

    def _translate_DimShuffle(self, op: Any, node: Any, array: Any) -> str:
        order = [*op.shuffle, *op.drop]
        key = ["None" if axis == "x" else ":" for axis in op.new_order] + ["0"] * len(op.drop)
        return f"np.transpose({self._format_value(array)}, {format_tuple(order)})[{', '.join(key) or '...'}]"

    def _translate_Subtensor(self, op: Any, node: Any, array: Any, *indices: Any) -> str:
        return f"{self._format_value(array)}[{self._format_key(op, indices)}]"

    _translate_AdvancedSubtensor = _translate_Subtensor

    def _translate_IncSubtensor(self, op: Any, node: Any, array: Any, value: Any, *indices: Any) -> str:
        key = self._format_key(op, indices)
        target = self.add_temporary(f"np.array({self._format_value(array)})")
        operand = f"np.{array.type.dtype}({self._format_value(value)})"
        if op.set_instead_of_inc or getattr(op, "ignore_duplicates", True):
            if not op.set_instead_of_inc and upcast(array.type.dtype, value.type.dtype) != array.type.dtype:
                raise UntranslatableError
            self.add_statement(f"{target}[{key}] {'=' if op.set_instead_of_inc else '+='} {operand}")
        elif any(isinstance(entry, slice) for entry in op.idx_list):
            raise UntranslatableError
        else:
            self.add_statement(f"np.add.at({target}, ({key}), {operand})")
        return target

    def _translate_AdvancedIncSubtensor(
        self, op: Any, node: Any, array: Any, value: Any, *indices: Any
    ) -> str:
        if len(op.idx_list) == 1 and value.type.ndim == array.type.ndim and indices[0].type.dtype != "bool":
            self._require_equal_extents([value], -value.type.ndim, f"{self._format_value(indices[0])}.size")
        return self._translate_IncSubtensor(op, node, array, value, *indices)

    def _translate_Alloc(self, op: Any, node: Any, value: Any, *shape: Any) -> str:
        extents = list(map(self._format_integer, shape))
        for axis in range(-value.type.ndim, 0):
            self._require_equal_extents([value], axis, extents[axis])
        return f"np.broadcast_to({self._format_value(value)}, {format_tuple(extents)})"

    def _translate_Reshape(self, op: Any, node: Any, array: Any, shape: Any) -> str:
        if isinstance(shape, Constant):
            extents = shape.data.tolist()
        else:
            extents = [f"{self.get_name(shape)}[{axis}]" for axis in range(op.ndim)]
        return f"np.reshape({self._format_value(array)}, {format_tuple(extents)})"

    def _translate_Shape(self, op: Any, node: Any, array: Any) -> str:
        return f"np.array({self._format_value(array)}.shape)"

    def _translate_Shape_i(self, op: Any, node: Any, array: Any) -> str:
        return f"{self._format_value(array)}.shape[{op.i}]"

    def _translate_SpecifyShape(self, op: Any, node: Any, array: Any, *shape: Any) -> str:
        name = self._format_value(array)
        self.conditions += [
            f"({name}.shape[{axis}] == {self._format_integer(extent)})"
            for axis, extent in enumerate(shape)
            if getattr(extent, "data", 0) is not None
        ]
        return name

    def _translate_CheckAndRaise(self, op: Any, node: Any, value: Any, *conditions: Any) -> str:
        self.conditions += map(self._format_value, conditions)
        return self._format_value(value)

    _translate_Assert = _translate_CheckAndRaise

    def _translate_MakeVector(self, op: Any, node: Any, *items: Any) -> str:
        return f"np.array([{', '.join(f'np.{op.dtype}({self._format_value(item)})' for item in items)}])"

    def _translate_Join(self, op: Any, node: Any, *arrays: Any) -> str:
        return f"np.concatenate({format_tuple(map(self._format_value, arrays))}, {op.axis})"

    def _translate_CumOp(self, op: Any, node: Any, array: Any) -> str:
        return f"np.{'cumsum' if op.mode == 'add' else 'cumprod'}({self._format_value(array)}, {op.axis})"

    def _translate_Argmax(self, op: Any, node: Any, array: Any) -> str:
        if op.axis is not None and len(op.axis) != 1:
            raise UntranslatableError
        return f"np.argmax({self._format_value(array)}, {op.axis and op.axis[0]})"

    def _translate_Dot(self, op: Any, node: Any, left: Any, right: Any) -> str:
        if 1 not in node.outputs[0].type.shape:  # BLAS multiplies matrices
            raise UntranslatableError
        return f"{self._format_value(left)} @ {self._format_value(right)}"
