"""Translates the nodes of an ATen graph into statements of a formula, with PyTorch's type promotion."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx import Node
from torch.fx.operator_schemas import normalize_function

from ._subgraphs import FormulaWriter, UntranslatableError, format_number, format_tuple

# PyTorch defines these by pointwise operators and reductions.
_DECOMPOSED_NAMES = """_softmax _softmax_backward_data _log_softmax _log_softmax_backward_data logsumexp
    native_layer_norm native_layer_norm_backward native_group_norm native_group_norm_backward _fused_rms_norm
    _fused_rms_norm_backward _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training native_batch_norm_backward gelu gelu_backward silu silu_backward elu
    elu_backward leaky_relu leaky_relu_backward softplus softplus_backward hardtanh hardtanh_backward
    hardswish hardswish_backward hardsigmoid hardsigmoid_backward mish mish_backward glu log_sigmoid_forward
    log_sigmoid_backward sigmoid_backward tanh_backward threshold_backward native_dropout_backward mse_loss
    mse_loss_backward huber_loss smooth_l1_loss binary_cross_entropy_with_logits addcmul addcdiv lerp rsub
    masked_fill linalg_vector_norm nan_to_num std sgn"""
DECOMPOSED_OPERATORS = [getattr(torch.ops.aten, name) for name in _DECOMPOSED_NAMES.split()]

_DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64"
_DTYPE_NAMES = {getattr(torch, name): name for name in _DTYPES.split()}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_PREDICATES = ["isnan", "isinf", "isfinite", "logical_not", "logical_and", "logical_or", "logical_xor"]
_UNARY_NAMES = """sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh erf erfc erfinv lgamma digamma floor ceil trunc reciprocal bitwise_not"""
_BINARY_NAMES = "maximum minimum atan2 hypot logaddexp xlogy bitwise_and bitwise_or bitwise_xor"
# The fields are the operator's arguments, in the dtype that it computes in.
_POINTWISE_FORMULAS = {
    **{name: f"{name}({{input}})" for name in _UNARY_NAMES.split()},
    **{name: f"{name}({{input}}, {{other}})" for name in _BINARY_NAMES.split()},
    "add": "{input} + {alpha} * {other}",
    "sub": "{input} - {alpha} * {other}",
    "mul": "{input} * {other}",
    "div": "{input} / {other}",
    "pow": "{input} ** {exponent}",
    "neg": "-{input}",
    "abs": "np.abs({input})",
    "sign": "where({input} != {input}, 0, sign({input}))",
    "rsqrt": "1 / sqrt({input})",
    "sigmoid": "expit({input})",
    "relu": "where({input} < 0, 0, {input})",
    "round": "rint({input})",
    "clamp_min": "maximum({input}, {min})",
    "clamp_max": "minimum({input}, {max})",
}
_REDUCTIONS = {
    "sum": "sum",
    "mean": "mean",
    "prod": "prod",
    "amax": "max",
    "amin": "min",
    "any": "any",
    "all": "all",
}
_VIEWS = (
    "view",
    "_unsafe_view",
    "expand",
    "permute",
    "t",
    "transpose",
    "squeeze",
    "unsqueeze",
    "slice",
    "select",
)
_FILL_VALUES = {"zeros_like": 0, "ones_like": 1, "zeros": 0, "ones": 1}


def _get_operator_name(node: Node) -> str:
    is_known = isinstance(node.target, torch._ops.OpOverload) and node.target.namespace in ("aten", "prims")
    return node.target.overloadpacket.__name__ if is_known else ""


def is_view(node: Node) -> bool:
    return _get_operator_name(node) in (*_VIEWS, "alias", "detach")


def is_translatable(node: Node) -> bool:
    try:
        NodeTranslator().translate_node(node)
    except UntranslatableError:
        return False
    return True


def _get_example(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def _is_supported_value(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return value.device.type == "cpu" and value.layout == torch.strided and value.dtype in _DTYPE_NAMES
    return isinstance(value, torch.SymInt | torch.SymFloat | int | float)


def _get_computation_dtype(dtype: Any) -> str:
    return "float32" if dtype in (torch.float16, torch.bfloat16) else _DTYPE_NAMES[dtype]


class NodeTranslator(FormulaWriter):
    def translate_node(self, node: Node) -> None:
        result, name = _get_example(node), _get_operator_name(node)
        if not name and node.op == "call_function" and node.target.__name__ == "getitem":
            return self._translate_statistic(node)
        if name == "var_mean" and all(map(is_translatable, node.users)):
            return None  # its users compute it
        if not isinstance(result, torch.Tensor) or not name:
            raise UntranslatableError
        expression = self._format_operator(name, self._bind_arguments(node), result)
        return self.define_value(node, f"{_DTYPE_NAMES[result.dtype]}({expression})")

    def format_region(self, outputs: Sequence[Node]) -> str:
        return self.format_source(
            [
                self.get_name(node) + (".view(int16)" if _get_example(node).dtype is torch.bfloat16 else "")
                for node in outputs
            ]
        )

    @staticmethod
    def _bind_arguments(node: Node) -> dict[str, Any]:
        """Returns every argument by its name in the operator's schema, with `input` for `self`."""
        results = _get_example(node) if isinstance(_get_example(node), tuple) else [_get_example(node)]
        bound = normalize_function(node.target, node.args, node.kwargs, normalize_to_only_use_kwargs=True)
        if bound is None or not all(
            map(_is_supported_value, [*results, *map(_get_example, node.all_input_nodes)])
        ):
            raise UntranslatableError
        return dict(bound.kwargs)

    def _translate_statistic(self, node: Node) -> None:
        pair, index = node.args
        if _get_operator_name(pair) != "var_mean":
            raise UntranslatableError
        result = _get_example(node)
        expression = self._format_reduction(("var", "mean")[index], self._bind_arguments(pair), result)
        self.define_value(node, f"{_DTYPE_NAMES[result.dtype]}({expression})")

    def _format_value(self, argument: Any) -> str:
        if isinstance(argument, list | tuple):
            return format_tuple(map(self._format_value, argument))
        if isinstance(argument, Node):
            name = self.get_name(argument)
            is_bfloat16 = getattr(_get_example(argument), "dtype", None) is torch.bfloat16
            return f"{name}.view(bfloat16)" if is_bfloat16 else name
        if not isinstance(argument, int | float):
            raise UntranslatableError
        return f"({format_number(argument)})"

    def _format_operator(self, name: str, arguments: dict[str, Any], result: Any) -> str:
        dtype = _get_computation_dtype(result.dtype)

        def convert(key: str, target: str = dtype) -> str:
            return f"{target}({self._format_value(arguments[key])})"

        if name in _COMPARISONS:
            _, common = elementwise_dtypes(
                _get_example(arguments["input"]),
                _get_example(arguments["other"]),
                type_promotion_kind=ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT,
            )
            return _COMPARISONS[name].join(convert(key, _DTYPE_NAMES[common]) for key in ("input", "other"))
        if name in _PREDICATES:
            return f"{name}({', '.join(map(self._format_value, arguments.values()))})"
        if name in _POINTWISE_FORMULAS:
            if arguments.pop("rounding_mode", None) or "decimals" in arguments:
                raise UntranslatableError
            formula = _POINTWISE_FORMULAS[name]
            if arguments.get("alpha", 1) == 1:
                formula = formula.replace("{alpha} * ", "")
            return formula.format(**{key: convert(key) for key in arguments})
        if name in _REDUCTIONS or name in ("var", "max", "min"):
            return self._format_reduction(_REDUCTIONS.get(name, name), arguments, result)
        if name in _VIEWS:
            return self._format_view(name, arguments)
        return self._format_other(name, arguments, convert)

    def _format_other(self, name: str, arguments: dict[str, Any], convert: Any) -> str:
        match name:
            case "where" if "other" in arguments:
                return f"where({convert('condition', 'bool')}, {convert('input')}, {convert('other')})"
            case "clamp":
                text: str = convert("input")
                for key, function in ("min", "maximum"), ("max", "minimum"):
                    text = text if arguments[key] is None else f"{function}({text}, {convert(key)})"
                return text
            case "_to_copy" | "clone" | "alias" | "detach":
                return self._format_value(arguments["input"])
            case "convert_element_type":
                return self._format_value(arguments["a"])
            case "scalar_tensor":
                return self._format_value(arguments["s"])
            case "full" | "zeros" | "ones" | "full_like" | "zeros_like" | "ones_like":
                arguments.setdefault("fill_value", _FILL_VALUES.get(name))
                is_like = name.endswith("_like")
                shape = self._format_value(arguments["input" if is_like else "size"]) + (
                    ".shape" if is_like else ""
                )
                return f"broadcast_to({convert('fill_value')}, {shape})"
            case "cat":
                return f"concatenate({self._format_value(arguments['tensors'])}, {arguments['dim']})"
        raise UntranslatableError

    def _format_reduction(self, function: str, arguments: dict[str, Any], result: Any) -> str:
        if "other" in arguments or "unbiased" in arguments:
            raise UntranslatableError
        axes = arguments.get("dim")
        options = f"axis={None if axes in (None, []) else self._format_value(axes)}"
        options += f", keepdims={bool(arguments.get('keepdim'))}"
        if function in ("any", "all"):
            if axes == []:
                raise UntranslatableError
            return f"np.{function}({self._format_value(arguments['input'])}, {options})"
        if function == "var":
            correction = arguments["correction"]
            options += f", ddof={self._format_value(1 if correction is None else correction)}"
        operand = f"{_DTYPE_NAMES[result.dtype]}({self._format_value(arguments['input'])})"
        return f"np.{function}({_get_computation_dtype(result.dtype)}({operand}), {options})"

    def _format_view(self, name: str, arguments: dict[str, Any]) -> str:
        array, example = self._format_value(arguments["input"]), _get_example(arguments["input"])
        rank, axis = example.ndim, arguments.get("dim")
        match name:
            case "view" | "_unsafe_view" if "size" in arguments:
                return f"reshape({array}, {self._format_value(arguments['size'])})"
            case "expand":
                extents = [
                    f"{array}.shape[{position}]" if extent == -1 else self._format_value(extent)
                    for position, extent in enumerate(arguments["size"], -len(arguments["size"]))
                ]
                return f"broadcast_to({array}, {format_tuple(extents)})"
            case "permute":
                return f"transpose({array}, {self._format_value(arguments['dims'])})"
            case "t":
                return f"transpose({array})"
            case "transpose":
                return f"swapaxes({array}, {arguments['dim0']}, {arguments['dim1']})"
            case "unsqueeze":
                return f"expand_dims({array}, {axis})"
            case "squeeze" if axis is not None and rank > 0:
                axes = [axis] if isinstance(axis, int) else axis
                # A symbolic extent is never 1.
                axes = [
                    axis for axis in axes if isinstance(example.shape[axis], int) and example.shape[axis] == 1
                ]
                return f"squeeze({array}, {format_tuple(axes)})"
            case "select":
                return f"{array}[{':, ' * (arguments['dim'] % rank)}{self._format_value(arguments['index'])}]"
            case "slice":
                parts = [arguments[key] for key in ("start", "end", "step")]
                key = ":".join("" if part is None else self._format_value(part) for part in parts)
                return f"{array}[{':, ' * (arguments['dim'] % rank)}{key}]"
        raise UntranslatableError
