"""Times pointwise and normalisation blocks under `torch.compile`, with fusewise and with TorchInductor."""

import argparse
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from backend_timing import compare_backends
from fusewise.torch import compile_graph

WIDTH = 512
BLOCKS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "bias_gelu": lambda x, y, w: functional.gelu(x + w),
    "swiglu": lambda x, y, w: functional.silu(x) * y,
    "residual_norm": lambda x, y, w: functional.layer_norm(x + y, (WIDTH,), w, w),
    "rms_norm": lambda x, y, w: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * w,
    "masked_softmax": lambda x, y, w: functional.softmax((x * 0.125).masked_fill(y > 1, -1e9), -1),
}


def compile_block(
    block: Any, row_count: int, has_backward: bool, backend: str
) -> Callable[[], Sequence[Any]]:
    torch.manual_seed(0)
    torch._dynamo.reset()
    shapes = (row_count, WIDTH), (row_count, WIDTH), (WIDTH,)
    x, y, w = (torch.randn(shape, requires_grad=has_backward) for shape in shapes)
    function = torch.compile(
        block, backend=compile_graph if backend == "fusewise" else backend, dynamic=False
    )
    cotangent = y.detach()
    if has_backward:
        return lambda: torch.autograd.grad(function(x, y, w), (x, y, w), cotangent, allow_unused=True)[:1]
    return lambda: [function(x, y, w)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 20_000])
    parser.add_argument("--backward", action="store_true", help="time the forward and the backward pass")
    options = parser.parse_args()
    torch.compile(torch.sin, backend="aot_eager")(torch.ones(1))  # imports what both back ends share
    models = {
        f"{name} {row_count * WIDTH:,}": functools.partial(compile_block, block, row_count, options.backward)
        for row_count in options.rows
        for name, block in BLOCKS.items()
    }
    compare_backends(models, ["fusewise", "inductor"], 1e-4)


if __name__ == "__main__":
    main()
