"""The bits of a float sum depend only on its terms, their shape and their layout."""

import math

import numpy as np
import pytest
from oracle import assert_same

import fusewise as fw


def add_as_tree(terms):
    """Reduces the first axis: the left subtree is the largest power of two."""
    if len(terms) == 1:
        return terms[0]
    left_count = 1 << (len(terms) - 1).bit_length() - 1
    return add_as_tree(terms[:left_count]) + add_as_tree(terms[left_count:])


def add_block(terms, is_interleaved):
    accumulator_count = 128 // terms.itemsize if is_interleaved else 1
    accumulators = np.zeros((accumulator_count, *terms.shape[1:]), terms.dtype)
    for start in range(0, len(terms), accumulator_count):
        vector = terms[start : start + accumulator_count]
        accumulators[: len(vector)] += vector
    while len(accumulators) > 1:
        accumulators = np.add(*np.split(accumulators, 2))
    return accumulators[0]


def compute_documented_sum(values, axes):
    """Sums in the order that `ir/reduction.hpp` describes, with NumPy's elementwise additions."""
    layout = sorted((axis for axis in range(values.ndim)), key=lambda axis: -abs(values.strides[axis]))
    counts = {True: 1, False: 1}
    for axis in reversed(layout):
        counts[axis in axes] *= values.shape[axis]
        if counts[True] > 12 or counts[False] > 8:
            break
    is_interleaved = counts[True] > 12
    capacity = 1024 if is_interleaved else 16
    reduced = [axis for axis in layout if axis in axes]
    terms = np.moveaxis(values, reduced, range(len(reduced)))
    extents = terms.shape[: len(reduced)]
    block_axis = next(k for k in range(len(extents)) if math.prod(extents[k + 1 :]) <= capacity // 2)
    inner_count = math.prod(extents[block_axis + 1 :])
    length, unit = capacity // inner_count, 32 // math.gcd(32, inner_count) if is_interleaved else 1
    if unit <= length < extents[block_axis]:
        length -= length % unit
    terms = terms.reshape(*extents[:block_axis], -1, *terms.shape[len(reduced) :])
    terms = np.moveaxis(terms, block_axis, 0)
    blocks = np.split(terms, range(length * inner_count, len(terms), length * inner_count))
    total = add_as_tree([add_block(block, is_interleaved) for block in blocks])
    for axis in reversed(range(block_axis)):
        total = add_as_tree(np.moveaxis(total, axis, 0))
    return total


def make_case(seed):
    generator = np.random.default_rng(seed)
    rank = generator.integers(1, 5)
    extents = [2, 3, 4, 7, 9, 12, 13, 20, 33, 64, 100, 517, 1030, 5000, 70_001]
    shape = generator.choice(extents, rank)
    while shape.prod() > 1_500_000:
        shape = generator.choice(extents, rank)
    axes = tuple(sorted(generator.choice(rank, generator.integers(1, rank + 1), replace=False).tolist()))
    dtype = generator.choice([np.float32, np.float64])
    values = generator.normal(size=shape).astype(dtype).transpose(generator.permutation(rank))
    return generator, values, axes


def make_padded_view(values):
    """Returns the same values with the same axis order, padded so that no two axes are contiguous."""
    padded = np.empty_like(values, shape=[extent + 1 for extent in values.shape])
    view = padded[tuple(slice(extent) for extent in values.shape)]
    view[...] = values
    return view


# The first result of each formula is the sum of `x`.
# `one` is a row of ones, `other` has the opposite layout, and `wide` is float64.
FORMULAS = [
    "return sum(x * one, axis=AXES)",
    "return sum(where(sin(x) + exp(x) + tan(wide) < -1e30, 0, x), axis=AXES)",
    "return sum(x, axis=AXES), other * 2 + other * wide, max(x, axis=AXES)",
    "return sum(x, axis=AXES), sum(other, axis=AXES), sum(wide * wide, axis=AXES), any(x > 4, axis=AXES)",
    "total = sum(x, axis=AXES, keepdims=True)\nreturn total, exp(x) / total",
    "peak = max(other, axis=AXES, keepdims=True)\nreturn sum(x * (peak > -1e30), axis=AXES), argmax(x)",
    "return sum(x, axis=AXES), stack([x, wide], axis=-1)",
]
OPTIONS = [
    {},
    {},
    {"cpu": "avx2"},
    {"fuse": False},
    {"disable": ["stage"]},
    {"disable": ["recompute", "push_views"]},
]


@pytest.mark.parametrize("seed", range(150))
def test_every_variant_of_a_sum_has_the_documented_bits(seed):
    generator, values, axes = make_case(seed)
    expected = compute_documented_sum(values, axes)
    inputs = {
        "x": values,
        "one": np.ones(values.shape[-1], values.dtype),
        "other": np.empty_like(values.T, order="K").T.copy("F" if values.flags.c_contiguous else "C"),
        "wide": values.astype(np.float64),
    }
    inputs["other"][...] = values
    plain_sum = "return sum(x, axis=AXES)"
    variants = [(plain_sum, {}, values), (plain_sum, {}, make_padded_view(values))]
    variants += [
        (formula, generator.choice(OPTIONS), values) for formula in generator.choice(FORMULAS, 3, False)
    ]
    for formula, options, x in variants:
        kernel = fw.compile(formula.replace("AXES", str(axes)), **options)
        results = kernel(*((inputs | {"x": x})[name] for name in kernel.input_names))
        actual = results[0] if isinstance(results, tuple) else results
        # A sum keeps its layout only if the operands of its terms have the same layout.
        if "peak" not in formula or len(axes) >= values.ndim - 1:
            assert_same(
                actual.reshape(expected.shape), expected, f"{formula} {options} {values.shape} {axes}"
            )


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("shape", [(300, 300), (1500, 1500), (40, 700)])
def test_staging_a_transposed_operand_changes_no_bits(shape, axis):
    generator = np.random.default_rng(1)
    x, y = generator.normal(size=shape), generator.normal(size=shape[::-1])
    expected = compute_documented_sum(np.ascontiguousarray(x + y.T), (0, 1) if axis is None else (axis,))
    for disabled in ([], ["stage"]):
        assert_same(fw.compile(f"sum(x + y.T, axis={axis})", disable=disabled)(x, y), expected)


@pytest.mark.parametrize(
    ("formula", "axes"),
    [
        ("stack([a, b, c])", (0,)),
        ("stack([a, b, c])", (0, 2)),
        ("stack([a, b, c], axis=-1)", (1, 2)),
        ("stack([a, b, c], axis=-1)", (0, 1)),
    ],
)
@pytest.mark.parametrize("shape", [(500, 4), (30, 200)])
def test_sum_of_stack_matches_sum_of_materialised_array(formula, axes, shape):
    a, b, c = np.random.default_rng(2).normal(size=(3, *shape))
    expected = compute_documented_sum(eval(formula, {"stack": np.stack}, {"a": a, "b": b, "c": c}), axes)
    assert_same(fw.compile(f"sum({formula}, axis={axes})")(a, b, c), expected)


def test_selecting_a_product_changes_no_bits():
    x = np.random.default_rng(3).uniform(0.99, 1.01, 20_000).astype(np.float32)
    kernel = fw.compile("return prod(x), mean(exp(float64(x)) / sin(x)), x * 2")
    assert_same(kernel.select(0)(x), kernel(x)[0])
    assert_same(kernel.select(1)(x), kernel(x)[1])
