"""The mode "FUSEWISE" gives the results and the errors of PyTensor's Python back end.

PyTensor needs Numba's NumPy, so `./dev test` runs this file in a process of its own.
"""

import pickle

import numpy as np
import pytest

pytensor = pytest.importorskip("pytensor")

import pytensor.tensor as pt  # noqa: E402
from pytensor.raise_op import CheckAndRaise  # noqa: E402

from fusewise.pytensor import FusedRegion  # noqa: E402

GENERATOR = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def disable_c_compiler():
    with pytensor.config.change_flags(cxx=""):
        yield


def list_op_names(function):
    return [type(node.op).__name__ for node in function.maker.fgraph.toposort()]


def compile_and_compare(inputs, outputs, *values):
    function = pytensor.function(inputs, outputs, mode="FUSEWISE")
    expected_results = pytensor.function(inputs, outputs, mode="FAST_COMPILE")(*values)
    for actual, expected in zip(function(*values), expected_results, strict=True):
        assert type(actual) is type(expected)
        np.testing.assert_allclose(
            actual, expected, rtol=1e-6 if actual.dtype == "float32" else 1e-12, strict=True
        )
    nodes = function.maker.fgraph.apply_nodes
    assert not any("_reference" in vars(node.op) for node in nodes if isinstance(node.op, FusedRegion))
    return function


def test_log_density_and_gradient_are_one_region():
    params, x, group = pt.dvector(), pt.dmatrix(), pt.lvector()
    logits = x @ params[:3] + params[3:][group]
    density = -pt.softplus(-logits).sum() - pt.special.logsumexp(params) + pt.special.softmax(x, axis=1).max()
    values = GENERATOR.normal(size=7), GENERATOR.normal(size=(20, 3)), GENERATOR.integers(0, 4, 20)
    function = compile_and_compare([params, x, group], [density, pt.grad(density, params)], *values)
    assert list_op_names(function) == ["FusedRegion"]


def test_promotion_follows_pytensor():
    small, single = pt.bvector(), pt.fvector()
    outputs = [
        pt.exp(small),
        small * single + 1,
        small / 2,
        single.sum(),
        pt.switch(small > 0, small, 2.5),
        single.cumsum(),
    ]
    compile_and_compare([small, single], outputs, np.int8([-3, 0, 100 // 9]), np.float32([0.1, 2, 3]))


def test_other_nodes_run_in_pytensor():
    x = pt.dmatrix()
    output = pt.tanh(pt.sort(pt.exp(x) + 1) @ x.T) * 2
    function = compile_and_compare([x], [output], GENERATOR.normal(size=(4, 4)))
    assert [name for name in list_op_names(function) if name != "DimShuffle"] == [
        "FusedRegion",
        "SortOp",
        "Dot",
        "FusedRegion",
    ]


def test_shared_updates_and_inputs_that_must_not_change():
    state, x = pytensor.shared(np.ones(3)), pt.dvector()
    outputs = [pt.inc_subtensor(x[1:], state[1:]), x[::-1]]
    function = pytensor.function([x], outputs, updates={state: state * 2 + x}, mode="FUSEWISE")
    values = np.arange(3.0)
    first, _ = function(values)
    second, view = function(values)
    np.testing.assert_array_equal([first, second, values, view], [[0, 2, 3], [0, 4, 6], [0, 1, 2], [2, 1, 0]])
    np.testing.assert_array_equal(state.get_value(), [4, 7, 10])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(function))(values)[0], [0, 8, 12])


def test_errors_are_those_of_pytensor():
    x, y = pt.dvector(), pt.dvector()
    checked = CheckAndRaise(KeyError, "x is negative")(pt.sum(x * y) + y[2], pt.all(x >= 0))
    function = pytensor.function([x, y], checked * 2, mode="FUSEWISE")
    assert function(np.ones(3), np.ones(3)) == 8
    with pytest.raises(KeyError, match="x is negative"):
        function(-np.ones(3), np.ones(3))
    with pytest.raises(ValueError, match="Runtime broadcasting not allowed"):
        function(np.ones(1), np.ones(3))
    with pytest.raises(IndexError):
        function(np.ones(2), np.ones(2))


def test_pymc_samples():
    pm = pytest.importorskip("pymc")
    observed = GENERATOR.normal(3, 1, 400)
    with pm.Model():
        pm.Normal("y", pm.Normal("mean", 0, 10), 1, observed=observed)
        trace = pm.sample(
            200, tune=100, chains=1, random_seed=0, progressbar=False, compile_kwargs={"mode": "FUSEWISE"},
            compute_convergence_checks=False,
        )  # fmt: skip
    assert abs(float(trace.posterior["mean"].mean()) - observed.mean()) < 0.02
