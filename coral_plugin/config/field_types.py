"""The kinds of value that settings take, read as people write them."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from coral_plugin.core.bounds import Bound

Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Paths = Annotated[
    Names, AfterValidator(lambda paths: [os.path.abspath(os.path.expanduser(p)) for p in paths])
]


def _existing(path: str) -> str:
    if not os.path.exists(full := os.path.abspath(os.path.expanduser(path))):
        raise ValueError("there is no such file or folder")
    return full


def inner_path(text: str) -> str:
    path = Path(text.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("give a path inside the seed, relative to it")
    return path.as_posix() if text.strip() else ""


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text.strip()


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _gpu_ids(value: Any) -> Any:
    if str(value).strip().lower() == "auto":
        return "auto"
    if type(value) is int and value:
        raise ValueError(f"give a list of ids, such as [0, 1], or auto. {value} could be a count or an id")
    ids = [str(entry).strip() for entry in (value.split(",") if isinstance(value, str) else _listed(value))]
    if not all(re.fullmatch(r"\d+|(GPU|MIG)-[\w/-]+", entry) for entry in ids) or len(set(ids)) < len(ids):
        raise ValueError("give a list of different ids, such as [0, 1], or auto")
    return ids


Filled = Annotated[str, AfterValidator(_filled)]
InnerPaths = Annotated[list[Annotated[Filled, AfterValidator(inner_path)]], BeforeValidator(_listed)]
Bounds = Annotated[
    list[Annotated[str, AfterValidator(lambda text: str(Bound.parse(text)))]], BeforeValidator(_listed)
]
ExistingPath = Annotated[str, AfterValidator(_existing)]
GpuIds = Annotated[Literal["auto"] | list[str], BeforeValidator(_gpu_ids)]
Commands = Annotated[list[Filled], BeforeValidator(_listed)]
