"""The `coral:` section of a config. The docstring under each field is its entry in docs/settings.md."""

import os
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from coral_plugin.config.agent_settings import MAX_AGENTS, Health, HeartbeatSettings, Member, Sharing
from coral_plugin.config.endpoint import EndpointSettings
from coral_plugin.config.field_types import (
    Bounds,
    Commands,
    ExistingPath,
    Filled,
    GpuIds,
    InnerPaths,
    Names,
    Paths,
    inner_path,
)
from coral_plugin.config.judge import JudgeSettings
from coral_plugin.config.section import Count, Dollars, S, Seconds, Section, checked
from coral_plugin.config.yaml_file import merged, parse_value
from coral_plugin.core.errors import UserError


def _judge_or_off(value: Any, _: Any) -> Any:
    """In place of the union's own check, whose errors would name both of its sides."""
    return value if value is None or value is False else JudgeSettings.model_validate(value)


class ScoreRules(Section):
    """What makes a score count. These may also stand in the `grader:` of a task.yaml."""

    gates: Commands = Field(default_factory=list)
    """Shell commands that [must pass](scores.md#what-must-stay-true) before a candidate is scored. A failure
    gives no score, and its output is the feedback."""
    constraints: dict[str, Bounds] = Field(default_factory=dict)
    """Bounds on metrics, such as `{peak_mb: "<= 50", accuracy: [">= 0.9", "< 1"]}`. A candidate that breaks
    one, or that lacks the metric, gets no score."""
    editable: InnerPaths = Field(default_factory=list)
    """The only files, folders and patterns that are taken from a submission. Everything else is graded as the
    seed has it."""
    paired: bool = False
    """Measure each attempt [in turns with the best so far](scores.md#noise), for a noisy score such as a
    time."""
    isolate: bool = False
    """Run the candidate of an OpenEvolve evaluator [in a process of its
    own](scores.md#isolating-an-openevolve-evaluator)."""
    judge: Annotated[JudgeSettings | Literal[False] | None, WrapValidator(_judge_or_off)] = None
    """[A model that marks the work](judge.md) against a rubric. `false` turns a judge off, unless it is the
    task's only grader."""


class GraderSettings(ScoreRules):
    timeout: Seconds | None = None
    """The time limit of one grading, in place of the task's. 0 means no limit."""
    workers: Count | None = None
    """How many gradings run at once, or at once on each worker of a cluster. The default is the task's, or
    else one for each agent, up to the number of cores."""
    args: dict[str, Any] = Field(default_factory=dict)
    """Arguments for the grader, which override the task's."""
    deterministic: bool | None = None
    """The same files always get the same score, so files that already have one are not graded again. The
    default is the task's."""
    repeats: Count = 1
    """How often the seed and each would-be best are graded. They are [ranked by the
    mean](scores.md#noise)."""
    held_out: ExistingPath | None = None
    """A second evaluator or task folder for [checking the best](scores.md#checking-the-best). Agents never
    see its files or its scores."""
    test_command: str | None = None
    """A shell command for `coral test`, in place of the task's public check."""
    resources: dict[str, float] = Field(default_factory=dict)
    """What one grading needs from a [cluster](cluster.md) worker, such as `{GPU: 1}`. Names are
    case-sensitive."""
    cores: Annotated[int, Field(ge=0)] | None = None
    """How many [cores are kept for gradings](workloads.md#cores). The default is half of them under `paired`
    on four cores or more, and otherwise none."""
    artifacts: Annotated[Filled, AfterValidator(inner_path)] | None = None
    """A folder inside the candidate's own, whose files are [kept with the attempt](workloads.md#artifacts).
    The default is the task's."""
    share_artifacts: bool | None = None
    """Whether agents see artifacts. By default they do only if the grader is a benchmark command and nothing
    is private or hidden."""


class Allow(Section):
    read: Paths = Field(default_factory=list)
    """More files and folders that they may read."""
    write: Paths = Field(default_factory=list)
    """More files and folders that they may write."""
    agent_env: Names = Field(default_factory=list)
    """Names of environment variables to pass on to agents."""
    candidate_env: Names = Field(default_factory=list)
    """Names of environment variables to pass on to candidates."""
    network: bool = False
    """Let candidates and agents' shells use the network."""


class Limits(Section):
    memory_mb: Count = Field(
        default_factory=lambda: os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2 >> 20
    )
    """The memory of all the processes of one candidate or agent. The default is half of the machine's."""
    processes: Count = Field(default_factory=lambda: 128 + 2 * (os.cpu_count() or 1))
    """The processes of one candidate or agent. The default is 128, plus 2 for each core."""
    output_mb: Count = 32
    """What a candidate's process may print or return."""
    file_mb: Count = 16_384
    """The size of any one file that a candidate or an agent writes."""
    feedback_chars: Annotated[int, Field(ge=200)] = 12_000
    """The length of feedback. Longer feedback is cut in the middle."""
    workspace_mb: Count = 100
    """The size of a seed or a submission."""
    workspace_files: Count = 10_000
    """The number of files in a seed or a submission."""
    artifacts_mb: Annotated[int, Field(ge=0)] = 20
    """The [artifacts](workloads.md#artifacts) of one attempt. Files past the limit are left out, and 0 keeps
    none."""
    exec_time: Seconds = 3600.0
    """The time after which an [experiment](workloads.md#experiments) is ended. 0 means no limit."""


class Price(Section):
    input: Dollars
    """Dollars for a million input tokens."""
    output: Dollars
    """Dollars for a million output tokens."""
    cache_read: Dollars | None = None
    """Dollars for a million tokens read from the cache. The default is the price of input."""
    cache_write: Dollars | None = None
    """Dollars for a million tokens written to the cache. The default is the price of input."""


