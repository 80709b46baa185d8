"""Times `value_and_grad` of statistical models beside JAX, and beside the value alone."""

import argparse
import statistics
from collections.abc import Callable
from typing import Any

import jax
import jax.scipy.special
import numpy as np
import scipy.special

import fusewise as fw
import league

# Each model returns its loss, for NumPy and SciPy or for their JAX counterparts.
MODELS = {
    "logistic": "z = x @ p[:4] + p[4]\nreturn np.mean(np.logaddexp(0, z) - (y > 0) * z)",
    "exponential_decay": "return np.sum((p[0] * np.exp(-p[1] * t) + p[2] - y) ** 2)",
    "damped_oscillation": """r = p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t + p[3]) - y
return np.sqrt(np.mean(r**2))""",
    "student_t": """z = (y - p[0] - p[1] * t) * np.exp(-p[2])
nu = np.exp(p[3])
normalizer = p[2] + p[3] / 2 + gammaln(nu / 2) - gammaln((nu + 1) / 2)
return np.sum((nu + 1) / 2 * np.log1p(z * z / nu) + normalizer)""",
    "gaussian_mixture": """z = (y[:, None] - p[:3]) * np.exp(-p[3:6])
return -np.sum(np.log(np.sum(np.exp(-0.5 * z * z - p[3:6] + p[6:9]), axis=1)))""",
    "group_effects": """r = y - p[group] - p[9] * t
return np.sum(np.where(abs(r) < 1, 0.5 * r * r, abs(r) - 0.5))""",
    "weibull_survival": """z = np.exp(p[0]) * (np.log(t) - p[1])
return np.sum(np.exp(z) - np.where(y > 0, p[0] + z - np.log(t), 0))""",
}


def define_loss(body: str, scope: dict[str, Any]) -> Any:
    exec(format_source(body), scope)
    return scope["loss"]


def format_source(body: str) -> str:
    return f"def loss(p, x, t, y, group):\n{body}".replace("\n", "\n    ")


def make_arguments(count: int) -> tuple[Any, ...]:
    generator = np.random.default_rng(0)
    return (
        generator.uniform(0.2, 0.8, 10),
        generator.normal(size=(count, 4)),
        generator.uniform(0.1, 3, count),
        generator.normal(size=count),
        generator.integers(0, 9, count),
    )


def measure_model(body: str, count: int, budget: float) -> tuple[float, float, float]:
    """Returns the seconds of fusewise's value and gradient, of JAX's, and of fusewise's value."""
    arguments = make_arguments(count)
    device_arguments = jax.device_put(arguments)
    kernel = fw.compile(format_source(body))
    function = fw.value_and_grad(kernel)
    peer = jax.jit(
        jax.value_and_grad(define_loss(body, {"np": jax.numpy, "gammaln": jax.scipy.special.gammaln}))
    )
    expected_value = define_loss(body, {"np": np, "gammaln": scipy.special.gammaln})(*arguments)
    value, gradient = function(*arguments)
    np.testing.assert_allclose(value, expected_value, 1e-10)
    np.testing.assert_allclose(gradient, peer(*device_arguments)[1], 1e-8, 1e-10)
    calls: list[Callable[[], Any]] = [
        lambda: function(*arguments),
        lambda: peer(*device_arguments)[1].block_until_ready(),
        lambda: kernel(*arguments),
    ]
    seconds, peer_seconds, value_seconds = (league.measure_median_seconds(call, budget) for call in calls)
    return seconds, peer_seconds, value_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 100_000])
    parser.add_argument("--budget", type=float, default=0.1, help="seconds of timing for each measurement")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for count in options.sizes:
        print(f"{count:<12,} {'microseconds':>20} {'speedup over JAX':>18} {'cost over value':>17}")
        rows = []
        for name, body in MODELS.items():
            seconds, peer_seconds, value_seconds = measure_model(body, count, options.budget)
            rows.append((peer_seconds / seconds, seconds / value_seconds))
            print(f"{name:20} {seconds * 1e6:12.1f} {rows[-1][0]:18.2f} {rows[-1][1]:17.2f}")
        speedup, cost = map(statistics.geometric_mean, zip(*rows, strict=True))
        print(f"{'geometric mean':33} {speedup:18.2f} {cost:17.2f}")


if __name__ == "__main__":
    main()
