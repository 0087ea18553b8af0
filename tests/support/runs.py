"""Drives the real commands, as a user does.

    project = make_project(tmp_path)                       # a tiny OpenEvolve project that scores X
    run = Run(tmp_path / "out")
    run.complete(*project, "-i", 3, *script(tmp_path, 'submit(1); submit(2); submit(3)'))
    assert run.json("log")[0]["score"] == 3

`with run.started(...) as process:` does the same in the background, and ends it afterwards.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from coral_plugin import mailbox

BIN = Path(sys.executable).parent
PATIENCE = 120

EVALUATOR = """
import runpy

def evaluate(path):
    return {"combined_score": runpy.run_path(path)["X"]}
"""

AGENT_PRELUDE = """
import json, os, pathlib, subprocess, sys, time
NAME, PROMPT = os.environ["CORAL_AGENT"], sys.stdin.read()
PROGRAM = pathlib.Path(os.environ["CORAL_PROGRAM"])

def sh(*argv):
    return subprocess.run([str(word) for word in argv], capture_output=True, text=True)

def coral(*argv):
    done = sh("coral", *argv, "--json")
    return json.loads(done.stdout) if done.stdout else {"error": done.stderr, "exit": done.returncode}

def submit(value, *more, title="try"):
    PROGRAM.write_text(value if isinstance(value, str) else f"X = {value!r}\\n")
    return coral("eval", "-m", title, *more)

def report(**values):
    pathlib.Path(".gitignore").write_text("report.jsonl\\n.gitignore\\n")
    with open("report.jsonl", "a") as file:
        print(json.dumps(values), file=file)

def until(condition):
    while not (value := condition()):
        time.sleep(0.05)
    return value
"""


def clean_environment(**more):
    """Nothing of this machine's own settings, so no test can find a key or a model."""
    kept = {name: os.environ[name] for name in ("TMPDIR", "NUMBA_CACHE_DIR") if name in os.environ}
    return (
        {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "HOME": "/nonexistent", "LANG": "C.UTF-8"}
        | kept
        | more
    )


def command(*argv, cwd=None, env=None, stdin=""):
    """Run `coral ...` or `openevolve ...`. `env` adds to a clean environment."""
    return subprocess.run(
        [str(word) for word in argv],
        cwd=cwd,
        env=clean_environment(**(env or {})),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def make_project(folder, program="X = 0.0\n", evaluator=EVALUATOR, config=None):
    """Returns the arguments that name it."""
    folder = folder / "project"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "program.py").write_text(textwrap.dedent(program))
    (folder / "evaluator.py").write_text(textwrap.dedent(evaluator))
    arguments = [folder / "program.py", folder / "evaluator.py"]
    if config is not None:
        (folder / "config.yaml").write_text(textwrap.dedent(config))
        arguments += ["--config", folder / "config.yaml"]
    return arguments


def script(folder, code, agents=1):
    """The arguments for agents that run `code` after AGENT_PRELUDE."""
    path = folder / "agent_script.py"
    path.write_text(AGENT_PRELUDE + textwrap.dedent(code))
    return [
        "--runtime",
        "command",
        "--agents",
        agents,
        "--agent-command",
        shlex.join([sys.executable, "-P", str(path)]),
    ]


def wait_until(condition, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return value


class Run:
    def __init__(self, folder, env=None):
        self.folder = Path(folder)
        # Every process of the run inherits this, even under a minimal environment, so strays can be found.
        self._mark = os.urandom(8).hex()
        self.env = {"CORAL_SANDBOX_TEST_MARK": self._mark, **(env or {})}

    def argv(self, *arguments):
        return ["openevolve", "run", *arguments, "--plugin", "coral", "--output", self.folder]

    def complete(self, *arguments, expect=0, cwd=None):
        done = command(*self.argv(*arguments), env=self.env, cwd=cwd)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def started(self, *arguments):
        return self._background(self.argv(*arguments))

    def resumed(self, *arguments):
        return self._background(["coral", "resume", "--run", self.folder, *arguments])

    @contextlib.contextmanager
    def _background(self, argv):
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with self.output.open("a") as output:
            process = subprocess.Popen(
                [str(word) for word in argv],
                env=clean_environment(**self.env),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            wait_until(lambda: process.poll() is not None or self._is_serving())
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()

    def _is_serving(self):
        mail = self.folder / "private/mail"
        return mail.is_dir() and mailbox.is_served(str(mail))

    @property
    def output(self):
        """What a background run has printed."""
        return self.folder.with_name(f"{self.folder.name}.output")

    def coral(self, *argv):
        return command("coral", *argv, "--run", self.folder, env=self.env)

    def json(self, *argv):
        done = self.coral(*argv, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def attempts(self):
        """All of them, in the order submitted."""
        return sorted(self.json("log", "--all"), key=lambda attempt: attempt["seq"])

    def workspace(self, agent="agent-1"):
        return self.folder / "agents" / agent

    def as_agent(self, agent, *argv, stdin=""):
        """Run `coral` in a workspace, as someone who has joined does."""
        return command("coral", *argv, cwd=self.workspace(agent), env=self.env, stdin=stdin)

    def ask(self, agent, *argv, wait=None):
        """The same through the mailbox, which saves starting a process. Gives the JSON, or the refusal."""
        reply = mailbox.send(
            str(self.workspace(agent) / mailbox.WORKSPACE_MAIL), [*map(str, argv), "--json"], wait
        )
        return (
            json.loads(reply["stdout"])
            if reply["stdout"]
            else {"error": reply["stderr"], "exit": reply["status"]}
        )

    def submit(self, value, agent="agent-1", *, program="program.py", title="try", wait=None):
        (self.workspace(agent) / program).write_text(value if isinstance(value, str) else f"X = {value!r}\n")
        return self.ask(agent, "eval", "-m", title, wait=wait)

    @contextlib.contextmanager
    def seated(self, *arguments, agents=1):
        """A run whose seats are the test's own, for `ask` and `submit`."""
        with self.started(*arguments, "--runtime", "external", "--agents", agents) as process:
            self.await_seats(process, agents)
            yield process

    def await_seats(self, process, agents=1):
        mail = self.workspace(f"agent-{agents}") / mailbox.WORKSPACE_MAIL
        wait_until(lambda: process.poll() is not None or (mail.is_dir() and mailbox.is_served(str(mail))))
        assert process.poll() is None, self.output.read_text()

    def reports(self, agent="agent-1"):
        """What a `script` agent has passed to `report`."""
        return _lines(self.workspace(agent) / "report.jsonl")

    def transcript(self, agent="agent-1"):
        return _lines(self.folder / f"private/transcripts/{agent}.jsonl")

    def processes(self):
        """The living processes that this run started."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("CORAL_SANDBOX_TEST_MARK") == self._mark:
                    found.append(process)
        return found


def _lines(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]
