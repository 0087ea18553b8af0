"""A stored picture as an image file."""

import io
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.picture import Picture, colour

_PIXELS = 900
_SMOOTHING = 2


def picture_file(stored: dict[str, Any] | None, name: str) -> bytes:
    if not name.lower().endswith((".svg", ".png")):
        raise UserError(f"A picture's file name must end in .svg or .png, unlike {name}.")
    if stored is None:
        raise UserError("This attempt has no picture: it failed, or its task draws none.")
    picture = Picture(**stored)
    return picture.to_svg().encode() if name.lower().endswith(".svg") else _png(picture)


def _png(picture: Picture) -> bytes:
    from PIL import Image, ImageDraw

    scale = _SMOOTHING * _PIXELS / max(picture.width, picture.height)
    image = Image.new(
        "RGB", (max(2, round(picture.width * scale)), max(2, round(picture.height * scale))), "white"
    )
    draw = ImageDraw.Draw(image)
    for kind, *numbers, last in picture.shapes:
        x, y, *size = (number * scale for number in numbers)
        if min(size) <= 0:
            continue
        if kind == "circle":
            draw.circle((x, y), size[0], fill=colour(last))
        elif kind == "rect":
            draw.rectangle((x, y, x + size[0], y + size[1]), fill=colour(last))
        else:
            draw.text((x, y), last, fill="#222", font_size=max(1, size[0]), anchor="ls")
    draw.rectangle((0, 0, image.width - 1, image.height - 1), outline="#555", width=_SMOOTHING)
    file = io.BytesIO()
    image.reduce(_SMOOTHING).save(file, "PNG")
    return file.getvalue()
