"""Compares the outcome of a compiled call with that of the plain call."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from corpus_cases import Arguments

# The documented bounds are a few ULP for each operation, and a function has up to hundreds of operations.
# The unit is the epsilon of an element's magnitude, or of its array's median magnitude where terms cancel.
TOLERANCE_IN_EPSILONS = 256
# An ill-conditioned result may also differ by a multiple of its change when the arguments move by a few ULP.
PERTURBATION_IN_EPSILONS = 4
MAX_PERTURBATION_COUNT = 16
SENSITIVITY_FACTOR = 8


def run_on_copies(function: Callable[..., Any], arguments: Arguments) -> dict[str, Any]:
    """The result of a call on copies of `arguments`, and the final state of those copies."""
    args, kwargs = copy.deepcopy(arguments)
    return {"result": function(*args, **kwargs), "args": args, "kwargs": kwargs}


def flatten_value(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The container types, labels and leaves of `value`, each with its path."""
    yield f"type({path})", type(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flatten_value(item, f"{path}[{key!r}]" if path else key)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from flatten_value(item, f"{path}[{index}]")
    elif hasattr(value, "to_numpy"):
        for attribute in ("name", "dims", "attrs"):
            yield f"{path}.{attribute}", getattr(value, attribute, None)
        for axis, labels in enumerate(value.axes if hasattr(value, "axes") else value.indexes.values()):
            yield f"{path}.labels[{axis}]", labels.to_numpy()
        yield path, value.to_numpy()
    else:
        yield path, np.asarray(value) if isinstance(value, float | np.generic | np.ndarray) else value


def is_float_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def perturb_arguments(arguments: Arguments, seed: int) -> Arguments:
    generator = np.random.default_rng(seed)

    def perturb_argument(value: Any) -> Any:
        dtype = getattr(value, "dtype", None)
        if dtype is None or dtype.kind != "f":
            return value
        noise = generator.uniform(-1, 1, value.shape) * PERTURBATION_IN_EPSILONS * np.finfo(dtype).eps
        return value * (1 + noise).astype(dtype)

    args, kwargs = arguments
    return tuple(map(perturb_argument, args)), {
        name: perturb_argument(value) for name, value in kwargs.items()
    }


def find_excess_errors(actual: Any, expected: Any, changes: Any) -> Any:
    """A mask of the elements that are too far from `expected`, which perturbation moves by `changes`."""
    # Rounding absorbs the perturbation of some elements, as in `celsius + 273.15`, hence the percentile.
    slack = SENSITIVITY_FACTOR * np.maximum(changes, np.percentile(changes, 90)) if changes.any() else 0
    magnitude = np.where(np.isfinite(expected), np.abs(expected), 0)
    scale = np.maximum(magnitude, np.median(magnitude.ravel()[:: magnitude.size // 1000 + 1]))
    tolerance = TOLERANCE_IN_EPSILONS * np.finfo(expected.dtype).eps * scale + slack
    is_identical = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return ~(is_identical | (np.abs(actual - expected) <= tolerance))


def find_difference(
    actual: dict[str, Any], expected: dict[str, Any], function: Callable[..., Any], arguments: Arguments
) -> str | None:
    """Describes the first difference between outcomes of `run_on_copies`; `expected` is `function`'s."""
    actual_leaves, expected_leaves = dict(flatten_value(actual)), dict(flatten_value(expected))
    for path, reference in expected_leaves.items():
        if path not in actual_leaves:
            return f"{path} is missing"
        value = actual_leaves.pop(path)
        if not isinstance(reference, np.ndarray):
            if value != reference:
                return f"{path} is {value!r}, expected {reference!r}"
        elif (value.dtype, value.shape) != (reference.dtype, reference.shape):
            return f"{path} is {value.dtype}{value.shape}, expected {reference.dtype}{reference.shape}"
        elif np.array_equal(value, reference):
            continue
        elif not is_float_array(reference):
            return f"{path} differs in {np.count_nonzero(value != reference)} elements"
        else:
            # Each further sample improves the estimate of the sensitivity, and costs a plain call.
            changes = np.zeros_like(reference)
            for seed in range(MAX_PERTURBATION_COUNT + 1):
                excess = find_excess_errors(value, reference, changes)
                if not excess.any():
                    break
                if seed == MAX_PERTURBATION_COUNT:
                    first_pair = f"{value[excess][0]!r}, expected {reference[excess][0]!r}"
                    return f"{path} differs in {np.count_nonzero(excess)} elements; the first is {first_pair}"
                perturbed = dict(flatten_value(run_on_copies(function, perturb_arguments(arguments, seed))))
                changes = np.maximum(changes, np.nan_to_num(np.abs(perturbed[path] - reference), posinf=0))
    return f"{next(iter(actual_leaves))} is unexpected" if actual_leaves else None
