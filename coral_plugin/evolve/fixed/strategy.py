"""The baseline: stock OpenEvolve chooses parents and writes prompts, and the run pays, grades and records."""

import functools
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from coral_plugin.api.core import (
    Access,
    Agent,
    Attempt,
    Call,
    Command,
    CoralError,
    Ended,
    File,
    Launch,
    Plan,
    Profile,
    Question,
    Reply,
    Run,
    Runtime,
    Session,
    Strategy,
    UserError,
)
from coral_plugin.evolve.fixed import job, proposals
from coral_plugin.evolve.fixed.session import FixedRuntime, FixedSession

MOST_UNUSABLE = 20
"""Replies in a row that give no program. They cost money and no evaluation, so nothing else would end them."""
_MOST_FAULTS = 3


@dataclass(frozen=True)
class _Draft:
    """A worker's next attempt. It holds one evaluation, so that no reply is bought that could not be graded."""

    parent: str
    title: str = ""


class FixedStrategy(Strategy):
    name = "fixed"
    default_heartbeats = ()
    takes_guests = False
    unused_operators = ("retrieve", "update")
    agent: ClassVar[str] = "openevolve"
    evolves: ClassVar[bool] = True

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._seats = Counter(replace(profile, persona="") for profile in run.plan.profiles)
        self._merits = job.Merits(run.task.direction)
        self._seed = run.stored.code.read(run.stored.record.attempt(0).id)
        self._is_offline = job.is_offline(run.plan)
        self._suffix = Path(run.task.program).suffix
        self._session: FixedSession | None = None
        self._ids: dict[int, str] = {}
        """The first attempt with each program, by the hash of its text."""
        self._drafts: dict[int, _Draft] = {}
        self._unusable = self._faults = self._revision = 0

    @classmethod
    def check(cls, plan: Plan) -> None:
        if not plan.task.program:
            raise UserError(f"The {cls.name} strategy evolves one file. Name it as `program` in task.yaml.")
        for runtime in map(plan.runtime, plan.profiles):
            if not proposals.can_propose(runtime):
                raise UserError(
                    f"The {cls.name} strategy asks a model for each program, and the {runtime.name} runtime has "
                    "none to ask. Use the runtime api, claude-code, codex or tuner."
                )
        if len({plan.runtime(profile).uses_model for profile in plan.profiles}) > 1:
            raise UserError(f"The {cls.name} strategy cannot mix the tuner with models. Give one --runtime.")
        plan.check(replace(p, runtime="api") if p.runtime == "opencode" else p for p in plan.profiles)

    def start(self) -> None:
        run = self.run
        if run.state.get(job.CONFIG_KEY) is None:
            run.state.put(job.CONFIG_KEY, job.read_fixed_config(run.plan))
        self._seat_when_graded()

    def _seat_when_graded(self, _: Attempt | None = None) -> None:
        """What a kill left ungraded belongs in the population too."""
        if pending := self.run.stored.record.pending():
            self.run.when_graded(pending[0], self._seat_when_graded)
        else:
            self.run.seat(self.agent, next(iter(self._seats)), comes_back=False)

    def runtime(self, profile: Profile) -> Runtime:
        return FixedRuntime(self.run.plan.runtime(profile), self._open)

    def access(self, agent: Agent) -> Access:
        return Access(attempts=False, attempt_files=False, notes=False, skills=False)

    def instructions(self, agent: Agent) -> str:
        return ""

    def commands(self, agent: Agent | None) -> list[Command]:
        if agent is None:
            return super().commands(None)
        return [
            Command(name, "", "action", handle, _file_option)
            for name, handle in (("propose", self._propose), ("submit", self._submit))
        ]

    def revised(self) -> None:
        """Its population is built from the record, so the next process starts without what was withdrawn."""
        if self._session and self._revision != self.run.stored.record.revision():
            self._session.end(Ended("finished"))

    def _open(self, launch: Launch) -> Session:
        run = self.run
        self._revision = run.stored.record.revision()
        record = run.stored.record
        history = [
            self._past(each) for each in record.finished() if each.status not in ("rejected", "outdated")
        ]
        weights = list(self._seats.values())
        config = job.config_for(run.plan, run.state.get(job.CONFIG_KEY), weights, record.finished_count())
        self._drafts, self._unusable, self._faults = {}, 0, 0
        self._session = FixedSession(
            launch,
            {
                "config": config,
                "suffix": self._suffix,
                "evolves": self.evolves,
                "history": history if self.evolves else history[:1],
            },
        )
        return self._session

    def _past(self, attempt: Attempt) -> dict[str, Any]:
        content = self.run.stored.code.read(attempt.id).get(self.run.task.program, File(b"")).content
        code = content.decode(errors="replace")
        self._ids.setdefault(hash(code), attempt.id)
        return {"id": attempt.id, "parent_id": attempt.parent, "code": code, **self._merits.result(attempt)}

    def _content(self, options: Namespace) -> tuple[FixedSession, dict[str, Any]]:
        if self._session is None:
            raise CoralError("That call came from an OpenEvolve process that has ended.")
        return self._session, self._session.content(options.file)

    def _propose(self, call: Call, options: Namespace) -> None:
        """A call that the budget has no room for stays unanswered, until the run ends."""
        session, content = self._content(options)
        worker, asked = content["worker"], content["question"]
        unused = self._drafts.pop(worker, None)
        self._unusable += bool(unused and unused.title)
        if self._unusable >= MOST_UNUSABLE:
            reason = (
                f"{MOST_UNUSABLE} replies in a row gave OpenEvolve no new program; `coral status --follow "
                f"{self.agent}` shows why. Try a larger llm.max_tokens, or diff_based_evolution: false"
            )
            session.end(Ended("fatal", reason))
        if (
            self.run.ending
            or session.stopped.is_set()
            or self.run.budget.evaluations_left <= len(self._drafts)
        ):
            return
        question = Question(
            asked["system"],
            asked["prompt"],
            seed=content["seed"],
            program=asked["parent"],
            suffix=self._suffix,
        )
        self._drafts[worker] = _Draft(self._ids[hash(question.program)])
        profile = proposals.with_fixed_defaults(list(self._seats)[content["model"]])
        then = functools.partial(self._proposed, call, session, worker, question)
        session.cancels[worker] = self.run.ask(self.agent, profile, question, then)

    def _proposed(
        self, call: Call, session: FixedSession, worker: int, question: Question, ending: Ended
    ) -> None:
        if session.stopped.is_set():
            return None
        if ending.outcome == "finished":
            reply = (
                proposals.as_edit(question.program, ending.message) if self._is_offline else ending.message
            )
            self._faults = 0
            self._drafts[worker] = replace(self._drafts[worker], title=proposals.title_of(reply))
            return call.answer(Reply(data=reply))
        self._faults += 1
        if ending.outcome == "fatal" or ending.until or self._faults >= _MOST_FAULTS:
            return session.end(ending)
        call.refuse(CoralError(ending.message))

    def _submit(self, call: Call, options: Namespace) -> None:
        run, (_, content) = self.run, self._content(options)
        if run.ending:
            return
        draft, self._unusable = self._drafts.pop(content["worker"]), 0
        program = replace(self._seed.get(run.task.program, File(b"")), content=content["code"].encode())
        tree = self._seed | {run.task.program: program}
        attempt = run.submit(self.agent, tree, draft.title, parent=draft.parent)
        self._ids.setdefault(hash(content["code"]), attempt.id)
        run.when_graded(attempt, lambda graded: self._report(call, graded))

    def _report(self, call: Call, attempt: Attempt) -> None:
        if not self.run.ending:
            call.answer(Reply(data=self._merits.result(attempt)))
        elif self._session:
            # It has no last notes to write.
            self._session.end(Ended("finished"))


def _file_option(parser: ArgumentParser) -> None:
    parser.add_argument("file")
