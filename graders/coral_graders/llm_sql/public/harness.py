"""Calls a solution, inside its own process."""

import warnings
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd


def reorder(program: ModuleType, table: pd.DataFrame, groups: list[list[str]]) -> Any:
    # Published solutions expect pandas 2, where texts are objects and astype(str) turns missing into "nan".
    with warnings.catch_warnings(action="ignore"):
        pd.set_option("future.infer_string", False)
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), object))
    result = program.Evolved().reorder(
        table, early_stop=100000, distinct_value_threshold=0.7, row_stop=4, col_stop=2, col_merge=groups
    )
    if not isinstance(result, tuple | list) or len(result) != 2 or not isinstance(result[0], pd.DataFrame):
        return None
    return as_texts(result[0])


def as_texts(table: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """The distinct texts, and each cell's index among them. A missing cell is empty.

    Tables repeat long texts, so this form is many times smaller and quicker to send than the rows.
    """
    indices = {"": 0}
    cells = np.zeros(table.shape, dtype=np.int32)
    for at, (_, column) in enumerate(table.items()):
        present = column.notna().to_numpy()
        texts = map(str, column[present].tolist())
        cells[present, at] = [indices.setdefault(text, len(indices)) for text in texts]
    return list(indices), cells
