"""Seeded random formulas: array code against NumPy, and statements against Python on each element."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from oracle import DTYPES, check_expressions, evaluate_with_fusewise, make_edge_values, make_python_function

SEEDED_SETTINGS = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

# Only operations whose results NumPy defines bit for bit.
UNARY = [
    "(-{})",
    "abs({})",
    "sqrt({})",
    "floor({})",
    "sign({})",
    "float32({})",
    "({} > 0)",
    "({} * 3)",
    "({} / 0.1)",
]
UNARY += [
    "(7 // {})",
    "{}[::-1]",
    "{}[..., :1]",
    "flip({})",
    "any({}, axis=0, keepdims=True)",
    "argmax({}, axis=-1)[..., None]",
]
BINARY = [f"({{}} {op} {{}})" for op in ("+", "-", "*", "/", "//", "%", "&", ">>", "<", "==")]
BINARY += ["where(a > b, {}, {})", "fmod({}, {})"]


def format_templates(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


array_expressions = st.recursive(
    st.sampled_from("abc"),
    lambda inner: format_templates(UNARY, inner) | format_templates(BINARY, inner, inner),
    max_leaves=6,
)


@st.composite
def generate_arrays(draw):
    shape = draw(st.sampled_from([(3, 37), (3, 1), (37,), (1, 1)]))
    values = np.random.default_rng(draw(st.integers(0, 99))).choice(
        make_edge_values(draw(st.sampled_from(DTYPES))), shape
    )
    return draw(st.sampled_from([values, np.asfortranarray(values), values[..., ::-1]]))


@SEEDED_SETTINGS
@given(
    st.lists(array_expressions, min_size=1, max_size=4),
    generate_arrays(),
    generate_arrays(),
    generate_arrays(),
)
def test_array_expressions_match_numpy(expressions, a, b, c):
    check_expressions(expressions, a=a, b=b, c=c)


scalar_expressions = st.recursive(
    st.sampled_from(["a", "b", "n", "1", "3"]),
    lambda inner: format_templates(
        ["({} + {})", "({} - {})", "({} ^ {})", "({} or {})", "({} if a < n else {})"], inner, inner
    ),
    max_leaves=3,
)
conditions = format_templates(
    ["{} < {}", "({} + {}) % 3 == 0", "0 <= n < 5 and table[n] > {} - {}"],
    scalar_expressions,
    scalar_expressions,
)


@st.composite
def generate_blocks(draw, depth=0, in_loop=False):
    def generate_body(is_loop_body):
        return ["    " + line for line in draw(generate_blocks(depth + 1, is_loop_body))]

    lines = []
    for kind in draw(
        st.lists(
            st.sampled_from(["=", "if", "for", "while"][: 4 if depth < 3 else 1]), min_size=1, max_size=3
        )
    ):
        if kind == "=":
            lines += [f"{draw(st.sampled_from('abn'))} = {draw(scalar_expressions)} % 17"]
        elif kind == "if":
            lines += [f"if {draw(conditions)}:", *generate_body(in_loop)]
            if draw(st.booleans()):
                lines += [f"elif {draw(conditions)}:", *generate_body(in_loop)]
            if draw(st.booleans()):
                lines += ["else:", *generate_body(in_loop)]
        elif kind == "for":
            lines += [
                f"for k{depth} in range({draw(scalar_expressions)} % 4):",
                f"    b = b + k{depth}",
                *generate_body(True),
            ]
        else:
            lines += [
                f"t{depth} = 0",
                f"while t{depth} < 3 and {draw(conditions)}:",
                f"    t{depth} += 1",
                *generate_body(True),
            ]
    terminators = ["pass", "pass", "return b, n"] + ["break", "continue"] * in_loop
    return [*lines, draw(st.sampled_from(terminators)) if depth > 0 else "return a + n, b"]


@SEEDED_SETTINGS
@given(generate_blocks())
def test_statements_match_scalar_python(lines):
    source = "\n".join(["a, b, n = a, b, n", *lines])
    inputs = {"a": np.arange(45) % 7, "b": np.int64(2), "n": np.arange(45) // 3 - 2}
    table = np.array([4, -1, 0, 9, 2])
    function = make_python_function(source, [*inputs, "table"])
    expected = np.array([function(*element, table) for element in np.broadcast(*inputs.values())])
    actual = evaluate_with_fusewise(source, inputs | {"table": table})
    np.testing.assert_array_equal(np.transpose([np.broadcast_to(result, 45) for result in actual]), expected)
