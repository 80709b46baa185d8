"""Boolean masks: compaction, lazy masked values, masked reductions and masked assignment."""

import numpy as np
import pytest
from oracle import check_expressions, check_formula, evaluate_with_fusewise, make_small_integers

import fusewise as fw

X = make_small_integers((5, 7))
Y = make_small_integers((5, 7), "float32", 1)
CUBE = make_small_integers((5, 7, 3), "int16", 2)
INPUTS = {"x": X, "y": Y, "c": CUBE, "m": X > 0, "rows": X[:, 0] > -3, "columns": X[0] > -3}


def check_each(expressions, ulp=0, **inputs):
    """Gives each expression its own kernel, since a formula is typed again for each compaction."""
    for expression in expressions:
        check_expressions([expression], ulp, **inputs)


def count_compactions(source, **inputs):
    kernel = fw.compile(source)
    report = kernel.explain(*(inputs[name] for name in kernel.input_names))
    return report.ir("fuse").count("compact")


def test_masks_as_subscripts():
    keys = ["m", "rows", ":, columns", "m, 0", "rows, 1:, -1", "0, columns", "None, m", "m[:, 0], :, 0"]
    keys += ["..., [True, False, True]", "rows, :, [1]", "True", "0, False", "m.T", "m, m", "x > 99", "m, :0"]
    check_each(
        [f"c[{key}]" for key in keys] + ["x[m]", "x.T[m.T]", "x[:0][m[:0]]", "x[0, 0][m[0, 0]]"], **INPUTS
    )


def test_elementwise_operations_on_masked_values():
    texts = ["-x[m] * y[m] + 1", "c[m] * [1, 2, 3]", "c[m] * x[m][:, None]", "divmod(c[m], 4)[1][:, 0]"]
    texts += ["where(x[m] > 3, y[m], 0)", "select([x[m] > 5, y[m] > 0], [x[m], 1], -1)", "x[m] + x[~m][:1]"]
    texts += ["x[m] + x.T[m.T]", "x[m] + ones(m.sum())", "x[m] + x[0]", "x[m][y[m] > 0]", "c[m][c[m] > 0]"]
    texts += [
        "zeros_like(y[m])",
        "x[m][::-2]",
        "x[m][0]",
        "stack([x[m], y[m]])",
        "c[x > 99].astype(int8) + 300",
    ]
    check_each(texts, **INPUTS)


def test_a_result_returned_twice_and_an_output():
    check_formula("x[m], x[m], x[~m]", x=X, m=X > 0)
    output = np.empty(np.count_nonzero(X > 0), "float32")
    fw.compile("x[x > 0]")(X, out=output)
    assert np.array_equal(output, X[X > 0])


def test_excluded_elements_raise_no_error():
    i = np.array([0, 99, 3, -1, -99, 4, 2])
    texts = [
        "x[0][i[abs(i) < 5]]",
        "x[i[abs(i) < 5], i[abs(i) < 5]]",
        "c[:, i[abs(i) < 5]]",
        "2 ** i[i >= 0]",
    ]
    texts += ["x[0][i[i > 0]]", "2 ** i[i < 4]"]
    check_each(texts, i=i, **INPUTS)


def test_masked_reductions():
    names = [
        "sum",
        "mean",
        "var",
        "std",
        "min",
        "max",
        "ptp",
        "argmin",
        "argmax",
        "any",
        "all",
        "count_nonzero",
    ]
    check_expressions([f"np.{name}(x[m] - 1)" for name in names] + ["prod(x[x > 6])"], ulp=4, **INPUTS)
    texts = ["c[m].sum(axis=0)", "c[m].max(axis=0, keepdims=True)", "c[m].argmin(axis=0)", "c[m].argmax()"]
    texts += ["c[m].sum(axis=-1).max()", "c[:, columns].min(axis=(0, 1))", "c[m].mean(axis=2)", "m[m].all()"]
    texts += ["len(c[m])", "c[m].size", "c[m].ndim", "c[:, columns].shape[1]", "(x[m] - x[m].mean()).max()"]
    check_expressions([*texts, "average(x[m], weights=y[m] + 10)"], ulp=2, **INPUTS)


def test_masked_reductions_of_special_values():
    x = np.array([np.nan, -np.inf, 5, -np.inf, np.nan, 2, np.inf])
    names = ["nansum", "nanmean", "nanvar", "nanmax", "nanmin", "max", "argmax", "argmin", "sum", "all"]
    for selected in [[1, 3], [2, 4, 5], [4], []]:
        mask = np.isin(np.arange(7), selected)
        check_expressions([f"np.{name}(x[m])" for name in names], x=x, m=mask)


