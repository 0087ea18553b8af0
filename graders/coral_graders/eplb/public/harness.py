"""Calls a solution, inside its own process."""

import importlib.util
import inspect
import re
import sys
from types import ModuleType
from typing import Any

import numpy as np

_IMPORTS_TORCH = re.compile(r"^\s*(from\s+|import\s+([\w. ]+,\s*)*)torch\b", re.MULTILINE)


def warm_up(program: ModuleType) -> None:
    """A solution that imports PyTorch inside a function gets tensors, and is not timed on the import."""
    if _IMPORTS_TORCH.search(inspect.getsource(program)) and importlib.util.find_spec("torch"):
        importlib.import_module("torch")


def plan(program: ModuleType, load: np.ndarray, *layout: int) -> Any:
    torch = sys.modules.get("torch")
    return program.rebalance_experts(torch.from_numpy(load) if torch else load, *layout)
