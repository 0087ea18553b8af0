"""The text that agents read, as Jinja templates in Markdown files."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2


@functools.cache
def _environment(folder: Path) -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(name: str, folder: Path | None = None, /, **values: Any) -> str:
    """Fill in `NAME.md`, from `folder` or from here. The values stay text, whatever they hold."""
    text = _environment(folder or Path(__file__).parent).get_template(f"{name}.md").render(values)
    return re.sub(r"\n{3,}", "\n\n", text).strip()
