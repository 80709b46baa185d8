"""A call on a new shape instantiates a plan template, with the bits and the errors of full planning."""

import os
import random
import threading

import numpy as np
import pytest

import fusewise as fw

VALUES = np.random.default_rng(0).standard_normal(1 << 20)


def make_array(*shape, dtype=np.float64, offset=0):
    return VALUES[offset : offset + int(np.prod(shape))].astype(dtype).reshape(shape)


def get_outcome(kernel, arguments):
    """Returns each result's layout and bytes, or the error."""
    try:
        results = kernel(*arguments)
    except (ValueError, IndexError) as error:
        return type(error), str(error)
    arrays = map(np.asarray, results if isinstance(results, tuple) else (results,))
    return [(array.dtype, array.shape, array.strides, array.tobytes()) for array in arrays]


def count_instantiations(source, argument_lists, derive=lambda kernel: kernel):
    """Compares each call with the first call of a new kernel, and counts those that built no plan."""
    kernel = derive(fw.compile(source, verify=True))
    fw.set_cache_limits(plans=1 << 20)
    instantiation_count = 0
    for arguments in argument_lists:
        plan_count = fw.statistics().plans
        outcome = get_outcome(kernel, arguments)
        instantiation_count += isinstance(outcome, list) and fw.statistics().plans == plan_count
        expected = get_outcome(derive(fw.compile(source)), arguments)
        assert outcome == expected, (source, list(map(np.shape, arguments)))
    return instantiation_count


@pytest.fixture(autouse=True)
def restore_cache_limits():
    plan_limit = fw.cache_limits().plans
    yield
    fw.set_cache_limits(plans=plan_limit)


def make_vector(m, n):
    return (make_array(m * 4),)


def make_matrix(m, n):
    return (make_array(m, n),)


