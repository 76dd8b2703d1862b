"""Training steps of the Python examples' networks and of a GPT, beside PyTorch."""

import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from . import gpt
from .arena import Arena
from .cases import Case
from .method import LAYOUTS, OURS, Call
from .report import Report
from .steps_models import Model


@dataclass
class Step(Case):
    """A depth of 0 is the U-Net."""

    depth: int
    batch: int
    side: int

    def __str__(self) -> str:
        name, channels = (f"ResNet-{self.depth}", 3) if self.depth else ("U-Net", 1)
        return f"{name} step, {self.batch}×{channels}×{self.side}×{self.side}"

    def rate(self, seconds: float) -> str:
        return f"{self.batch / seconds:.0f} images/s"

    def contenders(self, arena: Arena) -> dict[str, Call]:
        model = Model(self.depth, self.batch, self.side)
        calls: dict[str, Any] = {
            f"{mode} {layout}": arena.in_mode(mode, model.theirs(layout, arena.for_torch))
            for mode in arena.torch_modes
            for layout in LAYOUTS
        }
        calls[OURS] = model.ours()
        for _ in range(2):  # the second loss shows the first step's gradients
            losses = {name: float(call()) for name, call in calls.items()}
            for name, loss in losses.items():
                arena.check(name, self, abs(loss / losses["PyTorch NCHW"] - 1), 1e-3)
        return calls


class GptStep(Case):
    def __str__(self) -> str:
        return f"GPT step, {gpt.BATCH}×{gpt.LENGTH} tokens"

    def rate(self, seconds: float) -> str:
        return f"{gpt.BATCH * gpt.LENGTH / seconds:.0f} tokens/s"

    def contenders(self, arena: Arena) -> dict[str, Call]:
        calls: dict[str, Any] = {OURS: gpt.ours(), "PyTorch": gpt.theirs(arena.for_torch)}
        for _ in range(3):
            arena.check(OURS, self, abs(float(calls[OURS]()) / float(calls["PyTorch"]()) - 1), 1e-4)
        return calls


STEPS = [Step(56, 128, 32), Step(0, 16, 64)]


def megabytes(what: str) -> tuple[float, float]:
    first, last = subprocess.check_output(
        [sys.executable, "-m", "bench.steps_memory", what]
    ).split()
    return int(first) / 1e6, int(last) / 1e6


def run_on_cpu(report: Report) -> None:
    resnet, _ = (report.run(step) for step in STEPS)
    report.at_least("ResNet-56 step, against PyTorch", resnet.ratio(), 1.25)
    (start, peak), theirs = megabytes(OURS), [megabytes(layout) for layout in LAYOUTS]
    least = min(last for _, last in theirs)
    report.at_most(f"ResNet-56 step, peak: {peak:.0f} MB over {least:.0f} MB", peak / least, 1, "×")
    added, least = peak - start, min(last - first for first, last in theirs)
    name = f"the same less the start: {added:.0f} MB over {least:.0f} MB"
    report.at_most(name, added / least, 1, "×")
    early, late = megabytes("flat")
    report.at_most("growth from step 10 to step 1,000", late - early, 0.5, " MB")


def run_gpt(report: Report) -> None:
    report.at_least("GPT step, against PyTorch", report.run(GptStep()).ratio(), 1.3)
    ours, theirs = (last - first for first, last in map(megabytes, ("our GPT", "their GPT")))
    report.at_most(
        f"GPT step, memory that it adds: {ours:.0f} MB over {theirs:.0f} MB", ours / theirs, 1, "×"
    )
