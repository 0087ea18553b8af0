"""OpenEvolve's own output: `best/`, and checkpoints that stock OpenEvolve resumes."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.frozen import differing
from coral_plugin.core.records import Attempt, File, Tree
from coral_plugin.core.scores import merit
from coral_plugin.grading.work_folder import write_tree
from coral_plugin.plugins.plan import Plan
from coral_plugin.sandbox.scratch import remove_tree
from coral_plugin.store import artifacts, untrusted
from coral_plugin.store.run import StoredRun
from coral_plugin.supervisor.lifecycle import Observer

INHERITED = "inherited"
_LANGUAGES = {".py": "python", ".rs": "rust", ".r": "r", ".js": "javascript", ".cc": "cpp", ".txt": "text"}
_THINNING = 10
"""Checkpoints are at least a tenth of the run apart, so their total size stays in proportion to it."""
_CHAIN = 1000
_CHECKPOINT_CHARACTERS = 25_000_000
"""Of programs in one checkpoint. Each is a whole copy, so a large program gets a smaller population."""


@dataclass(frozen=True)
class Checkpoint:
    iteration: int
    programs: list[dict[str, Any]]
    """The best first."""
    folder: Path


def read_checkpoint(path: str) -> Checkpoint:
    folder = Path(path).expanduser()
    if not (folder / "metadata.json").is_file():
        raise UserError(
            f"{path} is not an OpenEvolve checkpoint. Give a folder such as checkpoints/checkpoint_100."
        )
    from openevolve.utils.metrics_utils import get_fitness_score

    file = folder / "metadata.json"
    try:
        metadata = json.loads(file.read_bytes())
        programs = []
        for file in sorted(folder.glob("programs/*.json")):
            program = json.loads(file.read_bytes())
            rank = (program["id"] == metadata.get("best_program_id"), get_fitness_score(program["metrics"]))
            programs.append((rank, program | {"code": str(program["code"])}))
        iteration = int(metadata.get("last_iteration", 0))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{file} is damaged ({error}). Remove it, or use an earlier checkpoint.") from error
    if not programs:
        raise UserError(f"The checkpoint {path} holds no program. Use another.")
    ranked = [program for _, program in sorted(programs, key=lambda pair: pair[0], reverse=True)]
    return Checkpoint(iteration, ranked, folder.resolve())


def last_checkpoint(output: Path) -> int:
    numbers = (path.name.removeprefix("checkpoint_") for path in output.glob("checkpoints/checkpoint_*"))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)


def inherited_files(checkpoint: Checkpoint, suffix: str) -> Tree:
    """A checkpoint's other programs, for agents to read. Their scores are not ours, so they are not attempts."""
    files = {}
    for rank, program in enumerate(checkpoint.programs[1:], 2):
        files[f"{INHERITED}/{rank:04}{suffix}"] = File(program["code"].encode(errors="replace"))
        files[f"{INHERITED}/{rank:04}.info.json"] = File(json.dumps(program).encode())
    return files


