"""The examples' networks with a batch each, as calls that take one step and give the loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import train_resnet
import train_unet
from training import descend, state_of

import minitensor as mt

from .method import Call

SGD = 0.01, 0.9, 0, 5e-4  # the rate, momentum, dampening and weight decay
ALONE = mt.distributed.Group()


@dataclass
class Model:
    """A depth of 0 is the U-Net."""

    depth: int
    batch: int
    side: int

    def __post_init__(self) -> None:
        generator = mt.random.Generator(1)
        mt.manual_seed(2)
        self.network = train_resnet.ResNet(self.depth) if self.depth else train_unet.UNet()
        if self.depth:
            self.x = generator.normal((self.batch, self.side, self.side, 3))
            self.y = generator.uniform(self.batch, 0, 10).astype(mt.int64)
        else:
            self.x, self.y = train_unet.draw(generator, self.batch, self.side)

    def ours(self, group: mt.distributed.Group = ALONE) -> Call:
        parameters = self.network.parameters()
        optimizer = mt.optim.SGD(parameters, *SGD) if self.depth else mt.optim.Adamax(parameters)
        return lambda: descend(group, optimizer, self.network.loss(self.x, self.y))

    def theirs(self, layout: str, share: Callable[[mt.Tensor], Any] | None = None) -> Call:
        """PyTorch, on copies of the weights as they are now."""
        import torch  # only here, so that it adds nothing to our memory

        from . import training_peers as peers

        form = torch.channels_last if layout == "NHWC" else torch.contiguous_format
        share = share or torch.from_dlpack
        weights = peers.converted({k: share(t) for k, t in state_of(self.network).items()}, form)
        x, y = share(self.x), share(self.y)
        x, y = (
            t.permute(0, 3, 1, 2).clone(memory_format=form) if t.ndim > 1 else t for t in (x, y)
        )
        if not self.depth:
            adamax = torch.optim.Adamax(peers.parameters(weights))
            return lambda: peers.step(adamax, lambda: peers.unet_loss(weights, x, y))
        sgd = torch.optim.SGD(peers.parameters(weights), *SGD, fused=True)
        return lambda: peers.step(sgd, lambda: peers.resnet_loss(weights, x, y))
