"""Fits the series of erf and GELU in kernels/common: `python bench/fit_erf.py`, with mpmath.

Lawson's iteration reweights a least-squares fit until its largest error is least.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath as mp

mp.mp.dps, POINTS, ROUNDS = 50, 160, 30


def minimax(
    f: Callable[[Any], Any], weight: Callable[[Any], Any], end: float, count: int, start: float = 0
) -> list[float]:
    xs = [start + (end - start) * (1 - mp.cospi((i + 0.5) / POINTS)) / 2 for i in range(POINTS)]
    rows = [[weight(x) * x**power for power in range(count)] for x in xs]
    wanted, shares = [weight(x) * f(x) for x in xs], [mp.mpf(1)] * POINTS
    for _ in range(ROUNDS):
        scale = mp.diag([mp.sqrt(share) for share in shares])
        series = mp.lu_solve(scale * mp.matrix(rows), scale * mp.matrix(wanted))
        errors = [abs(each) for each in mp.matrix(rows) * series - mp.matrix(wanted)]
        shares = [share * error / max(errors) for share, error in zip(shares, errors, strict=True)]
    print(f"/* within {float(max(errors)):.1e} */")
    return [float(each) for each in series]


def weight_of_erfc(floor: float, t: Any) -> Any:
    """The floor keeps the fit from straying where erfc hardly counts."""
    return mp.erfc(1 + t) + floor


def scaled_tail(s: Any) -> Any:
    """(t + 4) · Φ(-t) · e^(t²/2), at s = (t - 4) / (t + 4)."""
    t = 4 * (1 + s) / (1 - s)
    return (t + 4) * mp.ncdf(-t) * mp.exp(t * t / 2)


for digits, near, far, end, tail, last in (9, 7, 7, 3, 9, 14.5), (17, 12, 19, 5, 23, 39):
    erfc_weight = partial(weight_of_erfc, 1e-17 ** (digits / 30))
    for name, fitted in (
        ("erf", minimax(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: 1, 1, near)),
        ("erfc", minimax(lambda t: mp.log(mp.erfc(1 + t)), erfc_weight, end, far)),
        ("tail", minimax(scaled_tail, lambda s: 1 / scaled_tail(s), 1 - 8 / (last + 4), tail, -1)),
    ):
        print(f"{name}:", ", ".join(f"{c:.{digits}g}{'f' * (digits == 9)}" for c in fitted))
