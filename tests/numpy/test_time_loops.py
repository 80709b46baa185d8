"""Loops over whole arrays, which must give the bits of NumPy's stepping."""

import os
import random
import signal
import textwrap

import numpy as np
import pytest
from oracle import as_tuple, assert_same, evaluate_with_numpy

import fusewise as fw


@pytest.fixture(autouse=True)
def restore_thread_count():
    thread_count = fw.get_threads()
    yield
    fw.set_threads(thread_count)


def make_fields(shape, dtype="float64"):
    generator = np.random.default_rng(0)
    return {name: generator.uniform(0, 4, shape).astype(dtype) for name in "uvw"}


def check_loop(source, inputs, thread_counts=(1,), **options):
    """Returns the report, after it has compared the results with NumPy's."""
    kernel = fw.compile(source, **options)
    arguments = {name: inputs[name] for name in kernel.input_names}
    copies = {name: np.copy(value) if np.ndim(value) else value for name, value in arguments.items()}
    expected_results = evaluate_with_numpy(source, copies)
    for thread_count in thread_counts:
        fw.set_threads(thread_count)
        for actual, expected in zip(as_tuple(kernel(**arguments)), expected_results, strict=True):
            assert_same(actual, expected, f"{source} on {thread_count} threads")
    return kernel.explain(**arguments)


def write_loop(body, results="u, v", before=""):
    """`body` and `before` have a `|` between their lines."""
    lines = [textwrap.indent(line, "    ") for line in body.split(" | ")]
    return "\n".join([*before.split(" | "), "for t in range(n):", *lines, f"return {results}"]).strip()


TILED_LOOPS = [
    ((9001,), "v[1:-1] = 0.3 * (u[:-2] + u[1:-1] + u[2:]) | u[1:-1] = 0.3 * (v[:-2] + v[1:-1] + v[2:])"),
    ((9001,), "u = 0.4 * (np.roll(u, 3) + np.roll(u, -1)) + 0.1 * v"),
    ((9001,), "u[1:-1] += 0.1 * (u[2:] - u[:-2]) | u[0] = u[-2] | u[-1] = u[1] + t"),
    ((9001,), "v[1:-1] = u[2:] + u[:-2] - v[1:-1] | u, v = v, u"),
    (
        (70, 1100),
        "v[1:-1, 1:-1] = 0.3 * (u[2:, 1:-1] + u[:-2, 2:] + u[1:-1, :-2]) | v[0] = v[1] | u, v = v, u",
    ),
    ((70, 1100), "u, v = 0.5 * (np.roll(u, 1, 0) + np.roll(u, -1, 1)) - 0.1 * v, u"),
    ((90, 90), "u[0] = w[t, 0] | u[1:] -= 0.5 * (v[1:] - v[:-1]) | v[:-1] -= 0.7 * (u[1:] - u[:-1])"),
    ((90, 90), "p = np.pad(u, 1, mode='wrap') | u = 0.5 * (p[2:, 1:-1] + p[1:-1, :-2])"),
    ((40, 50, 60), "v[1:-1, 1:-1] = 0.3 * (u[2:, :-2] + u[:-2, 1:-1] + u[1:-1, 2:]) | u, v = v, u"),
    ((9001,), "time += 0.1 | u[1:] = 0.5 * u[:-1] + time | u[0] = time"),
    ((61, 61), "u[1:-1, 1:-1] = 0.5 * (u[2:, 1:-1] + u[1:-1, :-2]) | u[:, -1] = u[:, -2] | u[0] = u[1]"),
    ((2, 5000), "u[:, 1:] = 0.5 * (u[:, 1:] + u[:, :-1])"),
]


@pytest.mark.parametrize(("shape", "body"), TILED_LOOPS)
def test_stencil_loop_is_tiled_and_exact(shape, body):
    report = check_loop(
        write_loop(body, "u, v, time", "time = 0"),
        make_fields(shape) | {"n": 71},
        thread_counts=(1, 2, 7, 64),
    )
    assert "tiled in time" in str(report)


