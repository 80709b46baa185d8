"""Describes the functions of NumPy and of Python itself, for the hooks.

The language decides which functions are compiled. These tables only tell how a call's type depends on its
arguments, and what a call can touch when NumPy runs it. A function that they omit gets the cautious default.
"""

import builtins
import operator
import sys
from types import FunctionType, MethodDescriptorType
from typing import Any, NamedTuple

import numpy as np

from ._native import Effect, Form
from ._substitutes import SUBSTITUTES

NumpyDispatcher: Any = type(np.concatenate)
# Classes that are written in Python, and touch no array.
NUMPY_CLASSES = (np.errstate, np.finfo, np.iinfo)

OPERATOR_FORMATS = {
    getattr(operator, f"__{name}__"): text
    for name, text in {
        "add": "{} + {}",
        "sub": "{} - {}",
        "mul": "{} * {}",
        "truediv": "{} / {}",
        "floordiv": "{} // {}",
        "mod": "{} % {}",
        "pow": "({}) ** {}",
        "matmul": "{} @ {}",
        "lshift": "{} << {}",
        "rshift": "{} >> {}",
        "and": "{} & {}",
        "or": "{} | {}",
        "xor": "{} ^ {}",
        "neg": "-{}",
        "pos": "+{}",
        "invert": "~{}",
        "abs": "np.abs({})",
        "eq": "{} == {}",
        "ne": "{} != {}",
        "lt": "{} < {}",
        "le": "{} <= {}",
        "gt": "{} > {}",
        "ge": "{} >= {}",
        "getitem": "{}[{}]",
        "setitem": "{}[{}] = {}",
    }.items()
} | {abs: "np.abs({})", pow: "({}) ** {}"}
_ARITHMETIC_UFUNCS = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
}
_IN_PLACE_OPERATORS = {
    getattr(operator, name): getattr(operator, f"__{name[3:]}")
    for name in vars(operator)
    if name.startswith("__i") and getattr(operator, f"__{name[3:]}", None) in OPERATOR_FORMATS
}


def _split_names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CONVERSIONS = _split_names("asarray asanyarray array ascontiguousarray astype copy atleast_1d")
LIKE_FUNCTIONS = _split_names("zeros_like ones_like empty_like full_like")
_ELEMENTWISE = _split_names(
    "where clip round around isclose nan_to_num sinc isposinf isneginf angle conj conjugate i0 polygamma"
)
VIEWS = _split_names(
    "reshape ravel transpose swapaxes moveaxis squeeze expand_dims broadcast_to flip fliplr flipud "
    "real imag view diagonal atleast_2d atleast_3d permute_dims matrix_transpose sliding_window_view"
)
CONTRACTIONS = _split_names("dot vdot inner matmul matvec vecmat vecdot tensordot")
_CREATIONS = _split_names("zeros ones empty full arange linspace")
_LAYOUT_READERS = _split_names(
    "shape ndim size result_type can_cast isscalar iscomplexobj isrealobj iterable issubdtype "
    "isdtype promote_types broadcast_shapes dtype finfo iinfo errstate __array_namespace__"
)
_BUILTIN_EFFECTS: dict[Any, Effect] = {
    **dict.fromkeys([issubclass, type, id, callable, super, slice], Effect.none),
    **dict.fromkeys([tuple, list, zip, enumerate, reversed, range, bool], Effect.iterates),
    **dict.fromkeys([list.copy, dict.get, dict.copy, dict.keys, dict.values, dict.items], Effect.iterates),
    **dict.fromkeys([list.extend, list.pop, dict.pop], Effect.mutates_container),
    **dict.fromkeys(
        [int, float, complex, str, dict, min, max, any, all, round, divmod, sorted], Effect.reads_arguments
    ),
    operator.index: Effect.reads_arguments,
    list.append: Effect.stores,
    len: Effect.reads_layout,
}
_ORDER, _EXPONENT, _INDEX, _ALL_ARGUMENTS = 1, 2, 2, 2**32 - 1


class CalleeDescription(NamedTuple):
    """The fields of `Callee` in python/native/tracing/callees.hpp."""

    form: Form = Form.none
    effect: Effect = Effect.unknown
    literal_arguments: int = 0
    ufunc_input_count: int = 0
    related: Any = None

    @property
    def has_variable_exponent(self) -> bool:
        return self.form == Form.elementwise and self.literal_arguments == _EXPONENT


def copy_array(array: Any) -> Any:
    return np.copy(array)


def cast_like(target: Any, value: Any) -> Any:
    """Returns what `target` holds after `target[...] = value`."""
    result = np.empty_like(target)
    result[...] = value
    return result


def blend_masked(target: Any, value: Any, mask: Any) -> Any:
    """Returns what `target` holds after `target[mask] = value[mask]`."""
    return np.where(mask, cast_like(target, value), target)


