"""The reference of settings, from the docstring under each field.

Python does not keep those, so they are read from the source, and no command pays for them when it starts.
"""

import ast
import functools
import inspect
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args, get_origin

from pydantic.fields import FieldInfo

from coral_plugin.config.section import Section, section_in
from coral_plugin.config.settings import ScoreRules, Settings
from coral_plugin.tasks.task_file import TaskFile
from support.reference.sources import own_hooks, table

_HEAD = ("Setting", "Default", "Meaning")
_DESCRIBED_ELSEWHERE = ("team[].endpoint", "agents.heartbeat")


@dataclass(frozen=True)
class Setting:
    key: str
    default: str
    meaning: str
    inner: "list[Setting]"
    """The settings inside it, if it is a section."""


def of_a_run() -> str:
    offers = reversed(own_hooks().coral_settings())
    sections = {name: kind for offer in offers for name, kind in offer.items()}
    of_plugins = [
        Setting(name, "", " ".join((kind.__doc__ or "").split()), _settings(kind, f"{name}."))
        for name, kind in sorted(sections.items())
    ]
    return _page(_settings(Settings, "") + of_plugins, "")


def of_a_task() -> str:
    rules = [f"grader.{name}" for name in ScoreRules.model_fields]
    settings = []
    for setting in _settings(TaskFile, ""):
        inner = [each for each in setting.inner if each.key not in rules and setting.key != "sharing"]
        if setting.key == "grader":
            inner.append(Setting("`, `".join(rules), "", "As in [`grader`](#grader) under `coral:`.", []))
        settings.append(Setting(setting.key, "", setting.meaning, inner))
    return _page(settings, " in task.yaml")


def _page(settings: list[Setting], where: str) -> str:
    """A table of the plain settings, and then a heading and a table for each section."""
    parts = [table(_HEAD, _rows([setting for setting in settings if not setting.inner]))]
    for section in settings:
        if section.inner:
            parts += [f"### `{section.key}`{where}", section.meaning, table(_HEAD, _rows(section.inner))]
    return "\n\n".join(filter(None, parts))


def _rows(settings: list[Setting]) -> Iterator[tuple[str, str, str]]:
    for setting in settings:
        yield f"`{setting.key}`", setting.default, setting.meaning
        yield from _rows(setting.inner)


def _settings(section: type[Section], prefix: str) -> list[Setting]:
    settings = []
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        annotation, meaning = _as_written(section)[name]
        inner = None if key in _DESCRIBED_ELSEWHERE else section_in(field.annotation)
        inside = _settings(inner, key + _step_into(field)) if inner else []
        settings.append(Setting(key, _default(field, is_time="Seconds" in annotation), meaning, inside))
    return settings


def _step_into(field: FieldInfo) -> str:
    kinds = {get_origin(kind) for kind in (field.annotation, *get_args(field.annotation))}
    return "[]." if list in kinds else ".NAME." if dict in kinds else "."


@functools.cache
def _as_written(section: type[Section]) -> dict[str, tuple[str, str]]:
    """Each field's annotation and docstring, those of base classes included."""
    fields = {} if section is Section else dict(_as_written(section.__bases__[0]))
    body = ast.parse(inspect.getsource(section)).body[0].body
    for field, following in itertools.zip_longest(body, body[1:]):
        if isinstance(field, ast.AnnAssign):
            docstring = following.value.value if isinstance(following, ast.Expr) else ""
            fields[field.target.id] = (ast.unparse(field.annotation), " ".join(docstring.split()))
    return fields


def _default(field: FieldInfo, *, is_time: bool) -> str:
    """A factory's value may depend on the machine, so its docstring describes it."""
    value = field.default
    if field.is_required():
        return "required"
    if field.default_factory or value in (None, "") or isinstance(value, Section):
        return ""
    if is_time:
        unit, size = next((pair for pair in (("h", 3600), ("m", 60)) if value % pair[1] == 0), ("s", 1))
        return f"`{value / size:g}{unit}`"
    return f"`{value:g}`" if isinstance(value, float) else f"`{str(value).lower()}`"
