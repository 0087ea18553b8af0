"""Check a polyomino packing. Memory depends on the instance, never on the answer's length or its box."""

import codecs
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coral_kernels.packing_error import InvalidPacking
from coral_kernels.polyomino import scan

MAX_PIECES = 10_000
_MAX_INSTANCE_NUMBERS = 1 + MAX_PIECES * (1 + 2 * scan.MAX_CELLS_PER_PIECE)
_MAX_AREA = 2**63 - 1
# A box with more squares per cell than this is checked by sorting, not on a grid.
_SPARSE = 32
_SHOWN_BYTES = 24


class InvalidInstance(ValueError):
    """The instance itself is malformed, which is no fault of the answer."""


class Coverage(NamedTuple):
    cells: int
    area: int


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    cells: np.ndarray
    """A row (x, y, piece) for each cell."""


class _Instance(NamedTuple):
    numbers: np.ndarray
    starts: np.ndarray
    cells: int

    def owners(self) -> np.ndarray:
        """The piece that each cell belongs to."""
        return np.repeat(np.arange(len(self.starts)), self.numbers[self.starts])


def check(instance: bytes, answer: bytes) -> Coverage:
    """Measure an answer. Raises InvalidPacking, naming the piece and cell, which are counted from 0."""
    width, height, squares = _place(_read_instance(instance), answer)
    return Coverage(len(squares), width * height)


def lay_out(instance: bytes, answer: bytes) -> Layout:
    """Check an answer, and give where every cell lands."""
    pieces = _read_instance(instance)
    width, height, squares = _place(pieces, answer)
    return Layout(width, height, np.column_stack([squares % width, squares // width, pieces.owners()]))


def count_pieces(instance: bytes) -> int:
    """Raises InvalidInstance unless the text is an instance that some answer could solve."""
    pieces = _read_instance(instance)
    pairs = np.delete(pieces.numbers, np.append(0, pieces.starts)).reshape(-1, 2)
    owners = pieces.owners()
    for gap in range(1, scan.MAX_CELLS_PER_PIECE):
        same = (owners[gap:] == owners[:-gap]) & (pairs[gap:] == pairs[:-gap]).all(axis=1)
        if same.any():
            raise InvalidInstance(f"piece {owners[same.argmax()]} lists a cell twice")
    return len(pieces.starts)


def _read_numbers(text: bytes, most: int) -> tuple[np.ndarray, bytes]:
    """Up to `most` integers, and the beginning of whatever follows them."""
    skipped = len(codecs.BOM_UTF8) if text.startswith(codecs.BOM_UTF8) else 0
    numbers = np.empty(min(most, len(text) // 2 + 1), np.int64)
    count, stop = scan.read_integers(np.frombuffer(text, np.uint8)[skipped:], numbers)
    return numbers[:count], b"" if stop < 0 else text[skipped + stop : skipped + stop + _SHOWN_BYTES]


def _quote(rest: bytes) -> str:
    """The first token, escaped so that it is safe to print."""
    token = re.split(rb"[ \t\r\n]", rest)[0]
    return repr(bytes(token))[1:] + ("..." if len(token) == _SHOWN_BYTES else "")


def _read_instance(text: bytes) -> _Instance:
    numbers, rest = _read_numbers(text, _MAX_INSTANCE_NUMBERS)
    if len(numbers) == 0 or not 1 <= numbers[0] <= MAX_PIECES:
        raise InvalidInstance(f"an instance must begin with its number of pieces, from 1 to {MAX_PIECES}")
    starts = np.empty(numbers[0], np.int64)
    found, end = scan.find_pieces(numbers, starts)
    if found < len(starts):
        raise InvalidInstance(
            f"piece {found} of {len(starts)} must be a cell count from 1 to {scan.MAX_CELLS_PER_PIECE},"
            " then that many pairs of integers"
        )
    if rest or end < len(numbers):
        raise InvalidInstance(f"there is more text after the last of the {found} pieces")
    return _Instance(numbers, starts, (end - 1 - found) // 2)


def _read_answer(text: bytes, pieces: int) -> np.ndarray:
    needed = 2 + 4 * pieces
    numbers, rest = _read_numbers(text, needed)
    if len(numbers) == needed:
        if rest:
            raise InvalidPacking(
                f"there is more output after the last of the {pieces} pieces: {_quote(rest)}"
            )
        return numbers
    field = _field_name(len(numbers))
    if not rest:
        raise InvalidPacking(f"the answer ends before {field}: it has {len(numbers)} of {needed} numbers")
    raise InvalidPacking(
        f"{field} is {_quote(rest)}, not a plain integer"
        f" (at most {scan.MAX_DIGITS} digits, no plus sign, no leading zero)"
    )


def _field_name(index: int) -> str:
    piece, column = divmod(index - 2, 4)
    return "WH"[index] if index < 2 else f"{'XYRF'[column]} of piece {piece}"


def _require_ranges(answer: np.ndarray, first: int, *ranges: tuple[int, int]) -> None:
    for index, (low, high) in enumerate(ranges, first):
        if not low <= int(answer[index]) <= high:
            raise InvalidPacking(f"{_field_name(index)} is {answer[index]}, but must be from {low} to {high}")


def _place(instance: _Instance, text: bytes) -> tuple[int, int, np.ndarray]:
    """The box's width and height, and the square y * W + x that each cell takes."""
    answer = _read_answer(text, len(instance.starts))
    _require_ranges(answer, 0, (1, scan.MAX_LENGTH), (1, scan.MAX_LENGTH))
    width, height = answer[:2].tolist()
    area = width * height
    if area > _MAX_AREA:
        raise InvalidPacking(f"the area of the {width} x {height} box does not fit a signed 64-bit integer")
    squares = np.empty(instance.cells, np.int64)
    piece, cell, x, y = scan.place(instance.numbers, instance.starts, answer, squares)
    if piece >= 0:
        move = (-scan.MAX_LENGTH, scan.MAX_LENGTH)
        _require_ranges(answer, 2 + 4 * piece, move, move, (0, 3), (0, 1))
        raise InvalidPacking(
            f"cell {cell} of piece {piece} lands on ({x}, {y}), outside the {width} x {height} box"
        )
    if area > _SPARSE * instance.cells or scan.any_repeat(squares, np.zeros(area, np.uint8)):
        _refuse_overlap(instance, squares, width)
    return width, height, squares


def _refuse_overlap(instance: _Instance, squares: np.ndarray, width: int) -> None:
    """Raise for the first cell that lands on a taken square, if any does."""
    order = np.argsort(squares, kind="stable")
    repeats = order[1:][np.diff(squares[order]) == 0]
    if len(repeats):
        later, owners = repeats.min(), instance.owners()
        earlier = np.argmax(squares == squares[later])
        cell = later - np.searchsorted(owners, owners[later])
        y, x = divmod(int(squares[later]), width)
        raise InvalidPacking(
            f"cell {cell} of piece {owners[later]} lands on ({x}, {y}),"
            f" where it overlaps piece {owners[earlier]}"
        )
