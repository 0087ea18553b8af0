"""A file's text as lines of coloured pieces."""

import functools
import itertools
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, String
from pygments.util import ClassNotFound

LARGEST_SHOWN = 500_000
LONGEST_LINE = 1000
_LARGEST_COLOURED = 100_000
_CLASSES = (
    (Comment, "c"),
    (String, "s"),
    (Number, "n"),
    (Keyword, "k"),
    (Name.Function, "f"),
    (Name.Class, "f"),
)

Pieces = list[tuple[str, str]]
"""A line as pairs of a colour's class and text."""


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


@functools.lru_cache(maxsize=64)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        return None


@functools.lru_cache(maxsize=32)
def coloured(name: str, text: str) -> list[Pieces]:
    """The whole file is read, since a hunk may begin inside a string. A parent is asked for again and again."""
    plain = [line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…" for line in lines_of(text)]
    if len(text) > _LARGEST_COLOURED or not (lexer := _lexer(name)):
        return [[("", line)] for line in plain]
    lines: list[Pieces] = [[]]
    tokens = lexer.get_tokens("\n".join(plain) + "\n")
    for colour, run in itertools.groupby(tokens, key=lambda token: _class_of(token[0])):
        first, *rest = "".join(piece for _, piece in run).split("\n")
        lines[-1].append((colour, first))
        lines += [[(colour, piece)] for piece in rest]
    # What is shown must be what was submitted, and some lexers rewrite their input.
    if ["".join(piece for _, piece in line) for line in lines[: len(plain)]] != plain:
        return [[("", line)] for line in plain]
    return [[piece for piece in line if piece[1]] for line in lines[: len(plain)]]


@functools.cache
def _class_of(kind: Any) -> str:
    return next((colour for family, colour in _CLASSES if kind in family), "")
