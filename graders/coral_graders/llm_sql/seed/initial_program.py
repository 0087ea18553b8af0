"""Put first, in every row, the columns that are long and often repeated."""

from solver import Algorithm


# EVOLVE-BLOCK-START
def worth(mean_length, distinct_share):
    """Columns of greater worth go first. `distinct_share` is 1 when no value repeats."""
    return mean_length**0.6 / (distinct_share + 0.002) ** 0.7


# EVOLVE-BLOCK-END


class Evolved(Algorithm):
    def reorder(self, df, col_merge=(), **search_limits):
        rows, stats = self.calculate_col_stats(df)
        worths = {name: worth(squared**0.5, distinct / rows) for name, distinct, squared, _ in stats}
        order = sorted(worths, key=worths.get, reverse=True)
        return df[order], [order] * rows
