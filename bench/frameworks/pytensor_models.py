"""Times the log-density and gradient of PyMC models in PyTensor's FUSEWISE, C and Numba modes."""

import argparse
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm

import fusewise.pytensor  # noqa: F401
from backend_timing import compare_backends


def add_logistic_model(x: Any, y: Any, group: Any) -> None:
    pm.Bernoulli("y", logit_p=x @ pm.Normal("weights", shape=4) + pm.Normal("bias"), observed=y > 0)


def add_hierarchical_model(x: Any, y: Any, group: Any) -> None:
    effects = pm.Normal("effects", pm.Normal("mean"), pm.HalfNormal("spread"), shape=9)
    location = effects[group] + pm.Normal("slope") * x[:, 0]
    pm.StudentT("y", nu=4, mu=location, sigma=pm.Exponential("noise", 1), observed=y)


def add_count_model(x: Any, y: Any, group: Any) -> None:
    rate = pm.math.exp(pm.Normal("intercept") + pm.Normal("slope") * x[:, 0])
    pm.NegativeBinomial("y", mu=rate, alpha=pm.Exponential("dispersion", 1), observed=group)


def compile_model(add_model: Callable[..., None], count: int, mode: str) -> Callable[[], Sequence[Any]]:
    generator = np.random.default_rng(0)
    with pm.Model() as model:
        add_model(
            generator.normal(size=(count, 4)), generator.normal(size=count), generator.integers(0, 9, count)
        )
    point = {name: np.zeros(shape) for name, shape in model.eval_rv_shapes().items()}
    function = model.logp_dlogp_function(ravel_inputs=True, mode=mode)._pytensor_function
    size = sum(point[variable.name].size for variable in model.value_vars)
    return functools.partial(function, generator.uniform(-0.5, 0.5, size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 100_000])
    parser.add_argument("--peers", nargs="+", default=["NUMBA", "CVM"])
    options = parser.parse_args()
    models = {
        f"{add_model.__name__[4:-6]} {count:,}": functools.partial(compile_model, add_model, count)
        for count in options.sizes
        for add_model in (add_logistic_model, add_hierarchical_model, add_count_model)
    }
    compare_backends(models, ["FUSEWISE", *options.peers], 1e-8)


if __name__ == "__main__":
    main()
