"""Timing contenders in turns, so that a noisy machine slows them all alike."""

import math
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

OURS = "ours"
PAUSE = 0.25  # seconds, for the last contender's threads to stop spinning
TURN = 0.15  # seconds of calls in each turn, at least

Call = Callable[[], object]


@dataclass
class Race:
    """Each contender's seconds per call, in each round."""

    rounds: dict[str, list[float]]

    def seconds(self, name: str) -> float:
        return statistics.median(self.rounds[name])

    def ratio(self, peer: str | None = None) -> float:
        """The median of the peer's time over ours. With no peer named, the hardest to beat."""
        if peer is None:
            return min(self.ratio(name) for name in self.rounds if name != OURS)
        return statistics.median(
            theirs / ours for theirs, ours in zip(self.rounds[peer], self.rounds[OURS], strict=True)
        )


def launch(build: Path, *command: str | Path) -> tuple[float, float]:
    """A program's seconds and peak bytes."""
    seconds, peak = subprocess.check_output([build / "bench/launch", *command]).split()
    return float(seconds), float(peak)


def seconds_per_call(call: Call, count: int, wait: Call) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(count):
        call()
    wait()
    return (time.perf_counter() - start) / count


def race(contenders: dict[str, Call], rounds: int, wait: Call) -> Race:
    """`wait` returns once the device is idle."""
    counts = {}
    for name, call in contenders.items():
        time.sleep(PAUSE)
        count = 1
        while (seconds := seconds_per_call(call, count, wait)) * count < TURN / 4:
            count *= 4
        counts[name] = math.ceil(TURN / seconds)

    names = list(contenders)
    result = Race({name: [] for name in names})
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(PAUSE)
            contenders[name]()  # wakes its threads, and brings its inputs into the caches
            result.rounds[name].append(seconds_per_call(contenders[name], counts[name], wait))
    return result
