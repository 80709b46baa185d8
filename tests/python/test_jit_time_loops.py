"""Time loops under `jit`: one plan, with the effects and the result objects of the function."""

import copy

import numpy as np
import pytest

import fusewise as fw


def smooth_in_place(steps, a, b):
    for _ in range(1, steps):
        b[1:-1] = 0.5 * (a[:-2] + a[2:])
        a[1:-1] = 0.5 * (b[:-2] + b[2:])


def exchange_buffers(steps, a, b):
    for _ in range(steps):
        b[1:-1] = 0.5 * (a[:-2] + a[2:])
        a, b = b, a
    return a


def advect(a, speed):
    return a - speed * (a - np.roll(a, 1))


def rebind_state(steps, a, b):
    (length,) = a.shape
    for _ in range(int(steps * 1.0)):
        a = advect(a, 0.3) + b / length
    return a


def relax_pressure(pressure, divergence):
    for _ in range(7):
        previous = pressure.copy()
        pressure[1:-1] = 0.5 * (previous[2:] + previous[:-2]) - divergence[1:-1]
        pressure[0] = pressure[1]


def project_velocity(steps, a, b):
    divergence = np.zeros_like(a)
    for _ in range(steps):
        divergence[1:-1] = 0.1 * (a[2:] - a[:-2])
        relax_pressure(b, divergence)
        a[1:-1] -= 0.1 * (b[2:] - b[:-2])
    return a, b


def run_automaton(steps, a, b):
    cells = (a > b).astype(np.uint8)
    for _ in range(steps):
        cells = (np.roll(cells, 1) + np.roll(cells, -1) == 1).astype(np.uint8)
    return cells


def oscillate(steps, a, b):
    for _ in range(steps):
        b -= 0.01 * a
        a += 0.01 * b


def make_fields():
    return list(np.random.default_rng(0).random((2, 3000)).copy())


def check_call(jitted, steps, fields):
    expected_fields = copy.deepcopy(fields)
    expected = jitted.python_function(steps, *expected_fields)
    actual = jitted(steps, *fields)
    np.testing.assert_equal((actual, fields), (expected, expected_fields))
    assert type(actual) is type(expected)
    assert [actual is field for field in fields] == [expected is field for field in expected_fields]


@pytest.mark.parametrize(
    "function", [smooth_in_place, exchange_buffers, rebind_state, project_velocity, run_automaton, oscillate]
)
def test_time_loop_is_one_plan(function):
    jitted = fw.jit(function)
    for steps in (0, 20, 21, 1):
        check_call(jitted, steps, make_fields())
    (part,) = jitted.explain(500, *make_fields()).parts
    assert part.run_count == 1 and part.report.kernels < 20


def test_overlapping_arguments_are_traced():
    shared = make_fields()[0]
    expected = shared.copy()
    smooth_in_place(10, expected, expected)
    fw.jit(smooth_in_place)(10, shared, shared)
    np.testing.assert_equal(shared, expected)


def halve_products(steps, a, b):
    for _ in range(steps):
        a = a * a * b
    return a


def test_first_step_keeps_its_narrow_dtype():
    a, b = make_fields()
    check_call(fw.jit(halve_products), 6, [a.astype(np.float32), b])
