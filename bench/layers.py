"""The layers of transformers, each way, beside PyTorch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import minitensor as mt

from .arena import Arena
from .cases import Case
from .method import OURS, Call
from .peers import torch

Shape = tuple[int, ...]


@dataclass
class Layer(Case):
    name: str
    shapes: list[Shape]
    function: Callable[..., Any]  # of a library's functions, and the operands
    has_gradients: bool = False  # then it runs both ways
    multiplications: float = 0  # of the forward pass, if they and not memory are its limit

    def __str__(self) -> str:
        return (
            f"{self.name}, {'×'.join(map(str, self.shapes[0]))}"
            + ", both ways" * self.has_gradients
        )

    def rate(self, seconds: float) -> str:
        if self.multiplications:
            work = (7 if self.has_gradients else 2) * self.multiplications
            return f"{1e-9 * work / seconds:.0f} GFLOP/s"
        sizes = [math.prod(shape) for shape in self.shapes]
        return f"{4e-9 * (sum(sizes) + sizes[0] * (1 + 3 * self.has_gradients)) / seconds:.1f} GB/s"

    def call(self, functions: Any, operands: list[Any], seed: Any) -> Call:
        forward = partial(self.function, functions, *operands)
        if not self.has_gradients:
            return forward
        for t in operands:
            t.requires_grad = True

        def both() -> Any:
            for t in operands:
                t.grad = None
            forward().backward(seed)
            return operands[0].grad

        return both

    def contenders(self, arena: Arena) -> dict[str, Call]:
        *operands, seeds = (arena.operands(shape) for shape in (*self.shapes, self.shapes[0]))
        libraries = {OURS: mt, "PyTorch": torch.nn.functional}
        wide = [each["PyTorch"].double() for each in operands]
        exact = self.call(libraries["PyTorch"], wide, seeds["PyTorch"].double())
        wanted = arena.result(exact).double()
        calls = {
            name: self.call(library, [each[name] for each in operands], seeds[name])
            for name, library in libraries.items()
        }
        for name, call in calls.items():
            arena.check(name, self, (arena.result(call) - wanted).norm() / wanted.norm(), 1e-5)
        return calls


def attention(f: Any, q: Any, k: Any, v: Any, is_causal: bool = False) -> Any:
    return f.scaled_dot_product_attention(q, k, v, is_causal=is_causal)


def suite() -> list[Layer]:
    cases = []
    for both in False, True:
        for shape in (1024, 768), (4096, 4096):
            row = shape[1:]
            cases += [
                Layer(
                    "layer norm",
                    [shape, row, row],
                    lambda f, x, w, b: f.layer_norm(x, w.shape, w, b),
                    both,
                ),
                Layer(
                    "RMS norm", [shape, row], lambda f, x, w: f.rms_norm(x, w.shape, w, 1e-6), both
                ),
                Layer("GELU", [shape], lambda f, x: f.gelu(x), both),
                Layer("SiLU", [shape], lambda f, x: f.silu(x), both),
            ]
        for heads in (1, 12, 512, 64), (8, 12, 128, 32), (1, 8, 4096, 64):
            count = 2 * math.prod(heads) * heads[2]
            cases += [
                Layer("attention", [heads] * 3, attention, both, count),
                Layer(
                    "causal attention",
                    [heads] * 3,
                    partial(attention, is_causal=True),
                    both,
                    count / 2,
                ),
            ]
    return [
        *cases,
        Layer("attention to 2,048 keys", [(1, 12, 1, 64), *[(1, 12, 2048, 64)] * 2], attention),
        Layer("top 50", [(50_000,)], lambda f, x: (mt if f is mt else torch).topk(x, 50).values),
        Layer("sort", [(10**6,)], lambda f, x: mt.sort(x) if f is mt else torch.sort(x).values),
        Layer(
            "argsort", [(10**6,)], lambda f, x: (mt if f is mt else torch).argsort(x, stable=True)
        ),
    ]


def attention_megabytes(length: int) -> float:
    """What the allocator held at the most, beyond the operands and the result."""
    q, k, v, out = mt.random.normal((4, 1, 8, length, 64), seed=1)
    mt.trim_memory()
    mt.reset_peak_memory()
    mt.scaled_dot_product_attention(q, k, v, out=out)
    stats = mt.memory_stats()
    return (stats["peak"] - stats["in_use"]) / 1e6
