"""A grader's drawing of a result, as plain shapes that any page or image can show safely."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from coral_plugin.core.text import printable

MAX_SHAPES = 20_000
PALETTE = (
    *("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#76b7b2", "#edc948"),
    *("#b07aa1", "#ff9da7", "#9c755f", "#a0cbe8", "#8cd17d", "#d4a6c8"),
)
_NO_SEAMS = 'shape-rendering="crispEdges"'
_NUMBERS = {"circle": 3, "rect": 4, "text": 3}


@dataclass(frozen=True)
class Picture:
    """Shapes are `("circle", x, y, r, colour)`, `("rect", x, y, w, h, colour)` and `("text", x, y, size, text)`.

    y runs downward, and a colour is any integer.
    """

    width: float
    height: float
    shapes: Sequence[Sequence[Any]]

    def to_json(self) -> dict[str, Any]:
        shapes = [_plain(shape) for shape in self.shapes[:MAX_SHAPES]]
        return {"width": _number(self.width), "height": _number(self.height), "shapes": shapes}

    def to_svg(self, pixels: int = 720) -> str:
        scale = pixels / max(self.width, self.height)
        width, height = f"{self.width * scale:.1f}", f"{self.height * scale:.1f}"
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
                f'width="{width}" height="{height}" font-family="sans-serif">',
                f'<rect width="{width}" height="{height}" fill="#fff" stroke="#555"/>',
                *(_svg(shape, scale) for shape in self.shapes),
                "</svg>\n",
            ]
        )


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def _number(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError("a picture's numbers must be finite")
    return float(f"{value:.7g}")


def _plain(shape: Sequence[Any]) -> list[Any]:
    kind, *numbers, last = shape
    if len(numbers) != _NUMBERS.get(kind):
        raise ValueError(f"not a shape: {shape!r}")
    return [kind, *map(_number, numbers), printable(str(last)) if kind == "text" else int(last)]


def _svg(shape: Sequence[Any], scale: float) -> str:
    kind, *numbers, last = shape
    x, y, *size = (f"{number * scale:.2f}" for number in numbers)
    if kind == "circle":
        return f'<circle cx="{x}" cy="{y}" r="{size[0]}" fill="{colour(last)}"/>'
    if kind == "rect":
        return (
            f'<rect x="{x}" y="{y}" width="{size[0]}" height="{size[1]}" {_NO_SEAMS} fill="{colour(last)}"/>'
        )
    return f'<text x="{x}" y="{y}" font-size="{size[0]}" fill="#222">{escape(last)}</text>'
