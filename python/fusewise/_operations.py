"""Derives the formula text and the type of one deferred operation.

The front end types the text, and NumPy runs the call on dummies of zeros. An operation is deferred only if
both accept it and agree. NumPy's run also shows the result's memory order, and whether it is a view.
"""

import functools
import operator
import sys
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._callees import (
    CONVERSIONS,
    HELPER_FORMATS,
    LIKE_FUNCTIONS,
    OPERATOR_FORMATS,
    blend_masked,
    cast_like,
    find_qualified_name,
    is_array_method,
)
from ._errors import Error
from ._native import ResultKind

Array = np.ndarray[Any, Any]

# They change the result's shape or layout, or write to an argument.
_REFUSED_KEYWORDS = frozenset({"order", "ndmin", "ndmax", "shape", "out", "where", "like"})
_FREE_FUNCTIONS = frozenset({"zeros", "ones", "empty", "full", "cast_like", "copy_array"})
_CHEAP_PREFIXES = ("is", "logical_", "abs", "where", "blend_masked", "maximum", "minimum", "clip", "square")
_SUBSTITUTES = {"np.empty": "np.zeros", "np.empty_like": "np.zeros_like"}


class OperationType(NamedTuple):
    """The fields of the struct of this name in python/native/tracing/typing.hpp."""

    kind: ResultKind
    text: str
    dtype: np.dtype[Any] | None = None
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    can_fail: bool = False
    is_c_ordered: bool = False
    cost: int = 0
    is_zero: bool = False


class _RefusalError(Exception):
    """NumPy must run the operation."""


class _ArgumentFormatter:
    """Replaces arguments with their texts and dummies. It numbers operands as `OperationSignature` does."""

    def __init__(self, is_elementwise: bool) -> None:
        self.operands: list[Any] = []
        self._is_elementwise = is_elementwise

    def convert_argument(self, value: Any, is_literal: bool) -> tuple[str, Any]:
        if isinstance(value, np.ndarray):
            return self._add_operand(self._create_dummy_array(value))
        if type(value) is complex:
            text, _ = self._add_operand(value)
            return (f"np.complex({value.real!r}, {text}.imag)" if value.real == 0 else text), value
        if type(value) in (int, float) or isinstance(value, np.generic):
            if not is_literal:
                return self._add_operand(value)
            return (
                f"np.{value.dtype.name}({value.item()!r})" if isinstance(value, np.generic) else repr(value)
            ), value
        if isinstance(value, tuple | list):
            texts, items = (
                zip(*(self.convert_argument(item, is_literal) for item in value), strict=True)
                if value
                else ((), ())
            )
            joined = "".join(f"{text}, " for text in texts)
            return (f"[{joined}]" if isinstance(value, list) else f"({joined})"), type(value)(items)
        if isinstance(value, type | np.dtype):
            return f"np.{np.dtype(value).name}", value
        if isinstance(value, slice):
            raise _RefusalError("an argument is a slice")
        return ("..." if value is ... else repr(value).replace("{", "{{").replace("}", "}}")), value

    def convert_index(self, index: Any) -> tuple[str, Any]:
        items = index if isinstance(index, tuple) else (index,)
        texts, dummies = [], []
        for item in items:
            if isinstance(item, slice):
                bounds = (
                    "" if bound is None else str(_read_index(bound))
                    for bound in (item.start, item.stop, item.step)
                )
                text, dummy = ":".join(bounds), item
            elif isinstance(item, bool | np.bool):
                raise _RefusalError("an index is a bool")
            else:
                text, dummy = self.convert_argument(int(item) if isinstance(item, np.integer) else item, True)
            texts.append(text)
            dummies.append(dummy)
        return ", ".join(texts) or "()", tuple(dummies)

    def _add_operand(self, operand: Any) -> tuple[str, Any]:
        self.operands.append(operand)
        return f"{{{len(self.operands) - 1}}}", operand

    def _create_dummy_array(self, array: Array) -> Array:
        """It is read-only, so that a call that would write to it fails."""
        if self._is_elementwise:
            padded = np.zeros((2,) * array.ndim + (1 if array.flags.c_contiguous else 2,), array.dtype)
            dummy = padded[..., 0]
        else:
            spans = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
            buffer = np.zeros(sum(map(abs, spans)) + array.itemsize, np.uint8)
            dummy = np.ndarray(
                array.shape, array.dtype, buffer, -sum(min(span, 0) for span in spans), array.strides
            )
        dummy.flags.writeable = False
        return dummy


def _read_index(bound: Any) -> int:
    if not isinstance(bound, int | np.integer):
        raise _RefusalError("a slice has a bound that is not an integer")
    return int(bound)