class Exporter(Observer):
    def started(self, plan: Plan, run: StoredRun) -> None:
        self.open(run)

    @classmethod
    def reading(cls, run: StoredRun) -> "Exporter":
        """For `program` alone. It writes nothing."""
        exporter = cls()
        exporter._read(run)
        return exporter

    def open(self, run: StoredRun) -> None:
        """Bring the output up to date with the record."""
        self._read(run)
        self.revised()

    def _read(self, run: StoredRun) -> None:
        self._run = run
        self._options = run.record.get("openevolve")
        self._offset: int = self._options.get("first_iteration", 0)
        self._suffix = Path(run.task.program).suffix or ".py"
        self._last = run.record.finished_count()
        self._generations: dict[str, int] = {}
        self._in_best: Tree = {}

    def revised(self) -> None:
        """Stock OpenEvolve must not resume from a withdrawn score, so our checkpoints are written again."""
        self._write_best()
        run, revision = self._run, self._run.record.revision()
        marker = run.folder.private / "exported-revision"
        if not revision or (marker.exists() and marker.read_text() == str(revision)):
            return
        # Where the run began from a checkpoint, the one of that number is not ours.
        for count in range(1 if self._offset else 0, run.record.finished_count() + 1):
            if self._checkpoint_folder(count).exists():
                self._write_checkpoint(count)
        marker.write_text(str(revision))

    def graded(self, attempt: Attempt, is_best: bool) -> None:
        if is_best:
            self._write_best()
        count = self._run.record.finished_count()
        on_time = (self._offset + count) % max(1, self._options.get("checkpoint_interval", 100)) == 0
        wanted = on_time or (is_best and self._options.get("checkpoint_on_improvement"))
        if wanted and count - self._last >= count // _THINNING:
            self._add_checkpoint()

    def closed(self) -> None:
        if hasattr(self, "_run"):
            self._in_best = {}  # So that whatever has been done to the folder meanwhile is undone.
            self._write_best()
            self._add_checkpoint()

    def _generation(self, attempt: Attempt) -> int:
        """Its depth in the lineage, followed no further than is cheap."""
        chain: list[str] = []
        while attempt.parent and attempt.id not in self._generations and len(chain) < _CHAIN:
            chain.append(attempt.id)
            attempt = self._run.record.attempt(attempt.parent)
        depth = self._generations.get(attempt.id, 0)
        for depth, descendant in enumerate(reversed(chain), depth + 1):  # noqa: B020
            self._generations[descendant] = depth
        return depth

    def program(self, attempt: Attempt) -> dict[str, Any]:
        """The fields of OpenEvolve's Program."""
        task = self._run.task
        assert attempt.score is not None
        metrics = {name: value for name, value in attempt.metrics.items() if value is not None}
        if task.grader.kind != "openevolve":
            metrics.setdefault("combined_score", merit(attempt.score, task.direction))
        return {
            "id": attempt.id,
            "code": self._run.code.text(attempt.id, task.program),
            "changes_description": attempt.title,
            "language": self._options.get("language")
            or _LANGUAGES.get(self._suffix.lower(), self._suffix[1:]),
            "parent_id": attempt.parent,
            "generation": self._generation(attempt),
            "timestamp": attempt.finished,
            "iteration_found": self._offset + attempt.seq,
            "metrics": metrics,
            "metadata": {"agent": attempt.agent, "changes": attempt.title},
            "prompts": {},
            "artifacts_json": json.dumps({"feedback": attempt.feedback}) if attempt.feedback else None,
        }

    def _best_files(self, best: Attempt, **more: Any) -> Tree:
        tree = self._run.as_graded(best)
        program = self.program(best)
        kept = ("id", "generation", "timestamp", "parent_id", "metrics", "language")
        info = {key: program[key] for key in kept} | {
            "iteration": program["iteration_found"],
            "score": best.score,
        }
        files = {
            "best_program_info.json": File(
                json.dumps(info | more | {"saved_at": time.time()}, indent=2).encode()
            )
        }
        if self._run.task.program in tree:
            files[f"best_program{self._suffix}"] = tree[self._run.task.program]
        if set(tree) != {self._run.task.program} and not more:
            files |= {f"workspace/{name}": file for name, file in tree.items()}
        return files

    def _write_best(self) -> None:
        root = self._run.folder.path
        if best := self._run.record.best():
            files, before = self._best_files(best), self._in_best
            if not before or not (root / "best").is_dir():
                before = {}
                untrusted.remove(root, "best/workspace")
            for name in before.keys() - files.keys():
                untrusted.remove(root, f"best/{name}")
            for name in differing(files, before):
                if name in files:
                    untrusted.write(root, f"best/{name}", files[name])
            self._in_best = files
            artifacts.copy_grading(self._run.folder, best.seq, root / "best/artifacts")
        elif self._run.record.revision():
            untrusted.remove(root, "best")

    def _checkpoint_folder(self, count: int) -> Path:
        return self._run.folder.path / "checkpoints" / f"checkpoint_{self._offset + count}"

    def _add_checkpoint(self) -> None:
        self._last = self._run.record.finished_count()
        if not self._checkpoint_folder(self._last).exists():
            self._write_checkpoint(self._last)

    def _write_checkpoint(self, count: int) -> None:
        """The population after the first `count` evaluations."""
        run, population = self._run, self._options.get("database", {})
        iteration, target = self._offset + count, self._checkpoint_folder(count)
        size = population.get("population_size", 1000)
        if not (top := run.record.ranked(size, among_first=count)):
            return remove_tree(target)
        draft = run.folder.private / "next-checkpoint"
        remove_tree(draft)
        (draft / "programs").mkdir(parents=True)
        islands: list[list[str]] = [[] for _ in range(max(1, population.get("num_islands", 5)))]
        ids = []
        room = _CHECKPOINT_CHARACTERS
        for rank, program in enumerate(self._population(top, size)):
            if (room := room - len(program["code"])) < 0 and rank:
                break
            program["metadata"] = program.get("metadata", {}) | {"island": rank % len(islands)}
            (draft / "programs" / f"{program['id']}.json").write_text(json.dumps(program))
            islands[rank % len(islands)].append(program["id"])
            ids.append(program["id"])
        metadata = {
            "islands": islands,
            "island_best_programs": [members[0] if members else None for members in islands],
            "archive": ids[: population.get("archive_size", 100)],
            "best_program_id": top[0].id,
            "last_iteration": iteration,
        }
        files = self._best_files(top[0], current_iteration=iteration)
        write_tree(draft, files | {"metadata.json": File(json.dumps(metadata).encode())})
        target.parent.mkdir(exist_ok=True)
        remove_tree(target)
        os.rename(draft, target)

    def _population(self, top: list[Attempt], size: int) -> Any:
        for attempt in top:
            yield self.program(attempt)
        for file in sorted((self._run.folder.hub / INHERITED).glob("*.info.json"))[: size - len(top)]:
            program = json.loads(file.read_bytes())
            yield program | {"id": Path(str(program["id"])).name}
