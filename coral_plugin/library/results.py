"""What the library calls return."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.scores import format_score
from coral_plugin.evolve.checkpoints import Exporter
from coral_plugin.library.chart import progress_chart
from coral_plugin.store.run import StoredRun
from coral_plugin.views.status import best_line, budget_line

if TYPE_CHECKING:
    import pandas
    from openevolve.database import Program

_COLUMNS = (
    *("seq", "id", "parent", "agent", "title", "status", "score", "direction"),
    *("seconds", "elapsed", "cost_usd", "tokens", "feedback"),
)


def _pandas() -> Any:
    try:
        import pandas
    except ModuleNotFoundError as error:
        raise UserError("to_pandas needs pandas. Install it, or the extra `tables`.") from error
    return pandas


class RunResults(StoredRun):
    """A stored run that a notebook draws as its progress chart."""

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each attempt, the seed first. A failure's score is NaN, and each metric has a column."""
        rows, best = [], None
        leaders = {attempt.seq for attempt in self.record.leaders()}
        best_so_far = {}
        for attempt in self.record.finished():
            best_so_far[attempt.seq] = best = attempt.score if attempt.seq in leaders else best
        for attempt in self.record.attempts():
            row = {name: getattr(attempt, name) for name in _COLUMNS} | {
                "best_so_far": best_so_far.get(attempt.seq)
            }
            rows.append(row | {f"metrics.{name}": value for name, value in attempt.metrics.items()})
        return _pandas().DataFrame(rows).astype(dict.fromkeys(("score", "best_so_far", "cost_usd"), float))

    def _repr_svg_(self) -> str:
        status = self.status()
        return progress_chart(
            list(self.record.finished()), self.task.direction, best_line(status), budget_line(status)
        )

    def __repr__(self) -> str:
        status = self.status()
        return f"<{status['state']} run in {self.folder.path}: {budget_line(status)}>"


def open_run(path: str | os.PathLike[str]) -> RunResults:
    """Any run folder, live or finished."""
    return RunResults.open(path)


@dataclass
class EvolutionResult:
    """OpenEvolve's fields. Where no attempt has a score, `best_program` and `best_score` are None."""

    best_program: "Program | None"
    best_score: float | None
    best_code: str
    metrics: dict[str, Any]
    output_dir: str

    @property
    def run(self) -> RunResults:
        """Opened once for each thread that asks, since a run belongs to the thread that opened it."""
        # Not a field, which `dataclasses.asdict` would try to copy.
        opened: dict[int, RunResults] = vars(self).setdefault("_opened", {})
        if (thread := threading.get_ident()) not in opened:
            opened[thread] = open_run(self.output_dir)
        return opened[thread]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": {}}

    def __repr__(self) -> str:
        return f"EvolutionResult(best_score={format_score(self.best_score)}, output_dir={self.output_dir!r})"


def result_of(output: Path) -> EvolutionResult:
    from openevolve.database import Program

    with StoredRun.open(output) as run:
        if (best := run.record.best()) is None:
            return EvolutionResult(None, None, "", {}, str(output))
        program = Program.from_dict(Exporter.reading(run).program(best))
    return EvolutionResult(program, best.score, program.code, program.metrics, str(output))


@dataclass(frozen=True)
class Comparison:
    data: dict[str, Any]
    """What `coral compare --json` prints."""
    text: str
    output_dir: str | None

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each arm."""
        return _pandas().json_normalize(self.data["arms"])

    def __repr__(self) -> str:
        return self.text
