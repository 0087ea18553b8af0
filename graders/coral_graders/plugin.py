"""Offers the built-in tasks."""

from pathlib import Path

from coral_plugin.api import hookimpl


@hookimpl
def coral_tasks() -> list[Path]:
    return [file.parent for file in Path(__file__).parent.glob("*/task.yaml")]
