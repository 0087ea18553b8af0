"""The five noisy series."""

from dataclasses import dataclass

import numpy as np

KINDS = ("slow wave", "three waves", "chirp", "steps", "random walk")
PRIVATE_ROUNDS = 4


@dataclass(frozen=True)
class Series:
    noisy: np.ndarray
    clean: np.ndarray


def standard_series() -> list[Series]:
    return [_series(kind, np.random.RandomState(42 + kind)) for kind in range(len(KINDS))]


def private_series(secret: int) -> list[Series]:
    """As hard as the standard series for an honest filter, but no clean series can be known in advance.

    New noise alone would leave four of the five known, so waves also start later and half are upside down.
    """
    random = np.random.RandomState(np.random.MT19937(secret))
    return [
        _series(kind, random, start=random.uniform(0, 0.5), sign=sign)
        for kind in range(len(KINDS))
        for sign in random.permutation([1, -1] * (PRIVATE_ROUNDS // 2))
    ]


def _series(kind: int, random: np.random.RandomState, start: float = 0.0, sign: int = 1) -> Series:
    t = start + np.linspace(0, 10, 500 + 100 * kind)
    clean = sign * _clean(KINDS[kind], t, random)
    return Series(clean + random.normal(0, 0.2 + 0.1 * kind, len(t)), clean)


def _clean(kind: str, t: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    match kind:
        case "slow wave":
            return 2 * np.sin(np.pi * t) + 0.1 * t
        case "three waves":
            return np.sin(np.pi * t) + 0.5 * np.sin(4 * np.pi * t) + 0.2 * np.sin(10 * np.pi * t)
        case "chirp":
            return np.sin(2 * np.pi * (0.5 + 0.2 * t) * t)
        case "steps":
            third = len(t) // 3
            return np.repeat([1, 2, 0.5], [third, third, len(t) - 2 * third])
        case _:
            return np.cumsum(0.1 * random.standard_normal(len(t))) + 0.05 * t
