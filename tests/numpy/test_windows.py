"""Sliding windows, convolutions and correlations agree with NumPy."""

import numpy as np
import pytest
from oracle import check_expressions, check_formula, make_small_integers

import fusewise as fw

WINDOWS = "np.lib.stride_tricks.sliding_window_view"
MODES = ["valid", "same", "full"]


def test_window_views():
    arguments = [
        "v, 3",
        "v, 40",
        "v, 0",
        "v, 41",
        "v, -1",
        "m, (2, 3)",
        "m, 3",
        "m, 4, 0",
        "m, (2, 3), (1, 1)",
    ]
    check_expressions(
        [f"{WINDOWS}({text})" for text in [*arguments, "m, 2, 2", "v[::-2] * 2, 5"]],
        v=make_small_integers(40),
        m=make_small_integers((9, 12), "int16"),
    )


@pytest.mark.parametrize("length", [3, 16, 70])
def test_reductions_of_windows(length):
    x = make_small_integers(200)
    x[100] = np.nan
    check_expressions([f"{WINDOWS}(x, {length}).{name}(axis=-1)" for name in ["mean", "max", "argmin"]], x=x)


def test_factored_windows():
    """The lengths have remainders, and 300 needs three levels."""
    check_expressions(
        [
            f"{WINDOWS}(i, 300).sum(-1)",
            f"{WINDOWS}(i[::-1], 23).min(-1)",
            f"({WINDOWS}(i, 17) > 8).any(-1)",
            f"np.nansum({WINDOWS}(np.where(i > 5, np.nan, i), 19) ** 2, axis=1)",
            f"{WINDOWS}(i * -0.0, 20).sum(-1)",
            f"{WINDOWS}(m, (5, 18)).sum((2, 3))",
            f"({WINDOWS}(m, 17, 0) * m[0, :, None]).sum(-1)",
            f"({WINDOWS}(m, (4, 5)) * m[:4, :5]).sum((2, 3))",
        ],
        i=make_small_integers(400, "int8"),
        m=make_small_integers((50, 56), "float32"),
    )


def test_moving_variance_of_values_with_a_large_mean():
    check_formula(f"{WINDOWS}(x, 16).var(-1)", x=make_small_integers(100) + 1e9)


@pytest.mark.parametrize(("length", "addition_count"), [(16, 16), (100, 19), (256, 31)])
def test_moving_sums_share_blocks(length, addition_count):
    report = fw.compile(f"{WINDOWS}(x, {length}).sum(-1)").explain(np.ones(1000))
    graph = report.ir("slide_windows")
    assert (graph.count("reduce_sum"), graph.count("= add ")) == (0, addition_count)


def test_reductions_of_image_windows():
    check_expressions(
        [
            f"{WINDOWS}(np.pad(m, 1, 'edge'), (3, 3)).max(axis=(2, 3))",
            f"{WINDOWS}(m, (4, 4))[::2, ::2].sum((2, 3))",
        ],
        m=make_small_integers((20, 30), "float32"),
    )


@pytest.mark.parametrize("weight_count", [1, 4, 70])
def test_modes_and_operand_orders(weight_count):
    calls = ["convolve(x, w", "correlate(x, w", "correlate(w, x"]
    check_expressions(
        [f"np.{call}, '{mode}')" for call in calls for mode in MODES],
        x=make_small_integers(100),
        w=make_small_integers(weight_count, seed=1),
    )


def test_short_kernels_add_in_the_order_of_numpy():
    random = np.random.default_rng(0)
    check_formula("np.convolve(x, w, 'valid')", x=random.normal(size=100), w=random.normal(size=11))


def test_edges_do_not_multiply_infinite_weights_by_zero():
    check_formula("np.convolve(x, w)", x=np.arange(1.0, 30), w=np.array([np.inf, 1, 2, np.inf]))


def test_dtypes_and_errors():
    check_expressions(
        [
            "np.convolve(i * 9, i[:3], 'same')",
            "np.convolve(i > 5, i[:3] > 0)",
            "np.correlate(h, h[:5])",
            "np.convolve(h, [0.25, 0.5, 0.25], mode=0)",
            "np.convolve(2, i)",
            "np.correlate(2, i)",
            "np.convolve(i, i[:0])",
            "np.convolve(i[None], i)",
            "np.convolve(i, i, 'wrap')",
        ],
        i=make_small_integers(40, "int8"),
        h=make_small_integers(40, "float16") * 3,
    )
