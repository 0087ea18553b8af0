"""The base class that solutions extend."""

import pandas as pd

INDEX_COLUMN = "original_index"


class Algorithm:
    def __init__(self, df: pd.DataFrame | None = None) -> None:
        self.df = df

    @staticmethod
    def merging_columns(
        df: pd.DataFrame, col_names: list[str], delimiter: str = "_", prepended: bool = False
    ) -> pd.DataFrame:
        """Replace these columns by a final one that holds their texts, joined with nothing.

        With `prepended`, cells read "column: value", and so does the result.
        """
        distinct = df[col_names].nunique()
        if distinct.nunique() != 1:
            raise ValueError(f"Columns to merge must have equally many distinct values: {distinct.to_dict()}")
        name = delimiter.join(col_names)
        rows = zip(*(map(str, df[column].tolist()) for column in col_names), strict=True)
        if prepended:
            cells = [f"{name}: {delimiter.join(text.partition(': ')[2] for text in row)}" for row in rows]
        else:
            cells = ["".join(row) for row in rows]
        merged = df.drop(columns=col_names)
        merged[name] = cells
        return merged

    @staticmethod
    def calculate_col_stats(
        df: pd.DataFrame, enable_index: bool = False
    ) -> tuple[int, list[tuple[str, int, float, float]]]:
        """The row count, and (column, distinct values, squared mean length, worth), greatest worth first."""
        rows = len(df)
        stats: list[tuple[str, int, float, float]] = []
        for name in df.columns.drop(INDEX_COLUMN, errors="ignore"):
            column, distinct = df[name], df[name].nunique()
            total = 4 * rows if column.dtype == bool else sum(len(str(cell)) for cell in column.tolist())
            squared = (total / rows) ** 2 if rows else 0.0
            stats.append((name, distinct, squared, squared * (rows / distinct - 1) if distinct else 0))
        if enable_index and INDEX_COLUMN in df.columns:
            stats.append((INDEX_COLUMN, rows, 0, 0))
        return rows, sorted(stats, key=lambda entry: entry[3], reverse=True)
