"""`torch.compile` with fusewise gives eager PyTorch's results, dtypes, strides and gradients."""

import pytest

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402

import fusewise.torch  # noqa: E402


@pytest.fixture
def regions(monkeypatch):
    """The regions that have run, none of them in PyTorch."""
    torch._dynamo.reset()
    torch.manual_seed(0)
    called_regions = []
    call = fusewise.torch.FusedRegion.__call__

    def record_call(region, *inputs):
        region.kernel(*map(fusewise.torch._to_array, inputs))
        called_regions.append(region)
        return call(region, *inputs)

    monkeypatch.setattr(fusewise.torch.FusedRegion, "__call__", record_call)
    return called_regions


def compile_function(function, **options):
    return torch.compile(function, backend=fusewise.torch.compile_graph, fullgraph=True, **options)


def assert_same_as_eager(function, *arguments, **options):
    actual, expected = compile_function(function, **options)(*arguments), function(*arguments)
    torch.testing.assert_close(actual, expected, check_stride=True, equal_nan=True)
    return actual, expected


def test_forward_and_backward_around_a_matrix_product(regions):
    def run_block(x, weight, bias):
        hidden = functional.gelu(functional.layer_norm(x, (8,), bias, bias) @ weight + bias)
        return functional.softmax(hidden, -1).square().mean()

    arguments = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(3, 5, 8), (8, 8), (8,)]
    ]
    actual, expected = assert_same_as_eager(run_block, *arguments)
    assert len(regions) == 2
    torch.testing.assert_close(
        torch.autograd.grad(actual, arguments), torch.autograd.grad(expected, arguments)
    )
    assert len(regions) == 4


def test_promotion_follows_pytorch(regions):
    def combine(small, half, wide):
        return (
            small * 2.5,
            small + wide,
            half * wide,
            small / small,
            (half * 3 > 0.3).sum(),
            small.sum(0),
            half.exp(),
        )

    small = torch.arange(-3, 3, dtype=torch.int8)
    for dtype in torch.float16, torch.bfloat16:
        assert_same_as_eager(combine, small, (small / 10).to(dtype), torch.tensor(1.5, dtype=torch.float64))
    assert len(regions) == 2


def test_dynamic_shapes_use_one_graph(regions):
    def center(x):
        return (x - x.mean(0)).view(-1)[1:] / x.shape[0]

    compiled = compile_function(center, dynamic=True)
    for shape in (4, 7), (9, 5):
        x = torch.randn(shape)
        torch.testing.assert_close(compiled(x), center(x))
    assert len(regions) == 2 and regions[0] is regions[1]


def test_strides_mutation_and_random_numbers(regions):
    def update(x, y):
        y.add_(x.T * 2)
        return x.T.relu(), torch.rand_like(y) * torch.rand_like(x.sin().sort().values).T

    x = torch.randn(4, 6)
    results = []
    for function in update, compile_function(update):
        torch.manual_seed(1)
        y = torch.ones(6, 4)
        results.append((function(x, y), y))
    torch.testing.assert_close(*results, check_stride=True)
    assert regions


def test_pytorch_runs_what_the_kernel_rejects():
    base = torch.tensor([1, 2, -1])
    assert_same_as_eager(lambda base, exponent: base**exponent + 1, base, torch.tensor([-1, -2, -3]))
