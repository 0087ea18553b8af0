"""Whether rearranged rows are still the same rows, and how much they share. A missing cell is empty."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise, permutations, product

from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from coral_plugin.grader import Invalid

MISSING = "nan"
Row = Sequence[str]
Group = Sequence[int]
Cells = tuple[str, ...]
"""Sorted, since their order is free."""
Content = tuple[Cells, ...]
"""What a row holds: the cells of each fused group, and then the rest."""


def hit_rate(rows: Iterable[Row]) -> float:
    """The share of characters that lie in a prefix shared with an earlier row.

    That is the same in any order of rows, and once they are sorted a row's best match is its neighbour.
    """
    texts = sorted(map("".join, rows))
    hits = sum(_shared_prefix(*neighbours) for neighbours in pairwise(texts))
    return hits / max(1, sum(map(len, texts)))


def _shared_prefix(first: str, second: str) -> int:
    return bisect_left(range(len(first)), True, key=lambda last: not second.startswith(first[: last + 1]))


class OriginalRows:
    def __init__(self, rows: Sequence[Row], groups: Sequence[Group]) -> None:
        self.count, self.width = len(rows), len(rows[0])
        self._rows = rows
        self._fusions = {tuple(group): _fusions(rows, group) for group in groups}

    def check(self, rows: Sequence[Row]) -> None:
        """Raises Invalid unless `rows`, which are equally wide, match the original ones one to one."""
        if len(rows) != self.count:
            raise Invalid(f"it has {len(rows)} rows instead of {self.count}.")
        fault = f"it has {len(rows[0])} columns, which fusing whole groups of its {self.width} cannot give."
        for size in range(len(self._fusions) + 1):
            for fused in combinations(self._fusions, size):
                width = self.width - sum(len(group) - 1 for group in fused)
                if width == len(rows[0]) and not (fault := self._mismatch(rows, fused)):
                    return
        raise Invalid(fault)

    def _mismatch(self, rows: Sequence[Row], fused: Sequence[tuple[int, ...]]) -> str:
        rest = set(range(self.width)).difference(*fused)
        wanted = Counter(
            tuple(_sorted(row[at] for at in part) for part in (*fused, rest)) for row in self._rows
        )
        offered: Counter[frozenset[Content]] = Counter()
        for number, row in enumerate(rows):
            readings = frozenset(content for content in self._readings(row, fused) if content in wanted)
            if not readings:
                return f"row {number} of the result does not hold exactly the cells of any input row."
            offered[readings] += 1
        if lost := self.count - _most_matched(offered, wanted):
            return f"it repeats some input rows in place of {lost} others."
        return ""

    def _readings(self, row: Row, fused: Sequence[tuple[int, ...]]) -> Iterable[Content]:
        """Each way to take fused cells apart. "123" could be "1" and "23", or "12" and "3"."""
        choices = [
            [(at, cells) for at, text in enumerate(row) for cells in self._fusions[group].get(text, ())]
            for group in fused
        ]
        for chosen in product(*choices):
            taken = {at for at, _ in chosen}
            rest = _sorted(text for at, text in enumerate(row) if at not in taken)
            yield (*(cells for _, cells in chosen), rest)


def _sorted(cells: Iterable[str]) -> Cells:
    return tuple(sorted(cell or MISSING for cell in cells))


def _fusions(rows: Sequence[Row], group: Group) -> dict[str, set[Cells]]:
    """Every text that the group can be fused into, and the cells that it could have come from."""
    fusions = defaultdict(set)
    for cells in {tuple(sorted(row[at] for at in group)) for row in rows}:
        spellings = product(*((cell,) if cell else ("", MISSING) for cell in cells))
        for spelling in {tuple(sorted(spelling)) for spelling in spellings}:
            for text in set(map("".join, permutations(spelling))):
                fusions[text].add(_sorted(cells))
    return dict(fusions)


def _most_matched(offered: Counter[frozenset[Content]], wanted: Counter[Content]) -> int:
    """The size of the largest matching, as a flow from node 0 through offered and wanted rows to node 1."""
    nodes = {content: node for node, content in enumerate(wanted, 2)}
    links = [(nodes[content], 1, count) for content, count in wanted.items()]
    for node, (readings, count) in enumerate(offered.items(), 2 + len(wanted)):
        links += [(0, node, count), *((node, nodes[content], count) for content in readings)]
    starts, ends, capacities = zip(*links, strict=True)
    size = 2 + len(wanted) + len(offered)
    network = csr_array((capacities, (starts, ends)), shape=(size, size), dtype="int32")
    return int(maximum_flow(network, 0, 1).flow_value)
