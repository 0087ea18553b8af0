"""The numeric constants in the evolvable part of a program, in any language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MOST_CONSTANTS = 200
_BLOCK = re.compile(r"EVOLVE-BLOCK-START(.*?)(?:EVOLVE-BLOCK-END|\Z)", re.DOTALL)
_NUMBER = (
    r"(?:(?<![\w.])|(?<=\.\.)(?=\d))(?P<number>(?:\d[\d_]*\.(?![.A-Za-z_])\d*|\d[\d_]*\.\d+|\.\d+|\d[\d_]*)(?:[eE][-+]?\d+)?)"
    r"(?=(?:[fFL]|_?[fiu](?:32|64|size))?(?!\w)(?!\.\d))"
)
_STRINGS = r'''""".*?"""|\'\'\'.*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\''''
_HASH_COMMENTS = (".py", ".r", ".sh", ".rb", ".jl", ".pl", ".yaml", ".yml", ".toml")
_PROSE = (".txt", ".md", ".json", ".csv")
_SMALLEST_TUNED_INTEGER = 3


@dataclass(frozen=True)
class Constant:
    start: int
    end: int
    value: float
    is_integer: bool

    @property
    def scale(self) -> float:
        """The size of a step that matters to it."""
        return max(abs(self.value), 4.0) if self.is_integer else abs(self.value) or 0.2


def find_constants(source: str, suffix: str) -> list[Constant]:
    """Comments, strings and indices are passed over, and so are 0, 1 and 2 unless there is nothing else."""
    comments = (
        r"#[^\n]*"
        if suffix.lower() in _HASH_COMMENTS
        else r"//[^\n]*|/\*.*?\*/|^[ \t]*#[ \t]*(?:include|pragma)[^\n]*"
    )
    skipped = r"#[^\n]*" if suffix.lower() in _PROSE else f"{comments}|{_STRINGS}"
    blocks = [block.span(1) for block in _BLOCK.finditer(source)] or [(0, len(source))]
    found = []
    for match in re.finditer(f"{skipped}|{_NUMBER}", source, re.DOTALL | re.MULTILINE):
        text = (match["number"] or "").replace("_", "")
        if text and float(text) < 1e300 and any(start <= match.start() < end for start, end in blocks):
            found.append(_constant(source, match, text))
    useful = [
        constant
        for constant in found
        if not constant.is_integer
        or (abs(constant.value) >= _SMALLEST_TUNED_INTEGER and not _is_index(source, constant))
    ]
    return (useful or [constant for constant in found if not _is_index(source, constant)])[:MOST_CONSTANTS]


def _constant(source: str, match: re.Match[str], text: str) -> Constant:
    start, value = match.start(), float(text)
    before = source[max(0, start - 40) : start]
    # A sign belongs to the number where nothing stands before it to subtract from.
    if re.search(r"(^|[=(\[{,:<>*/+\n]|\breturn)\s*-\Z", before):
        start, value = start - 1, -value
    return Constant(start, match.end(), value, text.isdigit())


def _is_index(source: str, constant: Constant) -> bool:
    return constant.is_integer and bool(
        re.search(r"[\w\])]\[[^\[\]\n]*\Z", source[max(0, constant.start - 80) : constant.start])
    )


def with_values(source: str, constants: Sequence[Constant], values: Sequence[float]) -> str:
    parts, position = [], 0
    for constant, value in zip(constants, values, strict=True):
        if value == constant.value:
            continue
        text = str(round(value)) if constant.is_integer else repr(float(f"{value:.9g}"))
        # `a--1` is a decrement in C.
        gap = " " if text.startswith("-") and source[constant.start - 1 : constant.start] == "-" else ""
        parts += [source[position : constant.start], gap, text]
        position = constant.end
    return "".join([*parts, source[position:]])


def outline(source: str, constants: Sequence[Constant]) -> str:
    """The program less its constants. Two programs with one outline differ only in what is tuned."""
    edges = [0, *(edge for constant in constants for edge in (constant.start, constant.end)), len(source)]
    return "\0".join(
        source[start:end].rstrip(" -") for start, end in zip(edges[::2], edges[1::2], strict=True)
    )
