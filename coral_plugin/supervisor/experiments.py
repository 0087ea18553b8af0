"""`coral exec`: an agent's own experiments, each confined and on a lease, which outlive the shell that asked."""

import os
import shlex
import subprocess
import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from coral_plugin.core.commands import Command, Reply, whole_number
from coral_plugin.core.errors import UserError
from coral_plugin.core.text import format_duration, one_line, table
from coral_plugin.grading.leases import Leases
from coral_plugin.plugins.plan import Plan
from coral_plugin.sandbox.environment import VISIBLE_GPUS
from coral_plugin.sandbox.freezes import awake
from coral_plugin.sandbox.strays import end_strays
from coral_plugin.sandbox.wrap import wrapped
from coral_plugin.store import untrusted
from coral_plugin.store.layout import RunFolder
from coral_plugin.supervisor.calls import Call
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.roster import Roster
from coral_plugin.supervisor.workspaces import Workspaces

_POLL_SECONDS = 0.05
_MOST_UNFINISHED = 8
_SHOWN_BYTES = 8000
_KILL_AFTER_SECONDS = 6.0
_LOGS = "exec"
_KILLED = "You ended it."


def _options(parser: ArgumentParser) -> None:
    parser.add_argument("command", nargs="*", metavar="-- COMMAND", help="with none, it lists your jobs")
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--background", "-b", action="store_true", help="return at once, with the job's number")
    for name, about in (("wait", "wait for job N"), ("output", "show its output so far"), ("kill", "end it")):
        one.add_argument(f"--{name}", nargs="?", const=0, type=whole_number, metavar="N", help=about)
    parser.add_argument("--folder", help=SUPPRESS)


@dataclass(eq=False)
class _Job:
    agent: str
    number: int
    argv: list[str]
    folder: Path
    log: IO[bytes] | None = None
    process: subprocess.Popen[bytes] | None = None
    lease: str | None = None
    started: float = 0.0
    told_to_end: float | None = None
    why_ended: str = ""
    status: int | None = None
    last_output: str = ""
    waiting: list[Call] = field(default_factory=list)

    @property
    def state(self) -> str:
        return "ended" if self.status is not None else "running" if self.process else "queued"

    def output(self) -> str:
        if self.log is None:
            return self.last_output
        size = os.fstat(self.log.fileno()).st_size
        start = max(0, size - _SHOWN_BYTES)
        text = os.pread(self.log.fileno(), _SHOWN_BYTES, start).decode(errors="replace")
        return f"[All of it is in $TMPDIR/{_LOGS}/{self.number}.log]\n{text}" if start else text

    def to_json(self) -> dict[str, object]:
        return {
            "job": self.number,
            "state": self.state,
            "exit_status": self.status,
            "command": shlex.join(self.argv),
        }