def test_empty_reduction_in_an_untaken_branch_raises_no_error():
    source = "v = x[x > 99]\nreturn v.max() if len(v) > 0 else -1.0"
    check_formula(source, x=X)
    check_formula(source, x=X[:0])
    check_formula(source, x=X * 20)


def test_reductions_and_assignments_do_not_compact():
    assert count_compactions("x[x > 0]", x=X) == 1
    assert count_compactions("v = x[x > 0]\nreturn exp(v[v < 5]).std() / len(v)", x=X) == 0
    assert count_compactions("i, j = nonzero(x)\nz = x * 2\nz[i, j] += y[i, j]\nreturn z", x=X, y=Y) == 0


def test_where_and_initial():
    texts = ["x.sum(where=m)", "y.sum(0, where=columns, initial=2)", "c.prod(2, where=c > 7, initial=2.5)"]
    texts += [
        "x.max(1, where=x > 8, initial=-1)",
        "x.max(where=m)",
        "c[:0].min(initial=3)",
        "x.mean(0, where=m)",
    ]
    texts += ["x.var(where=m, ddof=1)", "m.all(1, where=y > 5)", "x.any(where=False)", "x.sum(where=x)"]
    texts += [
        "x.sum(where=rows)",
        "c.max(initial=10**6)",
        "x[x > 99].max(initial=0)",
        "nanmin(x, initial=-99)",
    ]
    check_expressions(texts, ulp=4, **INPUTS)


def test_nonzero_and_its_relatives():
    texts = ["nonzero(x)[1]", "where(m)[0]", "x[where(m)]", "c[m.nonzero()]", "x[nonzero(m)[::-1][1]]"]
    texts += [
        "flatnonzero(m.T)",
        "argwhere(m)",
        "argwhere(x[0, 0])",
        "nonzero(x[0, 0])[0]",
        "array(where(m))",
    ]
    texts += ["compress(rows, c, axis=0)", "c.compress([0, 1], 2)", "compress(columns, x)", "compress(m, x)"]
    texts += [
        "compress([1, 0, 1, 0], c, -1)",
        "compress([1, 0, 1, 1], c, -1)",
        "extract(m, y)",
        "extract(m, y.T)",
    ]
    check_each([*texts, "where(m, x)"], **INPUTS)


@pytest.mark.parametrize("source", ["nonzero(m)", "where(m)"])
def test_returning_the_tuple_of_nonzero_is_refused(source):
    with pytest.raises(TypeError, match="number of results"):
        evaluate_with_fusewise(source, {"m": X[0]})


@pytest.mark.parametrize(
    "statement",
    [
        "z[m] = 2.7",
        "z[m] = c[m] * x[m][:, None]",
        "z[m] += c[m] // 2",
        "z[m] = [1, 2, 3]",
        "z[z > 0] = cumsum(c[c > 0])",
        "z[z > 0] = arange(5)",
        "z[z > 0] = arange(500)",
        "z[z > 0] = []",
        "z[z > 99] = []",
        "z[z > 0] = ones((1, 1))",
        "z[m] = flip(c[m])",
        "z[:, columns] = c[:, ::-1][:, columns[::-1]]",
        "z[m, 0] = y[m]",
        "z[rows, :, 1] = x[0]",
        "z[where(rows)[0] - 1] = c[rows]",
        "z[m, c[m][:, 0] % 3] = x[m]",
        "z[m.T] = 0",
        "z[x > 99] = 10**6",
        "z = z[m]\nz[z > 0] = 0\nz[:, 1] += c[m, 2]\nz += 1",
        "z = z[m]\nz[0] = 7",
        "for n in range(3):\n    active = z < 5\n    z[active] = z[active] * 2 + c[active]",
    ],
)
def test_masked_assignment(statement):
    check_expressions([f"z = c.copy()\n{statement}\nreturn z"], **INPUTS)


@pytest.mark.parametrize("key", ["x[:, 0] > 0", "[0, 1], [1, 2]"])
def test_subscripts_that_differ_in_xarray_are_refused(key):
    xarray = pytest.importorskip("xarray")
    with pytest.raises(fw.UnsupportedError, match="asarray"):
        fw.compile(f"x[{key}].sum()")(xarray.DataArray(X))


def test_new_count_of_selected_rows_needs_no_plan():
    kernel, points = fw.compile("p[p[:, 0] < limit] * 2"), np.arange(60.0).reshape(20, 3)
    kernel(points, 30.0)
    plan_count = fw.statistics().plans
    for limit in (0.0, 1.0, 7.0, 100.0):
        np.testing.assert_array_equal(kernel(points, limit), points[points[:, 0] < limit] * 2, strict=True)
    assert fw.statistics().plans == plan_count
