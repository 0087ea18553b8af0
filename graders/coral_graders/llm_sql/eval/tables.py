"""The five tables, real or stand-in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from coral_graders._data import reading

FLAGS = ["hasmetadata", "isofficial", "isuserpublisher", "isdraft", "hasannotations", "subsetall"]
GROUPS = {
    "movies": [["movieinfo", "movietitle", "rottentomatoeslink"]],
    "beer": [["beer/beerId", "beer/name"]],
    "BIRD": [["PostId", "Body"]],
    "PDMX": [["path", "metadata"], FLAGS],
    "products": [["product_title", "parent_asin"]],
}
ENTITIES = 150
_LETTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz    ", dtype=np.uint8)


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    groups: list[list[str]]
    """Sets of columns that may be fused into one cell."""


def read_tables(folder: Path) -> list[Table]:
    tables = []
    for name, groups in GROUPS.items():
        file = folder / f"{name}.csv"
        with reading(file, f"the folder that holds {', '.join(f'{name}.csv' for name in GROUPS)}"):
            frame = pd.read_csv(file)
            if absent := [column for group in groups for column in group if column not in frame]:
                raise KeyError(absent[0])
            if frame.empty:
                raise ValueError("it has no rows")
        tables.append(Table(name, frame, groups))
    return tables


def stand_in_tables(seed: int, rows: int) -> list[Table]:
    random = np.random.RandomState(seed)
    return [Table(name, _stand_in(random, groups, rows), groups) for name, groups in GROUPS.items()]


def _stand_in(random: np.random.RandomState, groups: list[list[str]], rows: int) -> pd.DataFrame:
    weights = 1 / np.arange(1, ENTITIES + 1)
    entities = random.choice(ENTITIES, rows, p=weights / weights.sum())
    loose = {"comment": _texts(random, rows, 20, 120)}
    for name in ("category", "language", "rating"):
        loose[name] = random.choice(_texts(random, random.randint(2, 11), 4, 16), rows)
    columns = {name: np.where(random.rand(rows) < 0.02, np.nan, cells) for name, cells in loose.items()}
    for name in (name for group in groups for name in group):
        if name in FLAGS:
            # The two commonest entities differ, so that no flag is constant.
            by_entity = np.append(random.permutation([True, False]), random.rand(ENTITIES - 2) < 0.5)
        else:
            by_entity = _texts(random, ENTITIES, 20, 300)
        columns[name] = by_entity[entities]
    return pd.DataFrame(columns)


def _texts(random: np.random.RandomState, count: int, shortest: int, longest: int) -> np.ndarray:
    """Random letters, ending in a serial number that keeps the texts distinct."""
    lengths = random.randint(shortest, longest + 1, count)
    texts = [
        random.choice(_LETTERS, length - len(str(serial))).tobytes().decode() + str(serial)
        for serial, length in enumerate(lengths)
    ]
    return np.array(texts, dtype=object)
