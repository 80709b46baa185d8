"""Reshapes, joins, padding, grids and finite differences have NumPy's bits, dtypes, shapes and errors."""

import numpy as np
import pytest
from oracle import assert_same, check_expressions, check_formula, evaluate_with_numpy, make_small_integers

import fusewise as fw


def make_floats(shape, dtype="float64", seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


ARRAYS = {
    "v": make_floats(13),
    "m": make_floats((11, 14), seed=1),
    "t": make_floats((2, 3, 10), "float32"),
    "i": make_small_integers(13, "int8"),
    "e": np.zeros((0, 3)),
    "s": np.float32(2.5),
}


def check_lines(text, ulp=0, **inputs):
    """Checks each expression in `text`, which separates them by line breaks and semicolons."""
    expressions = [part.strip() for part in text.replace(";", "\n").splitlines() if part.strip()]
    check_expressions(expressions, ulp, **(ARRAYS | inputs))


def test_reshape():
    check_lines("""
        m.reshape(7, 22); m.T.reshape(-1); m[:, :10].reshape(11, 2, 5) * 2; np.reshape(m, (22, 7), order='F')
        (t + 1).ravel('F'); t[:, ::-1].flatten(); v.ravel('K'); s.reshape(1, 1); v[:1].reshape(())
        e.reshape(3, 0, 2); m.reshape(-1, 5); m.reshape(-1, -1); m.reshape(3, 3); e.reshape(0, -1)
        m.reshape(154.0); m.ravel('X'); np.reshape(m, -1, order='K'); np.atleast_1d(s); np.atleast_2d(v)
        np.atleast_3d(v); np.atleast_3d(s, m)[1]
    """)


def test_flips_and_rotations():
    check_lines("""
        np.fliplr(m); np.flipud(m); np.fliplr(v); np.flipud(s); t.mT; v.mT; np.rot90(m); np.rot90(m, 2)
        np.rot90(t, -1, (2, 0)); np.rot90(v); np.rot90(m, 1, (0, -2)); np.rot90(m, 1, (0, 1, 2))
    """)


def test_moved_and_broadcast_axes():
    check_lines("""
        np.moveaxis(t, (0, 1), (-1, 0)); np.moveaxis(t, (0, 1), 2); np.broadcast_arrays(t, 1, s)[1]
        np.broadcast_arrays(v[:, None], i)[1]; np.broadcast_arrays(m, v)[0]
    """)


def test_concatenate():
    check_lines("""
        np.concatenate([v, i, v[:0], [1, 2]]) * 2; np.concat((m, m[:, :3] + 1), -1)
        np.concatenate([m, m[:1]]); np.concatenate([t, 1.5, s], axis=None); np.concatenate(t, axis=1)
        np.concatenate([e, e], 1); np.concatenate([i, i], dtype=np.float32)
        np.concatenate([v, v], dtype=np.int64); np.concatenate([s, s]); np.concatenate([v, m])
        np.concatenate([m, m.T]); np.concatenate([v, v], 1); np.concatenate(()); np.hstack([s, v, 1])
        np.hstack([m[:, :2], m[:, 5:6]]); np.vstack([v, i]); np.dstack([m, -m])
        np.column_stack([v, i, m.T[:13, :2]]); np.append(i, 1); np.append(m, m[:2], axis=0)
        np.append(m, v, axis=0); np.stack(t, axis=1); np.stack([i, i], dtype=np.int32)
    """)


def test_split():
    check_formula("a, b = np.split(m, 2, axis=1)\nreturn a * b", **ARRAYS)
    check_formula("a, b, c, d = np.split(v, [5, 2, -3])\nreturn a, b, c, d", **ARRAYS)
    check_lines("""
        np.array_split(v, 3)[0]; np.array_split(v, 3)[2]; np.array_split(v, 20)[19]; np.split(v, 2)[0]
        np.array_split(v, 0)[0]; np.hsplit(m, 7)[1]; np.hsplit(v, [20])[0]; np.vsplit(t, 2)[1]
        np.dsplit(t, 2)[1]; np.vsplit(v, 1)[0]; np.unstack(t, axis=1)[2]
    """)


def test_roll():
    check_lines("""
        np.roll(v, 1); np.roll(v, -30); np.roll(v, 13); np.roll(m, 17); np.roll(m, (1, -2), (0, 1))
        np.roll(s, 1); np.roll(m, 2, (0, 0)); np.roll(m, (1, 2), 1); np.roll(t, 1, (0, 1, 2))
        np.roll(m[:, :3], 1, 1); np.roll(e, 1, 0); np.roll(m, 1, 2); np.roll(m, (1, 2, 3), (0, 1))
        np.roll(m, 1, 0) + np.roll(m, -1, 0) + np.roll(m, 1, 1) + np.roll(m, -1, 1) - 4 * m
    """)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(mode):
    check_lines(f"""
        np.pad(m, ((1, 2), (3, 0)), '{mode}'); np.pad(v, (12, 13), '{mode}')
        np.pad(v[:3], (17, 8), mode='{mode}'); np.pad(v[:1], 2, '{mode}'); np.pad(m[:2], [[5], [1]], '{mode}')
        np.pad(e, 1, '{mode}'); np.pad(v, 0, '{mode}')
        np.pad(e, ((0, 0), (1, 1)), '{mode}')
    """)


def test_pad_values():
    check_lines("""
        np.pad(m, 2, constant_values=((1, 2), (3, 4))); np.pad(m, 1, constant_values=(s, np.nan))
        np.pad(i, 1, constant_values=-2.7); np.pad(i, 1, constant_values=300)
        np.pad(i, 1, constant_values=np.nan); np.pad(i.view(np.uint8), 1, constant_values=-1)
        np.pad(v > 0, 1, constant_values=2); np.pad(v, -1); np.pad(v, 1.0); np.pad(m, (1, 2, 3))
        np.pad(v, 1, 'x'); np.pad(v, 1, 'edge', constant_values=1)
    """)


def test_tile_and_repeat():
    check_lines("""
        np.tile(v, 3); np.tile(v, (2, 1, 2)) + 1; np.tile(m, (2, 2)); np.tile(s, 2); np.tile(m, 0)
        np.tile(v, -1); np.repeat(v, 3) * 2; m.repeat(2, axis=0); np.repeat(m, [2], 1); np.repeat(s, 4)
        np.repeat(m, 2); v.repeat(0); np.repeat(v, -1); np.repeat(v, [1, 2]); np.repeat(m, 2, 2)
    """)


def test_repeat_with_counts():
    check_lines(
        "np.repeat(v, np.maximum(i, 0)); np.repeat(t, [0, 3, 0], 1); np.repeat(v, i); v.repeat(i * 0)"
    )


def test_grids():
    check_formula("x, y = np.meshgrid(v, i[:9])\nreturn x, y, x * y", **ARRAYS)
    check_formula("x, y, z = np.meshgrid(v, t, s, indexing='ij', sparse=True)\nreturn x, y, z", **ARRAYS)
    check_lines("""
        np.meshgrid(v, v, indexing='yx')[0]; np.indices((9, 10)); np.indices(m.shape, np.float32, True)[0]
        np.eye(9); np.eye(9, 12, -2, np.int8); np.eye(9, k=2**62); np.identity(0); np.eye(-1)
        np.tri(9, 12, 1, bool); np.tril(m, -1); np.triu(t, 2); np.triu(v); np.tril(s); np.diagonal(m, 5)
        t.diagonal(-1, 2, 1); m.diagonal(14); v.diagonal(); m.diagonal(0, 1, -1); np.diag(m, -2)
        np.diag(v, 2); np.diag(i, -1); np.diag(t); np.diag(i).trace()
    """)


def test_lengths_that_depend_on_the_data():
    check_lines("np.arange((v > 0).sum()); np.arange(0.5, len(v[v > 0])); np.linspace(0, 1, (v > 0).sum())")


def test_linspace():
    check_lines("""
        np.linspace(0.1, 7, 37); np.linspace(0, 1, 37, endpoint=False); np.linspace(s, 9.1)
        np.linspace(3, 4, 1); np.linspace(0, 1, 0); np.linspace(0, 1, -1); np.linspace(0, 1, 2.0)
        np.linspace(-5, 5, 17, dtype=np.int32); np.linspace(v, 1, 11, axis=1); np.linspace(i, 1, 11)
        np.linspace(0, 5e-323); np.linspace(np.inf, np.inf, 9); np.linspace(np.float16(0.1), 3, 11)
        np.linspace(0, s, retstep=True)[1]
    """)
    check_formula("np.linspace(a, b, n)", a=0.3, b=-7, n=23)
    check_formula("np.logspace(0, 3, 11)", ulp=2)


@pytest.mark.parametrize("edge_order", [1, 2])
def test_gradient(edge_order):
    check_lines(
        """
        np.gradient(m, ORDER)[0]; np.gradient(t, 0.3, axis=-1, ORDER); np.gradient(t, d, axis=2, ORDER)
        np.gradient(m, 2, x, ORDER)[1]; np.gradient(v, np.arange(13) * 3, ORDER); np.gradient(i, u, ORDER)
        np.gradient(v[:2], ORDER); np.gradient(v[:1], ORDER); np.gradient(m, x, ORDER)
        np.gradient(v, x, ORDER)
        """.replace("ORDER", f"edge_order={edge_order}"),
        d=np.float64(0.3),
        x=np.cumsum(np.abs(make_floats(14))),
        u=(200 - np.arange(13) ** 2).astype("uint8"),
    )


def test_diff_and_trapezoid():
    check_lines(
        """
        np.diff(i, prepend=0); np.diff(m, 2, 0, append=m[:2]); np.diff(v, prepend=v[-1], append=[1, 2])
        np.diff(s); np.diff(m, prepend=v); np.trapezoid(i); np.trapezoid(k, dx=0.5, axis=0)
        np.trapezoid(k, i); np.trapezoid(k, k); np.trapezoid(v[:1]); np.trapezoid(v, v[:5])
        """,
        k=make_small_integers((11, 13), "float32"),
    )


def test_vector_products():
    check_lines("""
        np.outer(v, i); np.outer(t, s); np.cross(m[:, :3], m[:, 3:6]); np.cross(t, i[:3], axisa=1, axisc=0)
        np.cross(t, t[::-1], axis=1); np.cross(v, v); np.cross(v[:3] > 0, v[:3] > 0)
    """)


def test_norm():
    k = make_small_integers((9, 10), "int16")
    check_lines(
        """
        np.linalg.norm(k); np.linalg.norm(k, 'fro', keepdims=True); np.linalg.norm(k, 2, 1)
        np.linalg.norm(k, 0, 0); np.linalg.norm(k, 1); np.linalg.norm(k, -np.inf, (1, 0))
        np.linalg.norm(i, 1); np.linalg.norm(v, np.inf); np.linalg.norm(e, np.inf, 0)
        np.linalg.norm(e, -np.inf, 0); np.linalg.norm(v, 'fro'); np.linalg.norm(k, 3); np.linalg.norm(t, 1)
        np.linalg.norm(k, axis=(0, 0))
        """,
        k=k,
    )
    check_lines("np.linalg.norm(k, 3, axis=1)", ulp=2, k=k)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("m.ravel('K')", "memory layout"),
        ("np.pad(m, 1, 'median')", "'median'"),
        ("np.pad(m, 1, 'reflect', reflect_type='odd')", "'odd'"),
        ("np.linalg.norm(m, 2)", "singular values"),
        ("np.array_split(m, 10**9)[0]", "at most 4096"),
        (
            "y = m\nif m > 0:\n    y = np.roll(m + 1, 1)\n    z = y + 1\n    y = np.roll(z, 1)\nreturn y",
            "each element",
        ),
    ],
)
def test_unsupported_calls_name_the_cause(source, message):
    with pytest.raises(fw.Error, match=message):
        fw.compile(source)(ARRAYS["m"])