HELPER_FORMATS: dict[Any, str] = {
    copy_array: "np.copy({})",
    cast_like: "np.full_like({}, {})",
    blend_masked: "np.where({2}, np.full_like({0}, {1}), {0})",
}


def find_qualified_name(function: Any) -> str | None:
    """Returns the name by which a formula calls a function of NumPy or `scipy.special`."""
    name = getattr(function, "__name__", None)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        owner_name = find_qualified_name(owner)
        return owner_name and f"{owner_name}.{name}"
    for module in ("numpy", "numpy.linalg", "numpy.lib.stride_tricks", "scipy.special"):
        if (
            isinstance(name, str)
            and module in sys.modules
            and vars(sys.modules[module]).get(name) is function
        ):
            return f"{module.replace('numpy', 'np')}.{name}"
    return None


def is_numpy_function(function: FunctionType) -> bool:
    name = find_qualified_name(function)
    is_from_numpy = str(function.__globals__.get("__name__")).startswith("numpy.")
    return name is not None and (is_from_numpy or name == "scipy.special.polygamma")


def is_array_method(function: Any) -> bool:
    return isinstance(function, MethodDescriptorType) and function.__objclass__ is np.ndarray


def describe_callee(function: Any) -> CalleeDescription:
    if function in _BUILTIN_EFFECTS:
        return CalleeDescription(effect=_BUILTIN_EFFECTS[function])
    if function in _IN_PLACE_OPERATORS:
        return CalleeDescription(
            Form.in_place, Effect.writes_arguments, related=_IN_PLACE_OPERATORS[function]
        )
    if function is operator.getitem:
        return CalleeDescription(Form.get_item, Effect.reads_arguments, _INDEX)
    if function is operator.setitem:
        return CalleeDescription(Form.set_item, Effect.unknown, _INDEX)
    if function in OPERATOR_FORMATS or function in HELPER_FORMATS:
        form = Form.contraction if function is operator.matmul else Form.elementwise
        return CalleeDescription(
            form,
            Effect.reads_arguments,
            _EXPONENT if function in (pow, operator.pow) else 0,
            related=_ARITHMETIC_UFUNCS.get(function),
        )
    if function is getattr or function is hasattr:
        return CalleeDescription(Form.get_attribute if function is getattr else Form.has_attribute)
    if function in SUBSTITUTES:
        return CalleeDescription(Form.substitute, Effect.writes_arguments, related=SUBSTITUTES[function])
    if function is isinstance:
        return CalleeDescription(Form.instance_test)
    if function is builtins.sum:
        return CalleeDescription(Form.sum, Effect.reads_arguments)
    if isinstance(function, np.ufunc):
        return _describe_ufunc(function)
    if is_array_method(function) or find_qualified_name(function):
        return _describe_numpy_function(function)
    if isinstance(getattr(function, "__self__", None), np.ufunc):
        return CalleeDescription(effect=Effect.writes_arguments)
    is_pure = getattr(function, "__module__", None) in ("math", "cmath") or getattr(
        function, "__objclass__", None
    ) in (str, tuple)
    if is_pure:
        return CalleeDescription(effect=Effect.reads_arguments)
    implementation = function._implementation if isinstance(function, NumpyDispatcher) else None
    return CalleeDescription(related=implementation)


def _describe_ufunc(function: np.ufunc) -> CalleeDescription:
    if all("O" in types for types in function.types):  # from `np.frompyfunc`
        return CalleeDescription()
    form = Form.contraction if function.signature else Form.elementwise
    literal_arguments = _EXPONENT if function in (np.power, np.float_power) else 0
    return CalleeDescription(form, Effect.reads_arguments, literal_arguments, function.nin)


def _describe_numpy_function(function: Any) -> CalleeDescription:
    name = function.__name__
    related = function._implementation if isinstance(function, NumpyDispatcher) else function
    if name in _LAYOUT_READERS:
        return CalleeDescription(effect=Effect.reads_layout)
    if name in CONVERSIONS | LIKE_FUNCTIONS or (
        isinstance(function, type) and issubclass(function, np.number | np.bool)
    ):
        return CalleeDescription(Form.elementwise, Effect.reads_arguments)
    if name in _ELEMENTWISE:
        literal_arguments = _ALL_ARGUMENTS if "round" in name else _ORDER if name == "polygamma" else 0
        return CalleeDescription(
            Form.elementwise, Effect.writes_arguments, literal_arguments, 3 if name == "clip" else 0, related
        )
    if name in VIEWS:
        return CalleeDescription(Form.view, Effect.reads_arguments, _ALL_ARGUMENTS)
    if name == "outer":
        return CalleeDescription(Form.outer_product, Effect.writes_arguments)
    form = Form.creation if name in _CREATIONS else Form.contraction if name in CONTRACTIONS else Form.shaped
    return CalleeDescription(form, Effect.writes_arguments, related=related)