@pytest.mark.parametrize(
    "body",
    [
        "u = u - u.max() / 2 + np.roll(v, 1)",
        "u = u[::-1] * 0.5 + v",
        "v[t] = u.max() | u[1:] = u[:-1] * 0.9",
        "for k in range(6): |   v[1:] = 0.5 * (v[:-1] + u[1:]) | u = u - 0.1 * v",
        "if t % 3 == 0: |   u[1:] += u[:-1] / 4 | else: |   u[:-1] = v[1:] / 2",
    ],
)
def test_other_loops_keep_their_size(body):
    report = check_loop(write_loop(body), make_fields(3000) | {"n": 1000})
    assert "repeat" in report.ir("frontend") and report.kernels < 8


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        ("a = u | b = v", "b[1:] = a[:-1] + 1 | a, b = b, a", "a[0] = -1"),
        ("a = u", "a[0] = t | a = np.roll(a, 1) + 1", "b = a + 1"),
        ("a = u", "b = a | a = np.roll(b, 1) + 1", "b[0] = -1"),
        ("a = u", "b = np.roll(a, 1) + 1 | a = b", "b[0] = -1"),
        ("a = u", "b = v[1:] | b += a[1:] | a = a[::-1] + 1", "b[0] = -1"),
        ("a = u | b = u", "a[1:] += b[:-1] % 3 | a, b = b, a", "a[0] = -1"),
        ("a = u | b = v", "v[1:] = a[:-1] + 1 | a = v", "a[0] = -1"),
        ("s = (u, v)", "s = (np.roll(s[1], 1), s[0] + t)", "a, b = s"),
        (
            "a = 0 | b = None",
            "a = a + 0.5 | u[1:] = u[:-1] + a | b = u + 1 if b is None else b + u",
            "a = a + t",
        ),
        ("a = u | b = v", "a = np.roll(a, 1)[1:] | b = b[1:] + a", "a[0] = -1"),
    ],
)
def test_variables_keep_their_aliases(before, body, after):
    source = write_loop(body, "u, v, a, b", before).replace("return", f"{after}\nreturn")
    for n in (9, 10):
        check_loop(source, make_fields(40) | {"n": n})


def test_new_step_count_compiles_nothing():
    fields = make_fields(5000)
    for body in ["u[1:-1] = 0.5 * (u[2:] + u[:-2]) | v += u", "u += 0.01 * v | v -= 0.01 * u"]:
        kernel = fw.compile(write_loop(body))
        for _ in range(2):
            kernel(n=300, u=fields["u"], v=fields["v"])
        compilation_count = fw.statistics().compilations
        kernel(n=1000, u=fields["u"], v=fields["v"])
        assert fw.statistics().compilations == compilation_count


def test_elementwise_loop_is_one_kernel():
    report = check_loop(write_loop("v -= 0.01 * u | u += 0.01 * v + t"), make_fields(1000) | {"n": 5000})
    assert (report.kernels, report.temporary_bytes) == (1, 0)


def test_state_stays_in_the_outputs():
    source = write_loop(TILED_LOOPS[0][1])
    fields = make_fields(9001)
    u, v = fields["u"], fields["v"]
    expected_u, expected_v = evaluate_with_numpy(source, {"n": 9, "u": u.copy(), "v": v.copy()})
    kernel = fw.compile(source)
    assert kernel.explain(n=9, u=u, v=v, out=(u, v)).temporary_bytes == 0
    kernel(n=9, u=u, v=v, out=(u, v))
    assert_same(u, expected_u)
    assert_same(v, expected_v)


@pytest.mark.parametrize("body", [TILED_LOOPS[3][1], TILED_LOOPS[1][1], "u[1:] = v[:-1] + w[1:] | v = v + u"])
def test_outputs_may_overlap_any_input(body):
    source = write_loop(body)
    kernel = fw.compile(source)
    for n, names in [(9, "uv"), (10, "vu"), (9, "wu")]:
        fields = make_fields(100) | {"n": n}
        expected_results = evaluate_with_numpy(source, make_fields(100) | {"n": n})
        outputs = tuple(fields[name] for name in names)
        kernel(*(fields[name] for name in kernel.input_names), out=outputs)
        for actual, expected in zip(outputs, expected_results, strict=True):
            assert_same(actual, expected, f"{source} into {names}")


