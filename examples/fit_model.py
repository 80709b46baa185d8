"""Fits a damped oscillation with SciPy, using a gradient from fusewise."""

import numpy as np
from scipy.optimize import minimize

import fusewise as fw


def predict_signal(params: np.ndarray, time: np.ndarray) -> np.ndarray:
    amplitude, decay, frequency = params
    return amplitude * np.exp(-decay * time) * np.cos(frequency * time)


def compute_loss(params: np.ndarray, time: np.ndarray, observed: np.ndarray) -> float:
    return np.mean((predict_signal(params, time) - observed) ** 2)


def main() -> None:
    true_params = np.array([2.0, 0.3, 1.5])
    time = np.linspace(0, 10, 100_000)
    observed = predict_signal(true_params, time) + np.random.default_rng(0).normal(0, 0.1, time.size)
    fit = minimize(fw.value_and_grad(compute_loss), [1.0, 0.5, 1.3], args=(time, observed), jac=True)
    print(f"amplitude, decay and frequency: {fit.x.round(3)}, after {fit.nfev} evaluations")
    assert np.allclose(fit.x, true_params, atol=0.01)


if __name__ == "__main__":
    main()
