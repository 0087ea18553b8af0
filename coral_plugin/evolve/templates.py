"""Finds the prompt templates that an OpenEvolve config names."""

import re
from pathlib import Path

_NAME = re.compile(r"[\w-]{1,100}")


def template_folder(config: Path | None, given: str | None) -> Path | None:
    """Beside the config, as OpenEvolve has it. Its earlier releases counted from the working folder."""
    if not given:
        return None
    bases = [config.parent, Path.cwd()] if config else [Path.cwd()]
    places = (base / Path(given).expanduser() for base in bases)
    return next((place for place in places if place.is_dir()), None)


def is_name(message: str) -> bool:
    return bool(_NAME.fullmatch(message))


def template(folder: Path | None, name: str) -> str | None:
    if folder and is_name(name) and (file := folder / f"{name}.txt").is_file():
        return file.read_text("utf-8-sig", errors="replace").strip()
    return None
