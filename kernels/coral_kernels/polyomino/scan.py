"""The compiled loops of the checker. They report where they stopped, and leave the words to the caller."""

import numpy as np

from coral_kernels.compiled import kernel

MAX_CELLS_PER_PIECE = 10
MAX_LENGTH = 4 * 10**12
MAX_DIGITS = 18
"""Numbers of this length can be added to each other without leaving 64 bits."""

# numba tests every signed index for being negative, so the hot loops count in unsigned integers.
_U = np.uint64
_ONE, _TWO = _U(1), _U(2)
_MINUS, _ZERO, _SPACE, _NEWLINE = b"-0 \n"
_BLANKS = sum(1 << byte for byte in b" \t\r\n")


@kernel(inline="always")
def _is_blank(byte: int) -> bool:
    return (byte <= 32) & (_BLANKS >> (byte & 63) & 1 == 1)


@kernel
def read_integers(text: np.ndarray, numbers: np.ndarray) -> tuple[np.int64, np.int64]:
    """Fill `numbers`. Gives how many were read, and the offset of the first token that was not, or -1.

    As for the official checker, an integer has no plus sign and no leading zero, and is not -0.
    """
    end, room = _U(len(text)), _U(len(numbers))
    at = count = _U(0)
    while at < end:
        # Most lines of an instance are two single digits. A fixed stride lets the processor run ahead.
        while at + _U(4) < end and count + _TWO <= room:
            x, y = _U(text[at]) - _U(_ZERO), _U(text[at + _TWO]) - _U(_ZERO)
            if max(x, y) > _U(9) or text[at + _ONE] != _SPACE or text[at + _U(3)] != _NEWLINE:
                break
            numbers[count], numbers[count + _ONE] = x, y
            count += _TWO
            at += _U(4)
        if _is_blank(text[at]):
            at += _ONE
            continue
        start = at
        minus = _U(text[at] == _MINUS)
        at += minus
        first = at
        value = _U(0)
        while at < end and _U(text[at]) - _U(_ZERO) < _U(10):
            value = value * _U(10) + _U(text[at]) - _U(_ZERO)
            at += _ONE
        if at == first or at - first > _U(MAX_DIGITS) or count == room:
            return np.int64(count), np.int64(start)
        if (text[first] == _ZERO and at - start > _ONE) or (at < end and not _is_blank(text[at])):
            return np.int64(count), np.int64(start)
        numbers[count] = np.int64((value ^ -minus) + minus)
        count += _ONE
        at += _ONE
    return np.int64(count), np.int64(-1)


@kernel
def find_pieces(instance: np.ndarray, starts: np.ndarray) -> tuple[int, int]:
    """Fill `starts` with the index of each piece's cell count. Gives the pieces found, and their end."""
    at = 1
    for piece in range(len(starts)):
        if at >= len(instance) or not 1 <= instance[at] <= MAX_CELLS_PER_PIECE:
            return piece, at
        following = at + 1 + 2 * instance[at]
        if following > len(instance):
            return piece, at
        starts[piece] = at
        at = following
    return len(starts), at


@kernel
def place(
    instance: np.ndarray, starts: np.ndarray, answer: np.ndarray, squares: np.ndarray
) -> tuple[int, ...]:
    """Fill `squares` with y * W + x for each cell. Gives (piece, cell, x, y) of the first fault.

    The piece is -1 if there is none. The cell is -1 if the piece's own four numbers are out of range.
    """
    width, height = answer[0], answer[1]
    filled = _U(0)
    for piece in range(len(starts)):
        at = 2 + 4 * piece
        move_x, move_y, turns, mirrored = answer[at], answer[at + 1], answer[at + 2], answer[at + 3]
        if max(abs(move_x), abs(move_y)) > MAX_LENGTH or _U(turns) > _U(3) or _U(mirrored) > _ONE:
            return piece, -1, 0, 0
        cos, sin = (1 - turns) * (~turns & 1), (2 - turns) * (turns & 1)
        mirror = 1 - 2 * mirrored
        source = _U(starts[piece])
        for cell in range(instance[source]):
            own_x, own_y = mirror * instance[source + _ONE], instance[source + _TWO]
            x, y = move_x + cos * own_x + sin * own_y, move_y + cos * own_y - sin * own_x
            if _U(x) >= _U(width) or _U(y) >= _U(height):
                return piece, cell, x, y
            squares[filled] = y * width + x
            filled += _ONE
            source += _TWO
    return -1, -1, 0, 0


@kernel
def any_repeat(squares: np.ndarray, taken: np.ndarray) -> bool:
    """`taken` is zeroed, with an entry for every square of the box."""
    repeats = 0
    for square in squares:
        repeats |= taken[_U(square)]
        taken[_U(square)] = 1
    return repeats != 0
