"""What an agent is given at the start of a turn."""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coral_plugin import prompts
from coral_plugin.config.settings import Settings
from coral_plugin.core.records import Agent
from coral_plugin.core.text import clip
from coral_plugin.plugins.strategy import Strategy
from coral_plugin.runtimes.base import Fork, Launch
from coral_plugin.store.knowledge import text_of
from coral_plugin.store.run import StoredRun
from coral_plugin.store.viewer import Viewer
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.lifecycle import Lifecycle
from coral_plugin.supervisor.machine import describe_machine
from coral_plugin.supervisor.messages import NOT_HEARTBEATS, Messages
from coral_plugin.supervisor.roster import Roster
from coral_plugin.supervisor.workspaces import Workspaces
from coral_plugin.views.attempts import card, headline, outcome
from coral_plugin.views.knowledge import signed_notes

_GUIDES = ("CLAUDE.md", "AGENTS.md")
_ORIGIN_CHARACTERS = 1200
_FEWEST_NOTES = 3
"""One long note must not crowd the others out of a recap."""


@dataclass(kw_only=True)
class Briefings:
    settings: Settings
    stored: StoredRun
    record: RecordWriter
    life: Lifecycle
    roster: Roster
    messages: Messages
    workspaces: Workspaces
    strategy: Callable[[], Strategy]

    def launch_for(self, agent: Agent, temporary: Path) -> Launch:
        name, folder, settings = agent.name, self.stored.folder, self.settings
        fork = self._fork_for(agent)
        return Launch(
            agent=name,
            profile=self.roster.profile(name),
            workspace=folder.workspace(name),
            home=folder.home(name),
            instructions=self.strategy().instructions(agent),
            prompt=self.prompt_for(agent, forked=bool(fork)),
            env=self.workspaces.environment(agent),
            policy=self.workspaces.policy(agent, temporary),
            research=settings.research,
            skills=folder.hub / "skills" if self.strategy().access(agent).skills else None,
            seed=zlib.crc32(f"{settings.seed} {name} {agent.evaluations}".encode()) >> 1,
            context_tokens=settings.context_tokens,
            resume=agent.session,
            fork=fork,
            recap=lambda characters: self._recap_from_any_thread(name, characters),
            scratch=temporary,
        )

    def _fork_for(self, agent: Agent) -> Fork | None:
        """The record says whether a fork got the conversation, or had to start from a summary."""
        if agent.session or not agent.fork:
            return None
        source, can_fork = self.roster.agent(agent.fork), self.roster.seats[agent.name].runtime.can_fork
        session = source.session if can_fork and source.runtime == agent.runtime else None
        if not agent.restarts:
            self.record.add_fact("fork", agent.name, source=source.name, conversation=bool(session))
        return Fork(session, self.stored.folder.home(source.name)) if session else None

    def prompt_for(self, agent: Agent, *, forked: bool = False) -> str:
        """The prompt that opens a turn: where the agent stands, and what has been said to it."""
        strategy, latest = self.strategy(), self.record.latest(agent.name)
        told = [message for message in self.messages.waiting(agent.name) if message.name in NOT_HEARTBEATS]
        self.messages.promise(agent.name, told)
        return prompts.render(
            "turn",
            opening="" if agent.session else strategy.opening(agent),
            # A fork keeps its parent's system prompt, so its own instructions must come in the message.
            instructions=strategy.instructions(agent) if forked else "",
            surroundings="" if agent.session else self._surroundings(agent),
            latest=card(latest) if latest else "",
            pending=bool(latest and latest.status == "pending"),
            messages=[message.prompt for message in told if message.prompt],
            left=strategy.evaluations_left(agent),
        )

    @functools.cached_property
    def _machine(self) -> str:
        return describe_machine(self.settings, self.stored.task)

    def _surroundings(self, agent: Agent) -> str:
        """What an agent would otherwise spend its first steps, or an evaluation, to learn."""
        if not any(command.name == "eval" for command in self.strategy().commands(agent)):
            return ""
        task, origin = self.stored.task, self.record.attempt(agent.origin)
        has_markers = (
            "EVOLVE-BLOCK-START" in self.stored.code.text(origin.id, task.program) if task.program else False
        )
        return prompts.render(
            "surroundings",
            origin=origin,
            result=clip(outcome(origin), _ORIGIN_CHARACTERS),
            machine=self._machine,
            loose_markers=has_markers and not task.enforce_evolve_blocks,
            inherited=self.workspaces.inherited(),
            guides=[name for name in _GUIDES if self.stored.code.text(origin.id, name)],
        )

    def _recap_from_any_thread(self, name: str, characters: int) -> str:
        made: list[str] = []
        self.life.call_and_wait(lambda: made.append(self._recap(self.roster.agent(name), characters)))
        return "".join(made)

    def _recap(self, agent: Agent, characters: int) -> str:
        """What an agent must not lose with its oldest steps. It holds only what that agent may see."""
        strategy, latest = self.strategy(), self.record.latest(agent.name)
        viewer = Viewer(self.stored, agent, strategy.access(agent))
        notes = {
            path: text_of(content)
            for path in strategy.kept_files
            if (content := self.workspaces.get(agent.name, path))
        }
        if viewer.access.notes:
            own = [page for page in signed_notes(self.stored) if page.author == agent.name]
            notes |= {f".coral/notes/{page.name}": page.body for page in reversed(own)}
        return prompts.render(
            "recap",
            latest=clip(card(latest), characters // 4) if latest else "",
            best=headline(viewer.attempt("best")),
            left=strategy.evaluations_left(agent),
            notes=_newest_that_fit(notes, characters // 2),
            note_count=len(notes),
        )


def _newest_that_fit(notes: dict[str, str], characters: int) -> dict[str, str]:
    shown: dict[str, str] = {}
    left = characters
    for path, text in notes.items():
        shown[path] = clip(text.strip(), characters // min(len(notes), _FEWEST_NOTES))
        left -= len(path) + len(shown[path])
        if left <= 0:
            break
    return shown
