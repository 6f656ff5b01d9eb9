"""How sure a pass rate is."""

from __future__ import annotations

from math import comb


def clopper_pearson(passes: int, runs: int, confidence: float = 0.95) -> tuple[float, float]:
    tail = (1 - confidence) / 2

    def lower(successes: int) -> float:
        low, high = 0.0, 1.0
        for _ in range(40):
            rate = (low + high) / 2
            at_least = sum(comb(runs, k) * rate**k * (1 - rate) ** (runs - k) for k in range(successes, runs + 1))
            low, high = (rate, high) if at_least < tail else (low, rate)
        return low

    return lower(passes), 1 - lower(runs - passes)
