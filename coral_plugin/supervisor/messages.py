"""Heartbeats and messages, queued for each agent until it has received them."""

from collections.abc import Callable
from dataclasses import replace

from coral_plugin import prompts
from coral_plugin.config.settings import Settings
from coral_plugin.core.errors import UserError
from coral_plugin.core.heartbeats import DEFAULTS, PROTECTED, Heartbeat, due
from coral_plugin.core.records import Agent, Attempt, Message
from coral_plugin.core.text import one_line, suggestion
from coral_plugin.plugins.strategy import Strategy
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.mailboxes import Mailboxes
from coral_plugin.supervisor.roster import Roster

RESULT = ":result"
"""Stands in the queue for a result that the agent has not read."""
SAID = "message"
RETRIEVED = "retrieve"
UPDATED = "update"
REVISED = "revised"
CHALLENGE = "challenge"
NOT_HEARTBEATS = (RESULT, SAID, RETRIEVED, UPDATED, REVISED, CHALLENGE)
BUILT_IN = {heartbeat.name: heartbeat for heartbeat in DEFAULTS}
MAX_HEARTBEATS = 20
_RUN_WIDE = "heartbeats"


class Messages:
    def __init__(
        self,
        settings: Settings,
        record: RecordWriter,
        roster: Roster,
        mailboxes: Mailboxes,
        strategy: Callable[[], Strategy],
    ) -> None:
        self._settings, self._record, self._roster = settings, record, roster
        self._mailboxes, self._strategy = mailboxes, strategy
        self._promised: dict[str, list[Message]] = {}

    def defaults(self) -> list[Heartbeat]:
        if (chosen := self._settings.heartbeats) is None:
            return list(self._strategy().default_heartbeats)
        return [Heartbeat(**heartbeat.model_dump()) for heartbeat in chosen]

    def heartbeats(self, agent: str) -> list[Heartbeat]:
        """The run's defaults, then changes to run-wide heartbeats by anyone, then the agent's own."""
        record = self._record
        current: dict[str, Heartbeat | None] = {heartbeat.name: heartbeat for heartbeat in self.defaults()}
        for changes in (record.get(_RUN_WIDE, {}), record.get(f"heartbeats/{agent}", {})):
            current |= {name: fields and Heartbeat(**fields) for name, fields in changes.items()}
        return [heartbeat for heartbeat in current.values() if heartbeat]

    def set(self, agent: str, heartbeat: Heartbeat) -> None:
        current = {known.name: known for known in self.heartbeats(agent)}
        if heartbeat.name in current and not heartbeat.prompt:
            heartbeat = replace(heartbeat, prompt=current[heartbeat.name].prompt)
        if not heartbeat.prompt and heartbeat.name not in BUILT_IN:
            raise UserError("A new heartbeat needs --prompt TEXT.")
        if heartbeat.name not in current and len(current) >= MAX_HEARTBEATS:
            raise UserError(f"You have {MAX_HEARTBEATS} heartbeats, which is the limit. Remove one first.")
        self._change(agent, heartbeat.name, heartbeat, heartbeat.run_wide)

    def remove(self, agent: str, name: str) -> None:
        current = {known.name: known for known in self.heartbeats(agent)}
        if name in PROTECTED:
            raise UserError(
                f"'{name}' cannot be removed. `coral heartbeat set {name} --every N` makes it rarer."
            )
        if name not in current:
            raise UserError(f"You have no heartbeat '{one_line(name)}'. {suggestion(name, list(current))}")
        self._change(agent, name, None, current[name].run_wide)

    def _change(self, agent: str, name: str, heartbeat: Heartbeat | None, run_wide: bool) -> None:
        record, own = self._record, f"heartbeats/{agent}"
        # Where notes are not shared, one agent's prompt must not reach another by this road.
        key = _RUN_WIDE if run_wide and self._settings.sharing.notes else own
        with record.transaction():
            record.put(own, {other: fields for other, fields in record.get(own, {}).items() if other != name})
            record.put(key, record.get(key, {}) | {name: heartbeat and vars(heartbeat)})

    def reset(self, agent: str) -> None:
        self._record.put(f"heartbeats/{agent}", {})
        self._record.put(_RUN_WIDE, {})

    def prompt_of(self, heartbeat: Heartbeat, agent: Agent) -> str:
        if heartbeat.prompt:
            return heartbeat.prompt
        return prompts.render(f"heartbeats/{heartbeat.name}", **self._strategy().prompt_values(agent))

    def queue_for(self, agent: Agent, attempt: Attempt) -> None:
        record = self._record
        if not any(command.name == "eval" for command in self._strategy().commands(agent)):
            return  # Its strategy submits for it, so it would never read these.
        record.queue_message(agent.name, RESULT, "", attempt.seq)
        has_nothing_to_teach = (
            record.first_with_tree(record.tree_of(attempt.seq)) != attempt.seq
            or self._strategy().evaluations_left(agent) == 0
        )
        for heartbeat in due(
            self.heartbeats(agent.name), own=agent.evaluations, seq=attempt.seq, stale=agent.stale
        ):
            if heartbeat.name == "reflect" and has_nothing_to_teach:
                continue
            record.queue_message(agent.name, heartbeat.name, self.prompt_of(heartbeat, agent), attempt.seq)

    def queue(self, agent: str, name: str, text: str) -> None:
        self._record.queue_message(agent, name, text)

    def waiting(self, agent: str) -> list[Message]:
        """What the agent has not received. A reply that it has taken from its mailbox counts as received."""
        messages = self._record.waiting_messages(agent)
        received = [m for m in messages if m.carrier and not self._mailboxes.is_unread(agent, m.carrier)]
        self.delivered(agent, received)
        return [message for message in messages if message not in received]

    def carried(self, agent: str, request: str, messages: list[Message]) -> None:
        """Call this after the reply is written. A kill in between then repeats a message and never drops it."""
        with self._record.transaction():
            self._record.mark_carried([message.id for message in messages], request)
        self._transcribe(agent, messages)

    def promise(self, agent: str, messages: list[Message]) -> None:
        """These are in the prompt of a turn that may yet fail to start."""
        self._promised[agent] = messages

    def confirm(self, agent: str) -> None:
        """The agent has shown that it is at work, so it has read its prompt."""
        self.delivered(agent, self._promised.pop(agent, []))

    def delivered(self, agent: str, messages: list[Message]) -> None:
        if not messages:
            return
        with self._record.transaction():
            self._record.mark_delivered(message.id for message in messages)
        self._transcribe(agent, messages)

    def _transcribe(self, agent: str, messages: list[Message]) -> None:
        """Each is noted when it is first sent. We learn that it arrived only after the agent has acted on it."""
        for message in messages:
            if message.name != RESULT and not message.carrier:
                self._roster.note(
                    agent, "heartbeat", name=message.name, text=message.prompt, attempt=message.attempt
                )