@pytest.mark.parametrize(
    "source",
    [
        "np.roll(x, k) - x",
        "np.pad(x, k, 'reflect') * 2",
        "np.concatenate([x[k:], -x])",
        "np.linspace(0, k, len(x)) * x",
        "np.tril(np.outer(x, x), k)",
        "np.gradient(x, k)",
        "x[:k] * np.arange(k / 2, k, 0.5)",
    ],
)
def test_new_sizes_and_shifts_reuse_the_kernels(source):
    kernel = fw.compile(source)
    compilation_counts = []
    for size, k in [(300, 70), (340, 91)]:
        inputs = {"x": make_floats(size), "k": k}
        assert_same(kernel(**inputs), evaluate_with_numpy(source, inputs)[0], source)
        compilation_counts.append(fw.statistics().compilations)
    assert compilation_counts[0] == compilation_counts[1]


@pytest.mark.parametrize(
    "source",
    [
        "np.roll(m, 1, 0) + np.roll(m, -1, 0) + np.roll(m, 1, 1) + np.roll(m, -1, 1)",
        "p = np.pad(m, 1, 'reflect')\nreturn p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]",
        "a, b = np.gradient(m)\nreturn np.sqrt(a * a + b * b)",
        "np.concatenate([m, 2 * m]) + 1",
        "np.repeat(m[:, :50], 4, axis=1) * m",
        "np.tile(m[:10], (10, 1)) * m",
    ],
)
def test_index_maps_need_one_kernel_and_no_temporary(source):
    report = fw.compile(source).explain(np.ones((100, 200)))
    assert (report.kernels, report.temporary_bytes) == (1, 0)