def derive_operation_type(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], literal_arguments: int, is_elementwise: bool
) -> OperationType:
    """Bit `i` of `literal_arguments` makes the numbers in argument `i` literals."""
    try:
        with np.errstate(all="ignore"):
            return _derive_type(function, args, kwargs, literal_arguments, is_elementwise)
    except (_RefusalError, Error) as error:
        return OperationType(ResultKind.refused, summarize_error(error))
    except Exception as error:  # NumPy's, which the call itself will raise
        return OperationType(ResultKind.refused, f"NumPy rejects it: {summarize_error(error)}")


def summarize_error(error: BaseException | str) -> str:
    """Omits the source location and the caret, which refer to generated text."""
    line = str(error).partition("\n")[0]
    return line.partition(": ")[2] if line.startswith("line ") else line


def _derive_type(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], literal_arguments: int, is_elementwise: bool
) -> OperationType:
    formatter = _ArgumentFormatter(is_elementwise)
    has_index = function in (operator.getitem, operator.setitem)
    converted = [
        formatter.convert_index(value)
        if has_index and position == 1
        else formatter.convert_argument(value, bool(literal_arguments >> position & 1))
        for position, value in enumerate([*args, *kwargs.values()])
    ]
    texts, dummies = [text for text, _ in converted], [dummy for _, dummy in converted]
    operands = formatter.operands
    call = functools.partial(
        function, *dummies[: len(args)], **dict(zip(kwargs, dummies[len(args) :], strict=True))
    )
    if function in (operator.setitem, cast_like, blend_masked):
        _check_stored_value(dummies[0], dummies[2 if has_index else 1])
    if function is np.reciprocal and np.result_type(dummies[0]).kind not in "fc":
        raise _RefusalError("NumPy's reciprocal of the integer 0 depends on the platform")
    name = getattr(function, "__name__", "")
    if is_elementwise and (name in CONVERSIONS or isinstance(function, type)):
        return _derive_conversion_type(function, args, kwargs, call(), operands)
    if name in LIKE_FUNCTIONS and (
        len(args) > 2 + (name == "full_like") or sum(np.ndim(operand) > 0 for operand in operands) > 1
    ):
        raise _RefusalError("it has an order, a shape or an array to fill with")
    text = _format_call(
        function,
        texts[: len(args)],
        {
            keyword: f"np.{np.dtype(value).name}" if keyword == "dtype" and isinstance(value, str) else text
            for (keyword, value), text in zip(kwargs.items(), texts[len(args) :], strict=True)
            if not (keyword in ("out", "device") and value is None)
        },
        is_elementwise,
    )
    if function is operator.setitem:
        _, can_fail = _infer_type(f"{text}; return {{0}}", operands)
        operands[0].flags.writeable = True
        call()
        return OperationType(ResultKind.none, sys.intern(text), can_fail=can_fail)
    inferred, can_fail = _infer_type(f"return {text}", operands)
    described = _describe_result(text, call(), inferred, can_fail, operands, is_elementwise)
    return described._replace(
        cost=_estimate_cost(function, text, described.kind), is_zero=text.startswith("np.zeros")
    )


def _estimate_cost(function: Any, text: str, kind: ResultKind) -> int:
    if kind == ResultKind.view or function.__name__ in LIKE_FUNCTIONS | _FREE_FUNCTIONS:
        return 0
    is_operator = function in OPERATOR_FORMATS and ("**" not in text or text.endswith("** 2"))
    return 1 if is_operator or function.__name__.startswith(_CHEAP_PREFIXES) else 4


def _check_stored_value(target: Array, value: Any) -> None:
    """NumPy checks the range of a scalar that it stores, and the language saturates a float."""
    if isinstance(value, list | tuple):
        raise _RefusalError("it stores a sequence")
    is_lossy = isinstance(value, np.generic) and not np.can_cast(value.dtype, target.dtype)
    if target.dtype.kind in "iu" and (is_lossy or np.asarray(value).dtype.kind == "f"):
        raise _RefusalError("it stores a value that the integer dtype may not hold")


def _format_call(function: Any, arguments: list[str], keywords: dict[str, str], is_elementwise: bool) -> str:
    if text := OPERATOR_FORMATS.get(function) or HELPER_FORMATS.get(function):
        if keywords or len(arguments) > text.count("{"):
            raise _RefusalError("it has too many arguments")
        return text.format(*arguments)
    if refused := keywords.keys() & (_REFUSED_KEYWORDS if is_elementwise else {"out"}):
        raise _RefusalError(f"it has the keyword '{min(refused)}'")
    if is_array_method(function):
        name, arguments = f"{arguments[0]}.{function.__name__}", arguments[1:]
    elif (qualified_name := find_qualified_name(function)) and qualified_name != "np.fix":  # which warns
        name = _SUBSTITUTES.get(qualified_name, qualified_name)
    else:
        raise _RefusalError("it is not a function that is compiled")
    return f"{name}({', '.join([*arguments, *(f'{keyword}={text}' for keyword, text in keywords.items())])})"


