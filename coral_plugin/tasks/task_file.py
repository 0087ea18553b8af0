"""What `task.yaml` may hold. The format is MIT CORAL's, with a few keys more."""

import datetime
import json
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from coral_plugin.config.agent_settings import MAX_AGENTS, HeartbeatSettings, Sharing
from coral_plugin.config.field_types import Names, inner_path
from coral_plugin.config.section import Count, Seconds, Section, checked
from coral_plugin.config.settings import ScoreRules
from coral_plugin.config.yaml_file import read_yaml
from coral_plugin.core.errors import UserError
from coral_plugin.core.scores import Goal

_Seats = Annotated[int, Field(ge=1, le=MAX_AGENTS)]


def _direction(value: Any) -> str:
    word = str(value).strip().lower().replace("ise", "ize")
    return f"{word}imize" if word in ("max", "min") else word


def score_pattern(text: str) -> str:
    try:
        groups = re.compile(text).groups
    except re.error as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    if groups != 1:
        raise ValueError(r"put one pair of brackets around the number, as in 'took (\S+) ms'")
    return text


def _entrypoint(text: str) -> str:
    if text and not re.fullmatch(r"\w+(\.\w+)*:\w+", text.strip()):
        raise ValueError("give it as module:Class")
    return text.strip()


def _as_stored(args: dict[str, Any]) -> dict[str, Any]:
    """A run keeps them as JSON, so a date is text from the start and not only after a resume."""

    def as_text(value: Any) -> str:
        if not isinstance(value, datetime.date):
            raise ValueError("use only numbers, text, lists and sections")
        return value.isoformat()

    return dict(json.loads(json.dumps(args, default=as_text)))


class About(Section):
    name: str = ""
    """The task's name. The default is the folder's."""
    description: str = ""
    """What agents are asked to do."""
    tips: str = ""
    """Advice that agents get with the description."""
    program: Annotated[str, AfterValidator(inner_path)] = ""
    """The main file in the seed. Without it, [one is chosen](writing-tasks.md#the-main-program)."""
    references: dict[str, float] = Field(default_factory=dict)
    """Known scores by label, which are shown beside the best."""
    with_data: str = ""
    """More description, for when `grader.args.data` is set."""
    without_data: str = ""
    """More description, for when `grader.args.data` is not set."""
    references_need: Names = Field(default_factory=list)
    """Names in `grader.args`. While one of them is unset, the references are not shown."""


class Parallel(Section):
    max_workers: Count | None = None
    """How many gradings run at once. The default is 1, or for a run-then-check grader one for each agent, up
    to the number of cores."""


class Grader(ScoreRules):
    entrypoint: Annotated[str, AfterValidator(_entrypoint)] = ""
    """A packaged [`TaskGrader`](compatibility.md#the-grader-api), as `module:Class`."""
    command: str = ""
    """A [benchmark command](writing-tasks.md#around-your-own-repo) that prints the score."""
    pattern: Annotated[str, AfterValidator(score_pattern)] | None = None
    """A regular expression that finds the score in the command's output. It has one group, around the
    number."""
    frozen: Names = Field(default_factory=list)
    """For a benchmark command: files, folders and patterns that are graded as the seed has them, even inside
    what is editable."""
    setup: Names = Field(default_factory=list)
    """[Commands to run once](writing-tasks.md#setup-commands), in a copy of the task's folder."""
    private: Names = Field(default_factory=list)
    """More files and folders to hide from agents."""
    timeout: Seconds = 300.0
    """The time limit of one grading. 0 means no limit."""
    direction: Annotated[Goal, BeforeValidator(_direction)] = "maximize"
    """`maximize` or `minimize`."""
    deterministic: bool = False
    """The same files always get the same score."""
    open_data: bool = False
    """Agents and candidates may read `grader.args.data`, at the path in `$CORAL_TASK_DATA`."""
    artifacts: Annotated[str, AfterValidator(inner_path)] = ""
    """A folder of [results to keep](workloads.md#artifacts), inside the candidate's own."""
    share_artifacts: bool | None = None
    """Whether agents see artifacts."""
    args: Annotated[dict[str, Any], AfterValidator(_as_stored)] = Field(default_factory=dict)
    """Arguments for the grader. For a run-then-check grader, `data` and names that end in `_path` or
    `_folder` are paths, and are hidden from agents."""
    parallel: Parallel = Parallel()
    """Gradings side by side."""


