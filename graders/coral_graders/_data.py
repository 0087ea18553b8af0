"""The `data` argument, which replaces a task's stand-in workload with the real one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from csv import Error as CsvError
from pathlib import Path
from typing import Any

from coral_plugin.grader import SetupError

STAND_IN_NOTE = "This is stand-in data, so the score cannot be compared with published ones."


def data_path(args: Mapping[str, Any]) -> Path | None:
    if unknown := sorted(set(args) - {"data"}):
        raise SetupError(f"This task has no grader.args.{unknown[0]}. It takes only grader.args.data.")
    given = args.get("data")
    if given is not None and not isinstance(given, str):
        raise SetupError(f"grader.args.data is {given!r}. Give the path of the data.")
    return Path(given) if given else None


def data_file(path: Path, usual_name: str) -> Path:
    """People give either the file or the folder that it is in."""
    return path / usual_name if path.is_dir() else path


@contextmanager
def reading(file: Path, wanted: str) -> Iterator[None]:
    """Turns any fault in a data file into a message that says what was `wanted` instead."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, SyntaxError, CsvError) as error:
        fault = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None)
        raise SetupError(f"Cannot use {file}: {fault or error}. grader.args.data must be {wanted}.") from None


def with_data_note(feedback: str, real: bool) -> str:
    return feedback if real else f"{feedback}\n{STAND_IN_NOTE}"
