"""Seeded random array programs give NumPy's results.

For a long run, set FUSEWISE_PROGRAM_SEEDS to a range such as `0:200000`.
"""

import contextlib
import os

import pytest
from oracle import assert_same, evaluate_with_fusewise
from program_generator import generate_program, run_statements

import fusewise as fw

SEEDS = range(*map(int, os.environ.get("FUSEWISE_PROGRAM_SEEDS", "0:25").split(":")))


def format_program(statements, results):
    return "\n".join([*statements, "return " + ", ".join(results)])


def find_failure(statements, results, inputs):
    """Returns the exception that describes how fusewise differs from NumPy, or None."""
    variables = run_statements(statements, inputs)
    expected_results = [variables[name] for name in results]
    try:
        actual_results = evaluate_with_fusewise(format_program(statements, results), inputs)
        for name, actual, expected in zip(results, actual_results, expected_results, strict=True):
            assert_same(actual, expected, name, signed_zeros=False)
    except (AssertionError, fw.Error) as error:
        return error
    return None


def shrink_program(statements, results, inputs, error):
    """Removes the results and the statements without which an error of the same class remains."""

    def has_same_failure(statements, results):
        with contextlib.suppress(NameError, KeyError, IndexError, ValueError):
            return type(find_failure(statements, results, inputs)) is type(error)
        return False

    assigned_names = [name for name in run_statements(statements, inputs) if name not in inputs]
    results = next(([name] for name in assigned_names if has_same_failure(statements, [name])), results)
    for index in reversed(range(len(statements))):
        if has_same_failure(shorter := statements[:index] + statements[index + 1 :], results):
            statements = shorter
    return statements, results


def describe_failure(seed, error):
    statements, results, inputs = generate_program(seed)
    statements, results = shrink_program(statements, results, inputs, error)
    types = {name: (array.dtype.name, array.shape, array.strides) for name, array in inputs.items()}
    error = find_failure(statements, results, inputs)
    return f"seed {seed}: {error}\n{format_program(statements, results)}\n{types}"


def test_generated_programs_agree_with_numpy():
    unsupported_seeds = []
    for seed in SEEDS:
        error = find_failure(*generate_program(seed))
        if isinstance(error, fw.UnsupportedError):
            unsupported_seeds.append(seed)
        elif error is not None:
            pytest.fail(describe_failure(seed, error))
    assert len(unsupported_seeds) <= len(SEEDS) // 10, unsupported_seeds