class Assignment(Section):
    runtime: str = ""
    """Their runtime. The default is `agents.runtime`."""
    model: str = ""
    """Their model."""
    count: _Seats = 1
    """How many agents of this kind there are."""


class Agents(Section):
    count: _Seats | None = None
    """How many agents work at once."""
    runtime: str = ""
    """Their runtime, which applies only with your consent."""
    model: str = ""
    """Their model, which applies only with your consent."""
    assignments: list[Assignment] = Field(default_factory=list)
    """A mixed team, which applies only with your consent. Its size always applies."""
    heartbeat: list[HeartbeatSettings] | None = None
    """A list with the keys of [`heartbeats`](#heartbeats). It changes the built-in heartbeats that it names,
    and keeps the rest."""
    skills: Names = Field(default_factory=list)
    """Folders with a `SKILL.md`, which are copied to the hub."""
    research: bool | None = None
    """Let agents use the web."""
    timeout: Seconds | None = None
    """The same as `health.silence`. 0 means no limit."""
    stagger_seconds: Seconds | None = None
    """The same as `health.stagger`."""


class Workspace(Section):
    repo_path: str = ""
    """The seed's folder, for a task that has no `seed/`."""
    setup: Names = Field(default_factory=list)
    """[Commands to run once](writing-tasks.md#setup-commands), in a copy of the seed."""


class TaskFile(Section):
    task: About = About()
    """What agents are told."""
    grader: Grader = Grader()
    """How candidates are graded."""
    agents: Agents = Agents()
    """The team that the task asks for, in MIT CORAL's format. Runtimes and models [wait for your
    consent](compatibility.md#agents)."""
    sharing: Sharing = Sharing()
    """The same keys as [`sharing`](#sharing) under `coral:`."""
    workspace: Workspace = Workspace()
    """What agents start from."""
    coral: dict[str, Any] = Field(default_factory=dict)
    """Any of the settings above, which a config and flags override. Runtimes and models [wait for your
    consent](compatibility.md#agents)."""


_INNER: dict[str, type[Section]] = {
    "task": About,
    "grader": Grader,
    "parallel": Parallel,
    "agents": Agents,
    "assignments": Assignment,
    "heartbeat": HeartbeatSettings,
    "sharing": Sharing,
    "workspace": Workspace,
}


_MISPLACED = dict.fromkeys(("direction", "args", "private", "frozen", "entrypoint", "command"), "grader")
_MISPLACED |= dict.fromkeys(ScoreRules.model_fields, "grader")
_MISPLACED |= dict.fromkeys(("description", "program"), "task")


def read_task_file(path: Path) -> tuple[TaskFile, list[str]]:
    """The checked file, and the keys in it that nothing acts on."""
    unused: list[str] = []
    written = checked(TaskFile, _known_part(read_yaml(path), TaskFile, "", unused), str(path))
    for key in unused:
        if section := _MISPLACED.get(key.rpartition(".")[2]):
            raise UserError(f"{path}: '{key}' belongs under '{section}'. Move it there.")
    return written, list(dict.fromkeys(unused))


def _known_part(data: Any, section: type[Section], prefix: str, unused: list[str]) -> Any:
    """A key that is nearly one of ours stays in, to be refused as a mistake."""
    if isinstance(data, list):
        return [_known_part(entry, section, prefix, unused) for entry in data]
    if not isinstance(data, dict):
        return data
    names = [field.alias or name for name, field in section.model_fields.items()]
    kept = {}
    for key, value in data.items():
        if key in names:
            inner = _INNER.get(key)
            kept[key] = _known_part(value, inner, f"{prefix}{key}.", unused) if inner else value
        elif get_close_matches(str(key).lower(), names, cutoff=0.8):
            kept[str(key)] = value
        elif not prefix and isinstance(value, dict):
            unused += [f"{key}.{inner_key}" for inner_key in value]
        elif value is not None:
            unused.append(f"{prefix}{key}")
    return kept
