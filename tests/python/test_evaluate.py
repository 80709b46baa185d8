"""`evaluate` reads each name as an expression at the caller's line would."""

import weakref

import numpy as np
import pytest

import fusewise as fw

gain = 1000.0
offset = 0.5


def test_comprehensions_read_the_enclosing_function():
    def apply_gain(blocks, gain):
        return (
            [fw.evaluate("block * gain + offset") for block in blocks],
            list({fw.evaluate("block * gain + offset") for block in blocks}),
            [*map(float, (fw.evaluate("block * gain + offset") for block in blocks))],
            [[fw.evaluate("block * gain + offset") for _ in [0]][0] for block in blocks],  # noqa: RUF015
            [sum(fw.evaluate("block * gain + offset") for _ in [0]) for block in blocks],
        )

    assert apply_gain([3.0], 2.0) == ([6.5],) * 5


def test_inaccessible_local_raises_instead_of_reading_the_global():
    def make_generator(gain):
        return (fw.evaluate("block * gain") for block in [1.0])

    def make_function(gain):
        return lambda block: fw.evaluate("block * gain")

    def read_before_assignment():
        gain = fw.evaluate("2 * gain")
        return gain

    for call in (lambda: next(make_generator(2.0)), lambda: make_function(2.0)(1.0), read_before_assignment):
        with pytest.raises(fw.FormulaNameError, match="'gain'"):
            call()


def test_a_nested_function_reads_globals():
    assert (lambda: fw.evaluate("gain + offset"))() == 1000.5


def test_variables_are_not_kept_alive():
    x, unrelated = np.ones(4), np.ones(4)
    references = weakref.ref(x), weakref.ref(unrelated)
    fw.evaluate("x + 1")
    del x, unrelated
    assert [reference() for reference in references] == [None, None]


def test_caller_locals_are_not_modified():
    x = 2.0
    variables = locals()
    assert fw.evaluate("x + 1") == 3
    assert variables["x"] == x
