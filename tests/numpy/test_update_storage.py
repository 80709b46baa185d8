"""Buffer assignment for updates: what runs in place, what needs a temporary, and what a failure leaves."""

import numpy as np
import pytest

import fusewise as fw

SHAPE = (40, 50)


def make_grid(order="C"):
    return np.asarray(np.random.default_rng(0).integers(-9, 10, SHAPE), np.float64, order=order)


def run_in_numpy(statements, **inputs):
    variables = {name: np.copy(value) for name, value in inputs.items()}
    exec(statements, {"np": np}, variables)
    return variables["u"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("statements", "temporary_elements"),
    [
        ("u[3] = u[4] * 2", 0),
        ("u[1:-1, 1:-1] += 1", 0),
        ("u[:, 0] = u[:, -1]\nu[0] = 7", 0),
        ("u[::2] = u[1::2] + 1", 0),
        ("u[u > 0] *= 3", 0),
        ("u[0, 1:] = u[0, :-1]", 49),
        ("u[1:-1] = u[2:] + u[:-2]", 38 * 50),
    ],
)
def test_update_of_output_needs_at_most_its_own_elements(statements, temporary_elements, order):
    u, kernel = make_grid(order), fw.compile(statements + "\nreturn u")
    expected = run_in_numpy(statements, u=u)
    assert kernel.explain(u, out=u).temporary_bytes == 8 * temporary_elements
    np.testing.assert_array_equal(kernel(u), expected)
    np.testing.assert_array_equal(u, make_grid())
    assert kernel(u, out=u) is u
    np.testing.assert_array_equal(u, expected)


@pytest.mark.parametrize("statements", ["u[i] = 1", "np.add.at(u, i, 1)", "u[0] = 5\nu[1] = u[i].sum(0)"])
def test_index_out_of_range_leaves_output_unchanged(statements):
    u, kernel = make_grid(), fw.compile(f"def update(u, i):\n {statements.replace(chr(10), ';')}\n return u")
    indices = np.arange(1000) % 40
    indices[-1] = 40
    with pytest.raises(IndexError, match="index 40 is out of bounds for axis 0"):
        kernel(u, indices, out=u)
    np.testing.assert_array_equal(u, make_grid())
    np.testing.assert_array_equal(
        kernel(u, indices % 40, out=u), run_in_numpy(statements, u=make_grid(), i=indices % 40)
    )


def test_earlier_version_survives_an_update():
    u = make_grid()
    kernel = fw.compile("before = u.copy()\nu[0] = 1\nreturn before, u")
    before, after = kernel(u, out=(None, u))
    assert after is u
    np.testing.assert_array_equal(before, make_grid())
    np.testing.assert_array_equal(u, run_in_numpy("u[0] = 1", u=make_grid()))


@pytest.mark.parametrize("pieces", ["y[:1] = 0\ny[1:] = u[1:] * 2", "y[::2] = u[::2]\ny[1::2] = -u[1::2]"])
def test_filling_by_pieces_writes_each_element_once(pieces):
    u = make_grid()
    report = fw.compile(f"y = np.empty_like(u)\n{pieces}\nreturn y").explain(u)
    stored_rows = [line for line in report.ir().splitlines() if line.strip().startswith("store")]
    assert (len(stored_rows), report.temporary_bytes) == (2, 0)


@pytest.mark.parametrize(
    "formula",
    [
        "np.diff(u, prepend=0)",
        "np.repeat(u, 2, 1) + 1",
        "(u * 2).ravel().sum()",
        "np.roll(u * u, (1, 2), (0, 1))",
    ],
)
def test_index_maps_store_no_array(formula):
    u, kernel = make_grid(), fw.compile(formula)
    assert kernel.explain(u).temporary_bytes == 0
    np.testing.assert_array_equal(kernel(u), eval(formula))


def test_recomputed_value_reads_the_version_before_an_update():
    statements = """
wide = x.astype(np.int16)
first = wide.copy()
first[1:-1] = first[2:] + first[:-2]
first[0] = 0
second = first.copy()
second[-1] += 1
u = (second < first) | (wide <= 0)
total = first[2:] + first[:-2]
"""
    x = np.array([1, 8, -2, 3, -2, 3, 64, 0, -1, 0], np.int8)
    np.testing.assert_array_equal(
        fw.compile(statements + "return u, total")(x)[0], run_in_numpy(statements, x=x)
    )
