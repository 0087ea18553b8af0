"""The part of MIT CORAL's `coral` package that its graders use. It exists only in a grading's own process."""

import json
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any


@dataclass
class Task:
    id: str
    name: str
    description: str
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class Score:
    value: float | None
    name: str
    explanation: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class ScoreBundle:
    scores: dict[str, Score]
    aggregated: float | None = None
    is_public: bool = True
    feedback: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def get(self, name: str) -> Score | None:
        return self.scores.get(name)

    def get_score_value(self, name: str, default: float = 0.0) -> float:
        value = getattr(self.get(name), "value", None)
        return default if value is None else float(value)

    def compute_aggregated(self, weights: dict[str, float] | None = None) -> float:
        """The weighted mean of the scores that have a value."""
        valued = [name for name, score in self.scores.items() if score.value is not None]
        shares = {name: (weights or {}).get(name, 1.0) for name in valued}
        whole = sum(shares.values())
        return sum(self.get_score_value(name) * shares[name] for name in valued) / whole if whole > 0 else 0.0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class GraderConfig:
    entrypoint: str = ""
    setup: list[str] = field(default_factory=list)
    timeout: float = 300
    args: dict[str, Any] = field(default_factory=dict)
    private: list[str] = field(default_factory=list)
    direction: str = "maximize"
    max_pending_per_agent: int = 1
    parallel: Any = field(default_factory=lambda: SimpleNamespace(max_workers=1))


class TaskGrader:
    codebase_path: str
    private_dir: str
    tune = False
    budget_class = "real"
    _python = sys.executable

    def __init__(self, config: GraderConfig) -> None:
        self.config = config
        self.tasks: list[Task] = []

    def evaluate(self) -> float | ScoreBundle:
        raise NotImplementedError("the grader must define evaluate()")

    @property
    def args(self) -> dict[str, Any]:
        return self.config.args

    @property
    def timeout(self) -> float | None:
        return self.config.timeout or None

    @property
    def eval_logs_dir(self) -> Path:
        logs = Path(self.private_dir).with_name("eval_logs")
        logs.mkdir(exist_ok=True)
        return logs

    def eval_logs_worktree_path(self, abs_path: Path) -> Path:
        path, top = Path(abs_path), Path(self.private_dir).parent
        return path.relative_to(top) if path.is_relative_to(top) else path

    def get_python_command(self) -> list[str]:
        return [self._python]

    def run_program(self, filename: str, *cmd_args: str) -> subprocess.CompletedProcess[str]:
        if not (program := Path(self.codebase_path, filename)).exists():
            raise FileNotFoundError(f"The workspace has no {filename}.")
        return self._run_python([str(program), *cmd_args], self.timeout)

    def run_script(self, script: str, *, timeout: float = 300) -> subprocess.CompletedProcess[str]:
        return self._run_python(["-c", script], timeout)

    def _run_python(self, argv: list[str], timeout: float | None) -> subprocess.CompletedProcess[str]:
        command = [*self.get_python_command(), *argv]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=self.codebase_path, timeout=timeout
        )

    def run_script_json(self, script: str, *, timeout: float = 300) -> Any:
        """All that the script printed as JSON, or else its last line that is a JSON object."""
        ended = self.run_script(script, timeout=timeout)
        if ended.returncode:
            raise RuntimeError(ended.stderr.strip()[-2000:])
        objects = [line for line in ended.stdout.splitlines() if line.lstrip().startswith("{")]
        for text in (ended.stdout, *reversed(objects)):
            try:
                return json.loads(text)
            except ValueError:
                continue
        raise RuntimeError(
            f"The script printed no JSON.\n{ended.stdout[-500:]}\n{ended.stderr[-1000:]}".strip()
        )

    def read_eval_path(self, relative_path: str) -> Path:
        return Path(self.private_dir, "eval", relative_path)

    def read_eval(self, relative_path: str) -> str:
        return self.read_eval_path(relative_path).read_text()

    def bundle(
        self,
        value: float | None,
        explanation: str = "",
        feedback: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> ScoreBundle:
        scores = {"eval": Score(value, "eval", explanation or None)}
        return ScoreBundle(scores, value, feedback=feedback, metadata=metadata or {})

    score = bundle

    def fail(self, explanation: str = "", feedback: str | None = None) -> ScoreBundle:
        return self.bundle(None, explanation, feedback)


def install() -> None:
    """Make `import coral...` find these, even where another package of that name is installed."""
    offered: dict[str, list[type]] = {
        "coral": [],
        "coral.config": [GraderConfig],
        "coral.types": [Score, ScoreBundle, Task],
        "coral.grader": [TaskGrader],
        "coral.grader.task_grader": [TaskGrader],
    }
    for name, classes in offered.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update({kind.__name__: kind for kind in classes}, __path__=[])
        if "." in name:
            parent, _, own = name.rpartition(".")
            setattr(sys.modules[parent], own, module)