class Settings(Section):
    """A run's are a subclass, with one more field for each plugin's section."""

    strategy: str = "coral"
    """How the search is organized: [`coral`](hub.md), [`board`](board.md), [`shepherd`](shepherd.md), or the
    baselines [`fixed` and `best-of-n`](compare.md)."""
    agents: Annotated[int, Field(ge=1, le=MAX_AGENTS)] = 4
    """How many agents work at once, up to 256."""
    runtime: str | None = None
    """[The program that works as an agent](runtimes.md). By default the config's `llm:` decides, and with no
    model it is the free tuner. `task` means [what `task.yaml` names](compatibility.md#agents)."""
    model: str | None = None
    """The agents' model, in place of those under `llm:`."""
    agent_command: str | None = None
    """The agents' program, for the `command` and `acp` runtimes."""
    endpoint: EndpointSettings = EndpointSettings()
    """How the `api` and `opencode` runtimes [speak to a model](endpoints.md)."""
    team: list[Member] = Field(default_factory=list)
    """A [mixed team](runtimes.md#mixed-teams), as a list with an entry for each kind of agent. What an entry
    leaves out comes from the run's settings. `--agents` and `--runtime` override the list."""
    plugins: Names = Field(default_factory=list)
    """The [plugins](plugins.md) whose operators and followers apply, as `--plugin` names them."""

    iterations: Annotated[int, Field(ge=0)] = 100
    """The exact number of evaluations after the seed's. The config's `max_iterations` replaces the
    default."""
    target_score: float | None = None
    """Stop when a score reaches this, in the task's direction."""
    max_cost: Dollars | None = None
    """[The most dollars](runtimes.md#money) that the whole run may spend, across resumes."""
    max_time: Seconds | None = None
    """The longest that the whole run may work, across resumes."""
    seed: int | None = None
    """The seed of the run's own random choices. The default is the config's `random_seed`, or else a drawn
    one. Agents' timing still varies."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """[Prices](runtimes.md#money) by the model's name. They override those that the endpoint or the bundled
    list gives."""

    research: bool = False
    """Let agents use the web."""
    sharing: Sharing = Sharing()
    """The parts of the [hub](hub.md) that agents share."""
    heartbeats: list[HeartbeatSettings] | None = None
    """A list of [heartbeats](hub.md#heartbeats), in place of the three built-in ones. `[]` means none."""
    skills: Paths = Field(default_factory=list)
    """Folders with a `SKILL.md`, which are copied to the hub."""
    context_tokens: Annotated[int, Field(ge=2000)] = 60_000
    """[How much conversation](endpoints.md#long-conversations) an `api` agent keeps."""
    health: Health = Health()
    """When agents are [restarted or given up](runtimes.md#health)."""

    keep_going: bool = False
    """Agents work until a limit is reached, and may not [finish](hub.md#when-an-agent-finishes) sooner."""

    files: InnerPaths = Field(default_factory=list)
    """[More files of an OpenEvolve project](compatibility.md#projects-of-several-files) that agents may
    change."""
    data: Paths = Field(default_factory=list)
    """Files and folders that agents and candidates [read in place](workloads.md#data)."""
    gpus: GpuIds = Field(default_factory=list)
    """The [GPUs to lease](workloads.md#gpus) to gradings and experiments, as a list of ids or `auto`."""
    grader: GraderSettings = GraderSettings()
    """How candidates are graded, and [what makes a score count](scores.md)."""
    # YAML reads a bare `off` as false.
    sandbox: Annotated[
        Literal["auto", "require", "off"], BeforeValidator(lambda v: "off" if v is False else v)
    ] = "auto"
    """`auto` [confines](trust.md#by-platform) as far as the kernel can, `require` refuses to run unconfined,
    and `off` lifts the rules on files and the network."""
    allow: Allow = Allow()
    """Exceptions to the sandbox, for agents and candidates."""
    hide: Paths = Field(default_factory=list)
    """More paths that agents, and the candidates of a run-then-check grader, cannot read."""
    limits: Limits = Field(default_factory=Limits)
    """[Limits](trust.md#limits) on candidates and agents. A candidate past one is `invalid`, and a submission
    past one is refused."""
    cluster: str | None = None
    """The address of the Dask scheduler of a [cluster](cluster.md). Without it, grading is local."""
    cluster_tls: ExistingPath | None = None
    """The folder of the cluster's certificates. Agents cannot read it."""
    cluster_wait: Seconds = 300.0
    """How long a run waits for a lost scheduler, or for a worker."""

    def of(self, kind: type[S]) -> S:
        """A plugin's own section, by the class that it gave to the `coral_settings` hook."""
        for _, section in self:
            if isinstance(section, kind):
                return section
        raise UserError(
            f"No plugin offers the settings {kind.__name__}. Return it from a `coral_settings` hook."
        )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


def checked_without_plugins(data: Any, source: str, prefix: str = "") -> Settings:
    """For a check before the plugins are known. Sections that may be theirs are left to a later one."""
    if isinstance(data, dict):
        data = {
            key: value
            for key, value in data.items()
            if key in Settings.model_fields or not isinstance(value, dict | None)
        }
    return checked(Settings, data, source, prefix)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `--set a.b=1` options into nested sections."""
    result: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set takes KEY=VALUE, such as sharing.notes=false, not '{assignment}'.")
        value = parse_value(text)
        for part in reversed(key.strip().removeprefix("coral.").split(".")):
            value = {part: value}
        result = merged(result, value)
    return result