@pytest.mark.parametrize(
    ("source", "make_arguments"),
    [
        ("x[2:] - 2 * x[1:-1] + x[:-2]", make_vector),
        ("x[::-1] * x[-1] + x[0]", make_vector),
        ("x[::2].sum() + x[1::2]", make_vector),
        ("(x - x.mean()) / x.std(ddof=1)", make_vector),
        ("np.diff(np.cumsum(x))", make_vector),
        ("np.concatenate([x[:3], x, x[-2:]])", make_vector),
        ("x[x > 0].mean()", make_vector),
        ("x.sum()", lambda m, n: (make_array(400 * m + n),)),
        ("x - x.mean()", lambda m, n: (make_array(800 * m + n, dtype=np.float32),)),
        ("x.argmax()", lambda m, n: (make_array(400 * m + n),)),
        ("x.sum()", make_matrix),
        ("x.sum()", lambda m, n: (make_array(5 * m, n),)),
        ("x.sum()", lambda m, n: (make_array(n, m + 9).T[:-2, :],)),
        ("(x * w).sum()", lambda m, n: (make_array(m // 4, n // 4, 3), make_array(3))),
        ("x.var(axis=0)", lambda m, n: (make_array(5 * m, n),)),
        ("x.mean(axis=(0, 2))", lambda m, n: (make_array(m, 20, n // 4),)),
        ("x - x.max(axis=1, keepdims=True)", make_matrix),
        ("x * w + b", lambda m, n: (make_array(m, n), make_array(n), make_array(m, 1))),
        ("x + y.T", lambda m, n: (make_array(m, n), make_array(n, m, offset=5))),
        ("a[:, None] - a", lambda m, n: (make_array(m),)),
        ("a[1:] + k * b", lambda m, n: (make_array(m), n * 0.5, make_array(m - 1))),
        ("x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] + x[:-2, 1:-1]", lambda m, n: (make_array(m, m),)),
        ("np.roll(x, 1, 0) - np.roll(x, -1, 1)", make_matrix),
        ("y = x.copy()\ny[1:-1] = x[2:] + x[:-2]\nreturn y", make_matrix),
    ],
)
def test_new_shapes_instantiate_a_template(source, make_arguments):
    rng = random.Random(source)
    shapes = zip(rng.sample(range(150, 190), 12), rng.sample(range(100, 127), 12), strict=True)
    assert count_instantiations(source, [make_arguments(m, n) for m, n in shapes]) >= 4


@pytest.mark.parametrize(
    "source",
    [
        "x[:50].sum() + x[-45:].sum()",
        "x[30:][:20] * 2",
        "x[:50] + x[:53]",
        "x[47] + x",
        "x[: len(x) // 2] + 1",
        "x * (len(x) == 49)",
        "x.var(ddof=48)",
        "np.roll(x, 49)",
        "y = x.copy()\ny[5] = 1\ny[-44] = 2\nreturn y",
        "unused = x.reshape(-1, 2)\nreturn x[1:] + 1",
    ],
)
def test_a_threshold_inside_a_range_is_respected(source):
    lengths = [40, 60, 42, 58, *range(46, 55)]
    count_instantiations(source, [(make_array(length),) for length in lengths])


def test_the_blocks_of_a_sum_follow_the_row_length():
    row_lengths = [90, 91, 92, 96, 64, 80, 128, 170, 171, 512, 511, 513, 500]
    arguments = [(make_array(40, length, dtype=np.float32),) for length in row_lengths]
    assert count_instantiations("x.sum()", arguments) >= 6


def test_a_number_that_type_inference_uses_selects_the_template():
    calls = [(make_array(100 + index), 1 + index % 2) for index in range(12)]
    assert count_instantiations("x[k:] - x[:-k]", calls) >= 4


def test_a_gradient_has_templates_too():
    calls = [(make_array(2), make_array(length), make_array(length, offset=9)) for length in range(100, 110)]
    source = "def loss(p, x, y):\n    return ((p[0] * x + p[1] - y) ** 2).sum()"
    assert count_instantiations(source, calls, fw.grad) >= 4


def test_errors_in_the_data_name_the_same_index():
    table = make_array(10)
    calls = [(table, np.arange(length) // 11) for length in range(105, 116)]
    assert count_instantiations("table[indices[1:]]", calls) >= 2


def test_an_output_may_be_an_input():
    kernel = fw.compile("x - x.mean(axis=0)", verify=True)
    for row_count in range(100, 108):
        x = make_array(row_count, 20)
        expected = fw.compile("x - x.mean(axis=0)")(x)
        kernel(x, out=x)
        assert x.tobytes() == expected.tobytes()


def test_a_repeated_shape_gets_its_own_plan():
    kernel = fw.compile("x[1:].sum()")
    for length in range(100, 105):
        expected = kernel(make_array(length))
    fw.set_cache_limits(plans=1 << 20)
    plan_count = fw.statistics().plans
    assert {kernel(make_array(104)) for _ in range(300)} == {expected}
    assert fw.statistics().plans == plan_count + 1


def test_threads_have_separate_instances():
    kernel = fw.compile("x[1:] - x[:-1]")
    outcomes = []

    def call_on_new_shapes(first_length):
        arrays = (make_array(length) for length in range(first_length, 60_000, 401))
        outcomes.append(all(np.array_equal(kernel(x), np.diff(x)) for x in arrays))

    threads = [threading.Thread(target=call_on_new_shapes, args=(40_000 + index,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outcomes == [True] * 4


UNARY = [
    "abs({})",
    "np.float32({})",
    "{}[::-1]",
    "{}[..., -1:]",
    "{}[..., :1]",
    "np.roll({}, 2, -1)",
    "np.cumsum({}, axis=0)",
    "np.concatenate([np.diff({0}, axis=0), {0}[:1]])",
    "np.concatenate([{0}[..., 1:], {0}[..., :1]], axis=-1)",
    "{}[::2].max(axis=0, keepdims=True)",
    "{}.sum(keepdims=True)",
    "{}.sum(axis=0, keepdims=True)",
    "{}.mean(axis=-1, keepdims=True)",
    "{}.std(keepdims=True)",
    "{}.var(axis=0, ddof=1, keepdims=True)",
    "{}.argmin(axis=-1, keepdims=True)",
    "({} > 1).any(axis=0, keepdims=True)",
]
BINARY = ["({} + {})", "({} * {})", "np.where(a > 0, {}, {})"]
LAYOUTS = [
    lambda m, n: make_array(m, n),
    lambda m, n: make_array(n, m, dtype=np.float32, offset=1).T,
    lambda m, n: make_array(m + 2, n + 2, offset=2)[1:-1, 1:-1],
    lambda m, n: make_array(m, n, offset=3)[::-1],
    lambda m, n: make_array(m, 700, offset=4)[:, :n],
    lambda m, n: make_array(n, offset=5),
    lambda m, n: make_array(m, 1, offset=6),
    lambda m, n: make_array(2, m, n, offset=7),
]


def generate_expression(rng, depth):
    if depth == 0:
        return rng.choice("abc")
    operands = [generate_expression(rng, rng.randrange(depth)) for _ in range(2)]
    return rng.choice(rng.choice([UNARY, BINARY])).format(*operands)


# FUSEWISE_TEMPLATE_SEEDS=0:1000 runs another range.
@pytest.mark.parametrize(
    "seed", range(*map(int, os.environ.get("FUSEWISE_TEMPLATE_SEEDS", "0:12").split(":")))
)
def test_generated_formulas_agree_with_full_planning(seed):
    rng = random.Random(seed)
    source = f"def f(a, b, c):\n    return {generate_expression(rng, 4)}, {generate_expression(rng, 3)}"
    layouts = rng.choices(LAYOUTS, k=3)
    m, n = rng.choice([40, 90, 300]), rng.choice([90, 200, 400])
    shapes = [(m + rng.randrange(m // 2), n + rng.randrange(n // 2)) for _ in range(10)]
    if seed % 3 == 0:
        shapes = [(column_count, column_count) for _, column_count in shapes]
    count_instantiations(source, [[make_operand(*shape) for make_operand in layouts] for shape in shapes])
