"""Calls a solution, inside its own process."""

from collections.abc import Collection
from dataclasses import dataclass
from types import ModuleType
from typing import Any


@dataclass
class Model:
    model_name: str
    model_size: int
    req_rate: int
    slo: int
    cur_gpu_id: int


def place(program: ModuleType, gpus: int, figures: list[tuple[int, int, int]]) -> Any:
    """The index of each model on each GPU. What is malformed becomes None, for the grader to refuse."""
    models = [Model(f"model_{index}", *three, index) for index, three in enumerate(figures)]
    indices = {model.model_name: index for index, model in enumerate(models)}
    placement = program.compute_model_placement(gpu_num=gpus, models=models)
    if not isinstance(placement, dict):
        return None
    return {
        gpu: [indices.get(str(getattr(model, "model_name", None))) for model in placed]
        if isinstance(placed, Collection)
        else None
        for gpu, placed in placement.items()
    }
