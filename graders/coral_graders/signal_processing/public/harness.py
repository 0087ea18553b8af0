"""Calls a solution, inside its own process."""

from types import ModuleType
from typing import Any


def filter_series(program: ModuleType, noisy: Any, window_size: int) -> Any:
    result = program.run_signal_processing(noisy_signal=noisy, window_size=window_size)
    # The rest of the dict is the solution's own business, and need not be plain data.
    return result.get("filtered_signal") if isinstance(result, dict) else None
