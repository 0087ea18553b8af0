"""Turns a call's keywords into the options of the command, which then checks them as it checks a person's."""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.store.run import StoredRun

DEFAULT_PARENT = "openevolve_runs"
_FLAGS = ("api_base", "primary_model", "secondary_model", "checkpoint", "task")


def settings_as_options(settings: Mapping[str, Any]) -> list[str]:
    options = []
    for name, value in settings.items():
        if value is None:
            continue
        if name in _FLAGS:
            options.append(f"--{name.replace('_', '-')}={_path_or_text(name, value)}")
        elif name == "from_runs":
            options += [f"--from={folder}" for folder in run_folders(name, value)]
        else:
            options.append(f"--set={name}={json.dumps(as_plain(name, value), ensure_ascii=False)}")
    return options


def run_folders(name: str, runs: Any) -> list[str]:
    """One or several, each a path, a call's result or a stored run."""
    places = (
        run.folder.path if isinstance(run, StoredRun) else getattr(run, "output_dir", run)
        for run in (runs if isinstance(runs, list | tuple) else [runs])
    )
    return [_path_or_text(name, place) for place in places]


def _path_or_text(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{name} must be text or a path, not {type(value).__name__}.")
    return str(os.fspath(value))


def as_plain(name: str, value: Any) -> Any:
    """A copy that JSON and YAML can hold, with no paths, tuples or numpy's numbers."""
    if isinstance(value, Mapping):
        return {as_plain(name, key): as_plain(name, inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(name, inner) for inner in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return as_plain(name, value.tolist())
    if value is None or isinstance(value, str | int | float):
        return json.loads(json.dumps(value))  # An enum's member becomes its value.
    raise UserError(f"{name} holds a {type(value).__name__}. A setting takes text, numbers, lists and dicts.")


@contextlib.contextmanager
def output_folder(given: str | os.PathLike[str] | None) -> Iterator[Path]:
    """Unless one is given, a new folder in `openevolve_runs`. It is made here, so that no other thread takes it."""
    if given is not None:
        yield Path(_path_or_text("output_dir", given)).expanduser().resolve()
        return
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for number in itertools.count(1):
        folder = Path(DEFAULT_PARENT, stamp if number == 1 else f"{stamp}-{number}").resolve()
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"{folder} cannot be made: {error.strerror}. Give another output_dir.") from error
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):  # Only if the run never began, and they are empty.
            folder.rmdir()
            folder.parent.rmdir()
