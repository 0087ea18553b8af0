"""Live runs of ours and of MIT CORAL's, driven from outside as their agents would drive them."""

import contextlib
import itertools
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
SLEEP = "exec sleep 100000"
TRIVIAL_EVALUATOR = (
    "import runpy\ndef evaluate(path):\n    return {'combined_score': runpy.run_path(path)['X']}\n"
)
TRIVIAL_GRADER = """\
import runpy
from coral.grader import TaskGrader
class Grader(TaskGrader):
    def evaluate(self):
        return float(runpy.run_path(f"{self.codebase_path}/program.py")["X"])
"""


def environment(home: Path, *path: Path) -> dict[str, str]:
    """No key and no real agent program is within reach."""
    return {
        "PATH": os.pathsep.join([*map(str, path), "/usr/bin", "/bin"]),
        "HOME": str(home),
        "LANG": "C.UTF-8",
    }


def wait_until(condition: Callable[[], object], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("A run did not get ready in time.")
        time.sleep(0.05)


def waited_for_cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


@dataclass
class Live:
    process: subprocess.Popen[bytes]
    coral: Path
    workspaces: list[Path]
    env: dict[str, str]
    program: str
    edits: Iterator[int] = field(default_factory=itertools.count)

    def command(self, *argv: str, seat: int = 0) -> str:
        done = subprocess.run(
            [self.coral, *argv], cwd=self.workspaces[seat], env=self.env, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"coral {argv[0]} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def evaluate(self, seat: int = 0) -> str:
        """Each edit is new, so that no result is known already."""
        with (self.workspaces[seat] / self.program).open("a") as program:
            program.write(f"\nX = {next(self.edits)}.5\n")
        return self.command("eval", "-m", "a small change", seat=seat)

    def cpu(self) -> float:
        """Seconds used so far by the run's whole process tree, the dead included."""
        top, total = psutil.Process(self.process.pid), 0.0
        for process in (top, *top.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def cost(self, work: Callable[[], object], calls: int) -> float:
        """CPU seconds for each call, in the caller's processes and the run's together, once warm."""
        work()
        before = self.cpu() + waited_for_cpu()
        for _ in range(calls):
            work()
        return (self.cpu() + waited_for_cpu() - before) / calls


@contextlib.contextmanager
def _running(argv: list[object], folder: Path, env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / "output").open("ab") as output:
        process = subprocess.Popen(
            list(map(str, argv)), cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield process
    finally:
        started = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(120)
        for left in (process, *started):
            with contextlib.suppress(psutil.Error):
                left.kill()
        process.wait()


def trivial_project(folder: Path) -> list[object]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.py").write_text("X = 0.0\n")
    (folder / "evaluator.py").write_text(TRIVIAL_EVALUATOR)
    return [folder / "program.py", folder / "evaluator.py"]


@contextlib.contextmanager
def ours(
    folder: Path, agents: int, task: list[object] | None = None, program: str = "program.py"
) -> Iterator[Live]:
    """A new run, or the one that the folder holds. Its agents are confined processes that only sleep."""
    from coral_plugin import mailbox

    out, env = folder / "out", environment(folder, BIN)
    options = ["--agents", agents, "--agent-command", SLEEP, "--iterations", 10**7]
    if out.exists():
        argv = [BIN / "coral", "resume", "--run", out, *options]
    else:
        project = trivial_project(folder)
        argv = [BIN / "openevolve", "run", "--plugin", "coral", *(task or project), "-o", out, *options]
        argv += ["--set", "sandbox=require"]
    workspaces = [out / f"agents/agent-{number}" for number in range(1, agents + 1)]
    mail = workspaces[-1] / mailbox.WORKSPACE_MAIL
    with _running(argv, folder, env) as process:
        wait_until(lambda: process.poll() is not None or (mail.is_dir() and mailbox.is_served(str(mail))))
        yield Live(process, out / "private/bin/coral", workspaces, env, program)


@contextlib.contextmanager
def mit_coral(folder: Path, agents: int, coral: Path, program: str = "program.py") -> Iterator[Live]:
    """The task is a trivial one unless the folder has `seed` and `eval`. Its `claude` only sleeps."""
    if not (folder / "seed").exists():
        for name, text in {"seed/program.py": "X = 0.0\n", "eval/grader.py": TRIVIAL_GRADER}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
    (folder / "task.yaml").write_text(
        f"task: {{name: bench, description: bench}}\ngrader: {{args: {{program_file: {program}}}}}\n"
        f"agents: {{count: {agents}}}\nrun: {{session: local}}\n"
        f"workspace: {{repo_path: '{folder / 'seed'}', results_dir: '{folder / 'results'}'}}\n"
    )
    (folder / "bin").mkdir()
    (folder / "bin/claude").write_text(f"#!/bin/sh\n{SLEEP}\n")
    (folder / "bin/claude").chmod(0o755)
    (folder / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.invalid\n")
    env = environment(folder, folder / "bin", coral.parent)
    with _running([coral, "start", "-c", "task.yaml"], folder, env) as process:

        def seats() -> list[Path]:
            return sorted(
                {file.parent.resolve() for file in folder.glob("results/*/*/agents/*/.coral_agent_id")}
            )

        wait_until(lambda: process.poll() is not None or len(seats()) == agents)
        time.sleep(3)
        if process.poll() is not None:
            raise SystemExit((folder / "output").read_text())
        yield Live(process, coral, seats(), env, program)
