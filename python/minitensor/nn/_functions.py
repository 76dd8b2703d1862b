"""The layers without weights. Most are a function, and keep its other arguments."""

from __future__ import annotations

import minitensor as mt

from .. import _options
from ._module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._types import Shape


class _Function(Module):
    _function: Callable[..., mt.Tensor]

    def __init__(self, *arguments: Any, inplace: bool = False, **keywords: Any) -> None:
        """PyTorch's `inplace` changes no result, and is ignored."""
        self._arguments, self._keywords = arguments, keywords

    def forward(self, *inputs: mt.Tensor) -> mt.Tensor:
        return type(self)._function(*inputs, *self._arguments, **self._keywords)


def _layer(name: str, function: Callable[..., mt.Tensor]) -> type[_Function]:
    return type(
        name, (_Function,), {"_function": function, "__doc__": f"`{function.__name__}` as a layer."}
    )


ReLU = _layer("ReLU", mt.relu)
ReLU6 = _layer("ReLU6", mt.relu6)
LeakyReLU = _layer("LeakyReLU", mt.leaky_relu)
ELU = _layer("ELU", mt.elu)
GELU = _layer("GELU", mt.gelu)
SiLU = _layer("SiLU", mt.silu)
Mish = _layer("Mish", mt.mish)
Sigmoid = _layer("Sigmoid", mt.sigmoid)
Tanh = _layer("Tanh", mt.tanh)
Softplus = _layer("Softplus", mt.softplus)
Hardsigmoid = _layer("Hardsigmoid", mt.hardsigmoid)
Hardswish = _layer("Hardswish", mt.hardswish)
Softmax = _layer("Softmax", mt.softmax)
LogSoftmax = _layer("LogSoftmax", mt.log_softmax)
Upsample = _layer("Upsample", mt.interpolate)
MaxPool1d = _layer("MaxPool1d", mt.max_pool1d)
MaxPool2d = _layer("MaxPool2d", mt.max_pool2d)
MaxPool3d = _layer("MaxPool3d", mt.max_pool3d)
AvgPool1d = _layer("AvgPool1d", mt.avg_pool1d)
AvgPool2d = _layer("AvgPool2d", mt.avg_pool2d)
AvgPool3d = _layer("AvgPool3d", mt.avg_pool3d)
CrossEntropyLoss = _layer("CrossEntropyLoss", mt.cross_entropy)
BCEWithLogitsLoss = _layer("BCEWithLogitsLoss", mt.binary_cross_entropy_with_logits)
MSELoss = _layer("MSELoss", mt.mse_loss)
L1Loss = _layer("L1Loss", mt.l1_loss)
HuberLoss = _layer("HuberLoss", mt.huber_loss)


class Identity(Module):
    def forward(self, x: Any) -> Any:
        return x


class Flatten(Module):
    def __init__(self, start_axis: int = 1, end_axis: int = -1) -> None:
        self.start_axis, self.end_axis = start_axis, end_axis

    def forward(self, x: mt.Tensor) -> mt.Tensor:
        return mt.flatten(x, self.start_axis, self.end_axis)


class Dropout(Module):
    """It draws from the default generator, and only in training."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p = p

    def forward(self, x: mt.Tensor) -> mt.Tensor:
        return mt.dropout(x, self.p, self.training)


class AdaptiveAvgPool2d(Module):
    """The means of windows that cover [N, C, H, W] with `output_size` of them."""

    def __init__(self, output_size: Shape) -> None:
        self.output_size = _options.by_axis("output_size", output_size, 2)

    def forward(self, x: mt.Tensor) -> mt.Tensor:
        if self.output_size == (1, 1):
            return x.mean((-2, -1), keepdims=True)
        for count in self.output_size[::-1]:
            size = x.shape[-1]
            x = mt.stack(
                [
                    x[..., i * size // count : -(-(i + 1) * size // count)].mean(-1)
                    for i in range(count)
                ],
                -2,
            )
        return x