@dataclass(kw_only=True, eq=False)
class Experiments:
    plan: Plan
    folder: RunFolder
    life: Lifecycle
    roster: Roster
    workspaces: Workspaces
    leases: Leases
    _jobs: dict[str, dict[int, _Job]] = field(default_factory=dict, init=False)
    _unfinished: list[_Job] = field(default_factory=list, init=False)
    _is_polling: bool = field(default=False, init=False)

    def command(self) -> Command:
        about = "Run an experiment on a leased GPU or core. Free."
        return Command("exec", about, "action", self._exec, _options)

    def _exec(self, call: Call, options: Namespace) -> Reply | None:
        named = [number for number in (options.wait, options.output, options.kill) if number is not None]
        if named and options.command:
            raise UserError("Give a command or a job's number, not both.")
        if not named and not options.command:
            return self._listing(call.agent.name)
        job = self._find(call.agent.name, named[0]) if named else self._queue(call, options)
        if options.kill is not None:
            self._end(job, _KILLED)
        if options.background or options.output is not None or job.status is not None:
            return self._report(job, passes_status=options.wait is not None)
        if options.kill is None and call.wait:
            self.life.loop.call_later(call.wait, lambda: call.answer(self._report(job)))
        job.waiting.append(call)
        return None

    def _listing(self, agent: str) -> Reply:
        jobs = list(self._jobs.get(agent, {}).values())
        rows = [[str(job.number), job.state, one_line(shlex.join(job.argv), 80)] for job in jobs]
        text = (
            table(rows)
            if rows
            else "You have no jobs. Start one with `coral exec [--background] -- COMMAND`."
        )
        return Reply(text, [job.to_json() for job in jobs])

    def _find(self, agent: str, number: int) -> _Job:
        """With no number, the latest."""
        jobs = self._jobs.get(agent, {})
        if (job := jobs.get(number or max(jobs, default=0))) is None:
            raise UserError(
                f"You have no such job. A stop of the run ends all jobs, and their output stays in $TMPDIR/{_LOGS}."
            )
        return job

    def _queue(self, call: Call, options: Namespace) -> _Job:
        name, workspace = call.agent.name, self.folder.workspace(call.agent.name)
        if call.run.ending:
            call.run.budget.require_evaluation()
        if sum(job.agent == name for job in self._unfinished) >= _MOST_UNFINISHED:
            raise UserError(
                f"You have {_MOST_UNFINISHED} unfinished jobs. Wait for one, or end one with --kill N."
            )
        words = options.command
        if any("\0" in word for word in words):
            raise UserError("A command cannot hold a NUL character.")
        asked = Path(os.path.realpath(options.folder or workspace))
        is_own = any(map(asked.is_relative_to, (workspace, self.folder.temporary(name))))
        number = call.run.state.get(f"exec.count/{name}", 0) + 1
        call.run.state.put(f"exec.count/{name}", number)
        argv = ["sh", "-c", words[0]] if len(words) == 1 else words
        job = self._jobs.setdefault(name, {})[number] = _Job(
            name, number, argv, asked if is_own else workspace
        )
        self._unfinished.append(job)
        self._advance()
        return job

    def _report(self, job: _Job, *, passes_status: bool = True) -> Reply:
        output, number = self.plan.redactor()(job.output()), job.number
        how = f"`coral exec --wait {number}`, `--output {number}` and `--kill {number}` act on it."
        ending = {
            "queued": f"Job {number} waits for a free {'GPU' if self.leases.gpus else 'core'}. {how}",
            "running": f"Job {number} is running. {how}",
            "ended": f"Job {number} ended with status {job.status}. {job.why_ended}".strip(),
        }[job.state]
        status = (job.status or 0) if passes_status and job.why_ended != _KILLED else 0
        return Reply(
            f"{output.rstrip()}\n[{ending}]".lstrip("\n"), job.to_json() | {"output": output}, status
        )

    def _poll(self) -> None:
        self._is_polling = False
        self._advance()

    def _advance(self) -> None:
        limit, now = self.plan.settings.limits.exec_time, awake()
        for job in list(self._unfinished):
            if job.agent not in self.roster.seats:
                self._end(job, "Its agent left.")
            if job.process is None:
                continue
            if job.process.poll() is not None:
                self._finish(job, job.process.returncode)
            elif job.told_to_end is not None and now - job.told_to_end > _KILL_AFTER_SECONDS:
                job.process.kill()
            elif limit and now - job.started > limit:
                self._end(job, f"It reached the limit of {format_duration(limit)} (limits.exec_time).")
        for job in [job for job in self._unfinished if job.process is None]:
            if self.life.ending or (lease := self.leases.for_experiment()) is None:
                break
            job.lease = lease
            try:
                self._start(job)
            except OSError as error:
                job.why_ended = f"It could not start: {error.strerror}."
                self._finish(job, 127)
        if self._unfinished and not self._is_polling:
            self._is_polling = True
            self.life.loop.call_later(_POLL_SECONDS, self._poll)

    def _start(self, job: _Job) -> None:
        agent = self.roster.agent(job.agent)
        env = (
            self.workspaces.environment(agent)
            | _marks(job)
            | {"PWD": str(job.folder), "PYTHONUNBUFFERED": "1"}
        )
        # Not as the agent's, so that the end of a failed turn does not take the job with it.
        del env["CORAL_AGENT"]
        if self.leases.gpus:
            env[VISIBLE_GPUS] = job.lease or ""
        with untrusted.parent_of(
            self.folder.temporary(job.agent), f"{_LOGS}/{job.number}.log", make=True
        ) as place:
            untrusted.remove_at(*place)
            flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND
            job.log = open(os.open(place[1], flags, 0o666, dir_fd=place[0]), "rb+", buffering=0)  # noqa: SIM115
        job.started = awake()
        job.process = subprocess.Popen(
            wrapped(job.argv, replace(self.workspaces.policy(agent), gpus=True)),
            cwd=job.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=job.log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def _end(self, job: _Job, why: str) -> None:
        if job.status is not None or job.told_to_end is not None:
            return
        job.why_ended, job.told_to_end = why, awake()
        if job.process:
            job.process.terminate()
        else:
            self._finish(job, 1)

    def _finish(self, job: _Job, status: int) -> None:
        if status < 0:
            # Its keeper was killed, so what it started may still be on the device.
            end_strays(**_marks(job))
        job.status, job.last_output = status if status >= 0 else 128 - status, job.output()
        if job.log:
            job.log.close()
            job.log = None
        self._unfinished.remove(job)
        if job.lease is not None:
            self.leases.give_back(job.lease)
        if job.agent in self.roster.seats:
            for call in job.waiting:
                call.answer(self._report(job))
        job.waiting.clear()

    def close(self) -> None:
        for job in list(self._unfinished):
            self._end(job, "The run ended.")
        while self._unfinished:
            time.sleep(_POLL_SECONDS / 5)
            self._is_polling = True
            self._advance()


def _marks(job: _Job) -> dict[str, str]:
    return {"CORAL_JOB": f"{job.agent}/{job.number}"}
