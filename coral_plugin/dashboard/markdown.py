"""Markdown as a tree of `[tag, *children]` and strings. No HTML is made, and nothing in it has an address.

A numbered list that does not begin at 1 has a first child `["start:N"]`.
"""

import functools
import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

LONGEST_PAGE = 100_000
_CODE = {"code_inline": "code", "code_block": "pre", "fence": "pre"}
_DEEPEST = 40


@functools.cache
def _parser() -> MarkdownIt:
    # A definition such as `[1]: ADDRESS` would vanish if nothing referred to it.
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")


def rendered(text: str) -> list[Any]:
    root: list[Any] = []
    _grow(root, list(_ragged_tables_as_written(_parser().parse(text), re.split(r"\r\n?|\n", text))))
    return root


def _ragged_tables_as_written(tokens: list[Token], lines: list[str]) -> Iterator[Token]:
    """A table drops the cells beyond its heading's, and `|x|` in a cell is enough to make some."""
    rest = iter(tokens)
    for token in rest:
        rows = lines[slice(*token.map)] if token.type == "table_open" and token.map else []
        borders = [len(re.findall(r"(?<!\\)\|", row.strip("> \t").strip("|"))) for row in rows]
        # The second row is the rule, which always has as many cells as the heading.
        if rows and max(borders[1:]) > borders[1]:
            next(each for each in rest if each.type == "table_close")
            yield Token("code_block", "code", 0, content="\n".join(rows))
        else:
            yield token


def _grow(root: list[Any], tokens: list[Token]) -> None:
    """Emphasis can nest without limit, so elements past a depth give their text to the one around them."""
    stack, addresses = [root], []
    for token in tokens:
        node = stack[-1]
        if token.type == "link_open":
            addresses.append("" if token.markup == "autolink" else f" ({token.attrs['href']})")
        elif token.type == "link_close":
            node.append(addresses.pop())
        elif token.nesting > 0 and (token.hidden or len(stack) > _DEEPEST):
            stack.append(node)
        elif token.nesting > 0:
            node.append(inner := _element(token))
            stack.append(inner)
        elif token.nesting < 0:
            stack.pop()
        elif token.type == "inline":
            _grow(node, token.children or [])
        else:
            node.append(_leaf(token))


def _element(token: Token) -> list[Any]:
    return [token.tag, [f"start:{token.attrs['start']}"]] if "start" in token.attrs else [token.tag]


def _leaf(token: Token) -> Any:
    if token.type in _CODE:
        return [_CODE[token.type], token.content]
    if token.type == "image":
        return f"[image: {token.content or token.attrs['src']}]"
    if token.type in ("hr", "hardbreak"):
        return [token.tag]
    return " " if token.type == "softbreak" else token.content
