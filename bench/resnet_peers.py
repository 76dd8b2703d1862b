"""ResNet for the peers. Run as a program, it classifies once with PyTorch, for its peak memory."""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

# The blocks in each stage, and whether they are bottlenecks.
DESIGNS = {18: ((2, 2, 2, 2), False), 50: ((3, 4, 6, 3), True)}


def normalised(inputs: int, outputs: int, kernel: int, stride: int) -> tuple[nn.Module, nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return conv, nn.BatchNorm2d(outputs)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, is_bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if is_bottleneck else width
        layers = [(inputs, width, 3, stride), (width, width, 3, 1)]
        if is_bottleneck:
            layers = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        self.layers = [normalised(*layer) for layer in layers]
        for number, (conv, norm) in enumerate(self.layers, 1):
            self.add_module(f"conv{number}", conv)
            self.add_module(f"bn{number}", norm)
        projects = stride > 1 or inputs != self.outputs
        self.downsample = nn.Sequential(
            *normalised(inputs, self.outputs, 1, stride) if projects else ()
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x
        for conv, norm in self.layers[:-1]:
            y = norm(conv(y)).relu_()
        conv, norm = self.layers[-1]
        y = norm(conv(y))
        return y.add_(self.downsample(x)).relu_()


class ResNet(nn.Module):
    """It has torchvision's names for its parameters, and makes the same calls."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        counts, is_bottleneck = DESIGNS[depth]
        self.conv1, self.bn1 = normalised(3, 64, 7, 2)
        self.stages, channels = [], 64
        for stage, count in enumerate(counts):
            blocks = nn.Sequential()
            for index in range(count):
                block = Block(channels, 64 << stage, 2 if stage and not index else 1, is_bottleneck)
                blocks.append(block)
                channels = block.outputs
            self.add_module(f"layer{stage + 1}", blocks)
            self.stages.append(blocks)
        self.fc = nn.Linear(channels, 1000)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)
        for blocks in self.stages:
            x = blocks(x)
        logits: torch.Tensor = self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))
        return logits


def load(path: Path) -> ResNet:
    """The model takes the file's tensors over, which is the way that needs the least memory."""
    weights = load_file(path)
    with torch.device("meta"):
        model = ResNet(50 if "layer1.0.conv3.weight" in weights else 18)
    model.load_state_dict(weights, assign=True)
    model.eval()
    return model


if __name__ == "__main__":
    with torch.inference_mode():
        load(Path(sys.argv[1]))(torch.randn(1, 3, 224, 224))
