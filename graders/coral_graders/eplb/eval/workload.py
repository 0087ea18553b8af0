"""Windows of expert load, each a matrix of layers by experts."""

import json
from pathlib import Path

import numpy as np

from coral_graders._data import data_file, reading

STEPS_PER_WINDOW = 100


def stand_in_windows(seed: int) -> list[np.ndarray]:
    random = np.random.RandomState(seed)
    log_popularity = random.normal(0, 0.8, (8, 256))
    windows = []
    for _ in range(11):
        windows.append(random.poisson(1000 * np.exp(log_popularity)))
        log_popularity += random.normal(0, 0.2, log_popularity.shape)
    return windows


def read_windows(path: Path) -> list[np.ndarray]:
    file = data_file(path, "expert-load.json")
    with reading(file, "expert-load.json, whose load_history gives each step's logical_expert_load"):
        steps = [step["logical_expert_load"] for step in json.loads(file.read_bytes())["load_history"]]
        if len(steps) <= STEPS_PER_WINDOW:
            raise ValueError(f"it has {len(steps)} steps, and two windows need {STEPS_PER_WINDOW + 1}")
        loads = np.array(steps)
        if loads.ndim != 3 or not loads.size or not np.isfinite(loads).all() or loads.min() < 0:
            raise ValueError("each step must be a matrix of loads, none of them negative")
    return [loads[at : at + STEPS_PER_WINDOW].sum(axis=0) for at in range(0, len(loads), STEPS_PER_WINDOW)]