def test_failure_in_a_late_step_leaves_the_inputs_unmodified():
    u = np.ones(9001)
    kernel = fw.compile(write_loop("u[1:] = u[:-1] + table[t]", "u"))
    with pytest.raises(IndexError, match="index 50 is out of bounds"):
        kernel(n=51, u=u, table=np.ones(50), out=u)
    assert (u == 1).all()


GENERATED_STATEMENTS = [
    "{a}[{inner}] = {b}[{shifted}] + 3 * {c}[{shifted}]",
    "{a}[{inner}] += {b}[{shifted}] ^ t",
    "{a} = np.roll({b}, {shift}, {axis}) + {c}",
    "{a} += np.roll({b}, {shift}, {axis})",
    "{a}[{edge}] = {b}[{edge}] + 1",
    "{a}[..., {edge}] = {b}[..., {edge}]",
    "{a}, {b} = {b}, {a}",
    "{a} = {b}.copy()",
    "{a} = {b}",
    "{a}[...] = {b}",
    "{a} = {b} * 3 + 1",
]


def generate_loop(generator, rank):
    def write_box(offsets):
        starts = [2 + generator.choice(offsets) for _ in range(rank)]
        return ", ".join(f"{start}:{start - 4 or ''}" for start in starts)

    choices = {
        "{inner}": lambda: write_box([0]),
        "{shifted}": lambda: write_box([-2, -1, 0, 1, 2]),
        "{shift}": lambda: generator.choice(["1", "-1", "2"]),
        "{axis}": lambda: str(generator.randrange(rank)),
        "{edge}": lambda: generator.choice(["0", "1", "-2", "-1"]),
        "{c}": lambda: generator.choice("uvw"),
    }
    statements = []
    for statement in generator.choices(GENERATED_STATEMENTS, k=generator.randint(1, 4)):
        statement = statement.replace("{a}", generator.choice("uvw")).replace("{b}", generator.choice("uvw"))
        for field, choose_text in choices.items():
            while field in statement:
                statement = statement.replace(field, choose_text(), 1)
        statements.append(statement)
    source = write_loop(" | ".join(statements), "u, v, w, x, y, z", "x = u | y = v | z = w")
    return source.replace("return", f"{generator.choice('uvw')}[0] += 1\nreturn")


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("FUSEWISE_LOOP_SEEDS", "0:6").split(":"))))
def test_generated_loop(seed):
    generator = random.Random(seed)
    shape = generator.choice([(9001,), (60, 1100), (40, 30, 50)])
    inputs = make_fields(shape, "int64") | {"n": generator.randint(13, 24)}
    check_loop(generate_loop(generator, len(shape)), inputs, thread_counts=(1, 5))


@pytest.mark.parametrize("body", [TILED_LOOPS[0][1], "u[1:] = u[:-1] - u.max() | v[0] = u[1]"])
def test_interrupt_stops_a_loop_and_leaves_the_inputs_unmodified(body):
    u, v = np.ones(9001), np.zeros(9001)
    kernel = fw.compile(write_loop(body))
    kernel(n=10, u=u, v=v)
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            kernel(n=10**7, u=u, v=v, out=(u, v))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)
    assert (u == 1).all() and (v == 0).all()


def test_many_shapes_share_no_schedule():
    kernel = fw.compile(write_loop("u[1:-1] = 0.5 * (u[2:] + u[:-2])", "u"))
    for length in range(3000, 3400, 10):
        u = np.linspace(0, 1, length) ** 2
        actual = kernel(n=6, u=u)
        for _ in range(6):
            u[1:-1] = 0.5 * (u[2:] + u[:-2])
        assert_same(actual, u)
