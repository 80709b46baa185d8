"""The derivatives of seeded random array programs agree with NumPy's finite differences.

For a long run, set FUSEWISE_PROGRAM_SEEDS to a range such as `0:2000`.
"""

import os

import numpy as np
from program_generator import generate_program, run_statements

import fusewise as fw

SEEDS = range(*map(int, os.environ.get("FUSEWISE_PROGRAM_SEEDS", "0:12").split(":")))
STEP = 1e-7


def check_seed(seed):
    """Returns False if the program is not smooth near its inputs."""
    statements, results, inputs = generate_program(seed)
    statements = [statement.replace("float32", "float64") for statement in statements]
    statements.append("loss = " + " + ".join(f"np.sin(0.1 * {name} + 0.5).sum()" for name in results))
    generator = np.random.default_rng(seed)
    primals = [inputs[name] + generator.uniform(0.1, 0.9, inputs[name].shape) for name in "xy"]
    tangents = [generator.uniform(-1, 1, primal.shape) for primal in primals]

    def compute_loss(step):
        x, y = (primal + step * tangent for primal, tangent in zip(primals, tangents, strict=True))
        x.flags.writeable = y.flags.writeable = False
        return run_statements(statements, {"x": x, "y": y, "index": inputs["index"]})["loss"]

    try:
        loss = compute_loss(0)
        left, right = (loss - compute_loss(-STEP)) / STEP, (compute_loss(STEP) - loss) / STEP
    except (IndexError, TypeError, ValueError, Warning):
        return False
    tolerance = 1e-4 * (1 + abs(right)) + 1e-7 * abs(loss)
    if not abs(left - right) < tolerance:
        return False
    source = "\n".join(["def f(x, y, index):", *statements, "return loss"]).replace("\n", "\n    ")
    kernel, arguments = fw.compile(source), (*primals, inputs["index"])
    try:
        _, forward = fw.jvp(kernel, arguments, (*tangents, None))
        gradients = fw.grad(kernel, (0, 1))(*arguments)
    except fw.UnsupportedError:
        return False
    reverse = sum(np.vdot(gradient, tangent) for gradient, tangent in zip(gradients, tangents, strict=True))
    assert abs(forward - right) < tolerance, f"seed {seed}: {source}"
    assert abs(reverse - forward) < 1e-6 * tolerance, f"seed {seed}: {source}"
    return True


def test_generated_derivatives_agree_with_finite_differences():
    skipped_seeds = [seed for seed in SEEDS if not check_seed(seed)]
    assert len(skipped_seeds) <= len(SEEDS) // 4, skipped_seeds
