"""Draw a packing."""

from collections import defaultdict

from coral_kernels.polyomino import Layout
from coral_plugin.grader import Picture

MAX_SIDE = 1000
"""A larger box is cut off here, or its pieces would be too small to see."""
COLOURS = 12


def draw(layout: Layout) -> Picture:
    width, height = min(layout.width, MAX_SIDE), min(layout.height, MAX_SIDE)
    owners = {(x, y): piece for x, y, piece in layout.cells.tolist() if x < width and y < height}
    colours = _colours(owners)
    return Picture(width, height, [("rect", x, y, 1, 1, colours[piece]) for (x, y), piece in owners.items()])


def _colours(owners: dict[tuple[int, int], int]) -> dict[int, int]:
    """Pieces that touch get different colours, since nothing else shows where one ends."""
    touching: dict[int, set[int]] = defaultdict(set)
    for (x, y), piece in owners.items():
        touching[piece] |= {
            owners.get(near, piece) for near in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1))
        }
    colours: dict[int, int] = {}
    for piece, neighbours in touching.items():
        taken = {colours.get(neighbour) for neighbour in neighbours}
        free = (colour % COLOURS for colour in range(piece, piece + COLOURS) if colour % COLOURS not in taken)
        colours[piece] = next(free, 0)
    return colours