def _derive_conversion_type(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any, operands: list[Any]
) -> OperationType:
    """Whatever its keywords, a conversion returns its operand or a cast of it."""
    order = kwargs.get("order", "C" if function in (np.ndarray.copy, np.ascontiguousarray) else "K")
    is_plain_call = len(operands) == 1 and len(args) <= (1 if function.__name__ == "copy" else 2)
    if (
        not is_plain_call
        or order not in ("C", "K", None)
        or kwargs.keys() & _REFUSED_KEYWORDS - {"order", "ndmin"}
    ):
        raise _RefusalError("it changes the shape or the memory order")
    if result is operands[0]:
        return OperationType(ResultKind.operand, "")
    text = _format_cast(operands[0].dtype, result.dtype)
    inferred, _ = _infer_type(f"return {text}", operands)
    is_c_ordered = order == "C" or (order is None and function is np.ndarray.copy)
    return _describe_result(text, result, inferred, False, operands, True)._replace(is_c_ordered=is_c_ordered)


def _format_cast(source: np.dtype[Any], target: np.dtype[Any]) -> str:
    if (source.kind != "f" and source.name != "bfloat16") or target.kind not in "iu":
        return f"{{0}}.astype(np.{target.name})"
    if source.itemsize == 2 or (target.kind == "u" and target.itemsize >= 4):
        raise _RefusalError(f"NumPy's cast from {source} to {target} is not defined for all values")
    # The language saturates. NumPy uses the instruction of x86, which gives the minimum, and then truncates.
    bits = 64 if target.itemsize == 8 else 32
    limit = 2 ** (bits - 1)
    wide = f"np.where(np.abs({{0}}) < {float(limit)!r}, {{0}}.astype(np.int{bits}), {-limit})"
    return f"{wide}.astype(np.{target.name})"


@functools.lru_cache(maxsize=1024)
def _compile_statement(statement: str, operand_count: int) -> _native.Compiled | str:
    names = [f"v{index}" for index in range(operand_count)]
    try:
        return _native.compile(
            f"def operation({', '.join(names)}):\n    {statement.format(*names)}".encode(), _native.Options()
        )
    except Error as error:
        return str(error)


def _infer_type(statement: str, operands: list[Any]) -> tuple[tuple[str, tuple[int, ...]], bool]:
    compiled = _compile_statement(statement, len(operands))
    if isinstance(compiled, str):
        raise _RefusalError(compiled)
    results, can_fail = _native.infer_types(compiled, operands)
    if compiled.get_result_container() != _native.ResultContainer.none or len(results) != 1:
        raise _RefusalError("it returns several arrays")
    return results[0], can_fail


def _describe_result(
    text: str,
    result: Any,
    inferred: tuple[str, tuple[int, ...]],
    can_fail: bool,
    operands: list[Any],
    is_elementwise: bool,
) -> OperationType:
    is_array = type(result) is np.ndarray
    if (
        not (is_array or isinstance(result, np.generic))
        or (result.dtype.name, result.shape) != inferred
        or not result.dtype.isnative
    ):
        raise _RefusalError("NumPy gives it another type than the language does")
    if result.dtype.name == "bfloat16" and "nan_to_num" in text:
        raise _RefusalError("NumPy's nan_to_num does not change a bfloat16 array")
    arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
    if is_elementwise and result.shape != np.broadcast_shapes(*(array.shape for array in arrays)):
        raise _RefusalError("it is not elementwise")
    if aliased := [array for array in arrays if is_array and np.may_share_memory(result, array)]:
        if aliased[0] is not operands[0] or (is_elementwise and result is not operands[0]):
            raise _RefusalError("it returns a view")
        return OperationType(ResultKind.operand if is_elementwise else ResultKind.view, sys.intern(text))
    if is_array and not is_elementwise:
        is_dense = result.transpose(np.argsort(result.strides)[::-1]).flags.c_contiguous
        if not is_dense or not result.flags.writeable or result.size == 0:
            raise _RefusalError("its result is empty, read-only or has gaps")
        # Where NumPy copies, as in a reshape of a transposed array, the language may not.
        text = f"np.copy({text})"
    kind = ResultKind.array if is_array else ResultKind.scalar
    return OperationType(kind, sys.intern(text), result.dtype, result.shape, result.strides, can_fail)
