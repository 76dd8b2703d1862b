"""A GPT's training step, written once for both libraries."""

from collections.abc import Callable
from typing import Any

import minitensor as mt

from .method import Call

LAYERS, HEADS, WIDTH, BATCH, LENGTH, SYMBOLS = 6, 6, 384, 8, 256, 65


def network(nn: Any) -> Any:
    def block() -> Any:
        attention = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        return nn.ModuleList([attention, nn.Linear(WIDTH, WIDTH), mlp])

    head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, SYMBOLS))
    return nn.ModuleList(
        [
            nn.Embedding(SYMBOLS, WIDTH),
            nn.Embedding(LENGTH, WIDTH),
            *(block() for _ in range(LAYERS)),
            head,
        ]
    )


def stepper(
    modules: Any, optimizer: Any, functions: Any, split: Callable[[Any], Any], tokens: Any
) -> Call:
    words, places, *blocks, head = modules

    def loss() -> Any:
        x = words(tokens[:, :-1]) + places.weight
        for attention, output, mlp in blocks:
            q, k, v = (
                t.reshape(BATCH, LENGTH, HEADS, -1).permute(0, 2, 1, 3) for t in split(attention(x))
            )
            y = functions.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + output(y.permute(0, 2, 1, 3).reshape(x.shape))
            x = x + mlp(x)
        return functions.cross_entropy(head(x).reshape(-1, SYMBOLS), tokens[:, 1:].reshape(-1))

    def step() -> Any:
        optimizer.zero_grad()
        (result := loss()).backward()
        optimizer.step()
        return result.detach()

    return step


def start() -> tuple[Any, mt.Tensor]:
    mt.manual_seed(1)
    return network(mt.nn), mt.randint(0, SYMBOLS, (BATCH, LENGTH + 1))


def ours() -> Call:
    modules, tokens = start()
    return stepper(
        modules, mt.optim.AdamW(modules.parameters()), mt, lambda t: mt.split(t, 3, -1), tokens
    )


def theirs(share: Callable[[mt.Tensor], Any] | None = None) -> Call:
    """PyTorch, from the same weights."""
    import torch  # only here, so that it adds nothing to our memory

    share = share or torch.from_dlpack
    twin, tokens = start()
    tokens = share(tokens)
    modules = network(torch.nn).to(tokens.device)
    modules.load_state_dict({name: share(t.detach()) for name, t in twin.state_dict().items()})
    del twin
    mt.trim_memory()
    optimizer = torch.optim.AdamW(modules.parameters(), fused=True)
    return stepper(modules, optimizer, torch.nn.functional, lambda t: t.chunk(3, -1), tokens)
