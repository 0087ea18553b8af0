"""Three workloads of 100 transactions, shaped like those of the published benchmark."""

import json

import numpy as np

HALF = 50


def generate() -> list[str]:
    random = np.random.RandomState(0)
    workloads = [_skewed(random), _long_and_short(random), _crossing(random)]
    return [
        json.dumps({f"txn{index}": str(txn) for index, txn in enumerate(random.permutation(txns))})
        for txns in workloads
    ]


def _skewed(random: np.random.RandomState) -> list[str]:
    keys = np.arange(1, 10_001)
    weights = keys**-2.0 / (keys**-2.0).sum()
    txns = []
    for _ in range(2 * HALF):
        chosen = random.choice(keys, 16, replace=False, p=weights)
        txns.append(" ".join(f"{'w' if random.rand() < 0.55 else 'r'}-{key}" for key in chosen))
    return txns


def _long_and_short(random: np.random.RandomState) -> list[str]:
    forms = ["r-{a} r-{b} w-{b}" + " *" * 18, "r-{a} w-{a} r-{b} w-{b} *"]
    return [form.format(a=random.randint(1, 5), b=random.randint(11, 51)) for form in forms * HALF]


def _crossing(random: np.random.RandomState) -> list[str]:
    forms = ["r-{low} * * * * * * * w-{high}", "r-{high} * * * * * * * w-{low}"]
    return [form.format(low=random.randint(1, 6), high=random.randint(6, 11)) for form in forms * HALF]
