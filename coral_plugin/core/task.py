"""A problem to search on, whatever kind of project it came from."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from coral_plugin.core.scores import Goal

GraderKind = Literal["run-then-check", "openevolve", "task-grader"]


@dataclass(frozen=True)
class Helpers:
    """The files around an OpenEvolve project's program."""

    editable: list[str] = field(default_factory=list)
    """The setting `files`, as paths in a workspace."""
    fixed: list[str] = field(default_factory=list)
    """Modules and packages that are graded as the project has them, but for what is editable."""
    imported: list[str] = field(default_factory=list)
    """The files of those that the seed imports, counted from the evaluator's folder."""

    @property
    def own_modules(self) -> list[str]:
        """The top-level names that are imported from the workspace."""
        return sorted({name.partition("/")[0].removesuffix(".py") for name in self.editable})


@dataclass(frozen=True)
class GraderSpec:
    kind: GraderKind
    path: str
    """The file that holds the grader."""
    timeout: float | None = 300.0
    args: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    """What only this kind of grader needs to know."""
    hidden: list[str] = field(default_factory=list)
    """Paths that agents may not read, nor the candidates of a run-then-check grader."""
    public: list[str] = field(default_factory=list)
    """Folders that agents and candidates may import from."""
    working_folder: str = "/"
    deterministic: bool = False
    workers: int | None = None
    built_in: bool = False

    @property
    def data(self) -> dict[str, str]:
        """Where each entry of the setting `data` really is, by its path in a workspace."""
        return dict(self.options.get("data", {}))

    @property
    def helpers(self) -> Helpers:
        return Helpers(**self.options.get("helpers", {}))

    @property
    def protection(self) -> str:
        return "run-then-check" if self.kind == "run-then-check" else "shared-process"


@dataclass(frozen=True)
class Task:
    name: str
    description: str
    grader: GraderSpec
    program: str = ""
    """The main file in a workspace. Empty where a task has none."""
    direction: Goal = "maximize"
    tips: str = ""
    references: dict[str, float] = field(default_factory=dict)
    enforce_evolve_blocks: bool = False

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Task":
        return cls(**{**data, "grader": GraderSpec(**data["grader"])})
