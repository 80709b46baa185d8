"""Matrix and tensor products, compared with NumPy. Small integers make every order of summation exact."""

import numpy as np
import pytest
from oracle import check_expressions, make_small_integers

import fusewise as fw

OPERANDS = {
    "v": make_small_integers(3, seed=1),
    "m": make_small_integers((3, 3), seed=2),
    "p": make_small_integers((50, 3), seed=3),
    "t": make_small_integers((2, 3, 4), seed=4),
}


def test_matmul():
    check_expressions(
        [
            *("v @ v", "p @ v", "v @ p.T", "p @ m.T", "p.T @ p", "m @ t", "v @ t", "2 * p @ m @ v + 1"),
            *("p[:, None, None] @ t", "p[:, :0] @ m[:0]", "p[:0] @ m", "-p[:, :1] @ m[:1]"),
            *("matvec(m, p)", "vecmat(p, m)", "vecdot(p, v)", "vecdot(t, m[:, :1], axis=-2)"),
            *("p @ p", "p @ v[:1]", "2 @ v", "p[:, None] @ t", "matvec(v, v)", "vecdot(p, v[:1])"),
        ],
        **OPERANDS,
    )


def test_dot_and_tensordot():
    check_expressions(
        [
            *("dot(v, v)", "p.dot(t)", "dot(2, p)", "inner(p, m)", "inner(v, 2.5)", "vdot(p, p.T)"),
            *("tensordot(p, m, 1)", "tensordot(v, m, 0)", "tensordot(m, m)", "tensordot(t, p, (1, -1))"),
            "tensordot(t, t.T, ([0, 2], [2, 0]))",
            *(
                "dot(p, p)",
                "inner(t, v)",
                "vdot(p, m)",
                "tensordot(t, m)",
                "tensordot(m, m, ([0, 0], [0, 1]))",
            ),
        ],
        **OPERANDS,
    )


def test_einsum():
    check_expressions(
        [
            *(
                "einsum('ii', m)",
                "einsum('ii->i', m)",
                "einsum('ba', p)",
                "einsum('aB', p)",
                "einsum('i', v)",
            ),
            *("einsum('ij->', p)", "einsum('ij, ij -> i', p, p)", "einsum('ij,kj', p, m, optimize=True)"),
            *(
                "einsum('ni,ij,nj->n', p, m, p)",
                "einsum('...j,j', p, v)",
                "einsum('i...,...->...i', t, v[:, None])",
            ),
            *("einsum(',i', 2, v)", "einsum('i,i', v, v[:1])", "einsum('i,j', v, -v)"),
            *(
                "einsum('ii', p)",
                "einsum('i', p)",
                "einsum('i,i', v)",
                "einsum('i->j', v)",
                "einsum('i->ii', v)",
            ),
            *("einsum('...i->i', p)", "einsum('i.', v)", "einsum('ij,ij', p, m)"),
            "einsum('i,i', v, v, dtype=np.float32)",
        ],
        **OPERANDS,
    )


@pytest.mark.parametrize(
    ("first", "second"), [("bool", "bool"), ("int8", "int8"), ("uint8", "int8"), ("float16", "float16")]
)
def test_dtypes(first, second):
    a = (make_small_integers((20, 30), "int64") // 4 * 9).astype(first)
    b = make_small_integers(30, "int64", seed=1).astype(second)
    check_expressions(["a @ b", "dot(2.0, a)", "einsum('ij->j', a)"], a=a, b=b)


@pytest.mark.parametrize("source", ["a @ a", "dot(a, a)", "einsum('ij,jk', a, a)"])
def test_large_matrix_product_is_refused(source):
    with pytest.raises(fw.Error, match="large matrix product"):
        fw.compile(source)(np.ones((100, 100)))
