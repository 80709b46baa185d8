"""Pickles of every released version load, and compute the same results."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusewise as fw

X = np.arange(3.0)


@pytest.fixture(scope="module", params=["as stored", "pickled again"])
def version_1(request):
    """Written by release 0.1.0. Each object's `source` shows its formula."""
    objects = pickle.loads((Path(__file__).parent / "pickles/version_1.pickle").read_bytes())
    return objects if request.param == "as stored" else pickle.loads(pickle.dumps(objects))


def test_kernels(version_1):
    kernel, selected = version_1["kernel"], version_1["selected_kernel"]
    assert_array_equal(kernel(X, b=3), [X + 1, X * 3])
    assert (kernel.options["max_turns"], kernel.options["disable"]) == (50, ("stage",))
    assert selected.input_names == ("a",)
    assert_array_equal(selected(X), X + 1)


def test_functions_keep_their_defaults_and_captured_values(version_1):
    function = version_1["function"]
    assert_array_equal(function(X), [X + 1, X * [1, 2, 3]])
    assert_array_equal(function(X, 0, gain=4)[0], 2 * X)
    assert_array_equal(function.select(0)(X), X + 1)
    assert_array_equal(version_1["selected_function"](X), X * [1, 2, 3])


@pytest.mark.parametrize("name", ["chained_function", "chained_kernel"])
def test_a_bitwise_operand_in_a_chain_keeps_its_meaning(version_1, name):
    assert version_1[name](np.arange(6)).tolist() == [False, True, False, False, False, True]


def test_names_with_same_nfkc_form_remain_distinct_inputs(version_1):
    assert version_1["two_spellings"](5, 3) == 2
    assert version_1["micro_sign"](**{"\N{MICRO SIGN}": 4, "unused": 0}) == 8


def test_a_later_version_is_rejected():
    restore, arguments = fw.compile("x + 1").__reduce__()
    with pytest.raises(fw.UnsupportedError, match="later release"):
        restore(*arguments[:-1], 99)
