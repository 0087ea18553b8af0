"""Any built-in runtime in a seat of its own, laid out as a run would, with one way to make it run commands."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from coral_plugin.core.models import Model, Profile
from coral_plugin.runtimes.acp import AcpRuntime, OpenCodeRuntime
from coral_plugin.runtimes.api import ApiRuntime
from coral_plugin.runtimes.base import Ended, Opened, Spent
from coral_plugin.runtimes.claude_code import ClaudeCodeRuntime
from coral_plugin.runtimes.codex import CodexRuntime
from coral_plugin.runtimes.command import CommandRuntime
from coral_plugin.sandbox.environment import logins, without_secrets
from support.api_turns import launch_in, model_at, only
from support.model_server import KEY, Shell, steps

RUNTIMES = {
    kind.name: kind()
    for kind in (CommandRuntime, ApiRuntime, AcpRuntime, OpenCodeRuntime, ClaudeCodeRuntime, CodexRuntime)
}
MODELS = {"claude-code": "claude-sonnet-4-5", "codex": "gpt-5.5"}
_PROGRAMS = {
    "claude-code": find_spec("claude_agent_sdk"),
    "codex": find_spec("codex_cli_bin"),
    "opencode": shutil.which("opencode"),
}


def marks_for(name):
    if name not in _PROGRAMS:
        return []
    return [pytest.mark.slow, pytest.mark.skipif(not _PROGRAMS[name], reason=f"{name} is not installed")]


def each(*names):
    rows = [pytest.param(name, marks=marks_for(name)) for name in names]
    return pytest.mark.parametrize("runtime", rows)


class Seat:
    def __init__(self, runtime, run, server, name="agent-1"):
        self.runtime, self.run, self.server = RUNTIMES[runtime], run, server
        self.folder = run / name
        self.workspace, self.home = self.folder / "workspace", self.folder / "home"
        self.workspace.mkdir(parents=True, exist_ok=True)
        model = Model(MODELS[runtime]) if runtime in MODELS else model_at(server)
        self.profile = Profile(runtime, model)

    def start(self, *commands, **changes):
        """A session that runs the commands. With none, the server's script is left as it is."""
        launch = launch_in(self.folder, self.profile)
        policy = replace(launch.policy.hiding([self.run, *logins()]), network=changes.get("research", False))
        launch = replace(launch, policy=policy, env={**without_secrets(), "TMPDIR": launch.env["TMPDIR"]})
        if self.runtime.name == "command":
            launch = replace(launch, profile=replace(self.profile, command="\n".join([*commands, "true"])))
        elif self.runtime.name == "acp":
            program = f"{sys.executable} {Path(__file__).with_name('acp_agent.py')}"
            prompt = "\n".join(f"run: {command}" for command in commands)
            launch = replace(launch, profile=replace(self.profile, command=program), prompt=prompt)
        elif commands:
            self.server.script = steps(*map(Shell, commands))
        if skills := changes.get("skills"):
            launch = replace(launch, policy=launch.policy.writing([skills]))
        return self.runtime.start(replace(launch, **changes))

    def turn(self, *commands, **changes):
        events = list(self.start(*commands, **changes).events())
        assert only(Ended, events) == events[-1:]
        return events

    def read(self, name):
        return (self.workspace / name).read_text()


@contextmanager
def running(session):
    """Gives a future of the session's events."""
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(lambda: list(session.events()))
        finally:
            session.stop()


def session_of(events):
    return only(Opened, events)[-1].session


def tokens_of(events):
    return [spent.usage.tokens for spent in only(Spent, events)]


def files_with_key(folder, key=KEY):
    return [path for path in folder.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]


def processes_in(folder):
    """The living processes that work in or below a folder."""
    found = psutil.process_iter(["cwd", "status"])
    alive = [process for process in found if process.info["cwd"] and process.info["status"] != "zombie"]
    return [process for process in alive if Path(process.info["cwd"]).is_relative_to(folder)]
