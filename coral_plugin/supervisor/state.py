"""Plugins' part of the record, and transactions after which the hub's cards are brought up to date."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import AGENT_FIELDS_IN_EXTRA
from coral_plugin.store.hub import Hub
from coral_plugin.store.record import SHOWN
from coral_plugin.store.revisions import CORRECTED, REGRADED, REJECTED, RESTORED
from coral_plugin.store.writer import RecordWriter
from coral_plugin.supervisor.roster import Roster

_PLUGIN_KEY = re.compile(r"(?!hub\.|heartbeats/)[\w-]+[./].+", re.DOTALL)
_OUR_FACTS = ("command", "fork", "fresh", "resume", "paired", SHOWN, REJECTED, RESTORED, REGRADED, CORRECTED)


class StoredState:
    def __init__(self, record: RecordWriter, roster: Roster, hub: Hub) -> None:
        self._record, self._roster, self._hub = record, roster, hub
        self._changed_cards: set[int] | None = None

    def get(self, key: str, default: Any = None) -> Any:
        return self._record.get(_checked(key), default)

    def put(self, key: str, value: object) -> None:
        self._record.put(_checked(key), value)

    def add_fact(
        self, kind: str, agent: str | None = None, attempt: int | None = None, /, **data: object
    ) -> int:
        if kind in _OUR_FACTS:
            raise CoralError(
                f"A plugin added a fact of the kind '{kind}', which is the run's own. Rename it."
            )
        return self._record.add_fact(kind, agent, attempt, **data)

    def annotate(self, seq: int, **extra: object) -> None:
        self._record.annotate(seq, **extra)
        self.publish(seq)

    def remember(self, name: str, /, **extra: object) -> None:
        if taken := extra.keys() & set(AGENT_FIELDS_IN_EXTRA):
            raise CoralError(
                f"A plugin tried to remember '{min(taken)}', which is a field of Agent. Rename it."
            )
        self._roster.update(name, extra=self._roster.agent(name).extra | extra)

    def publish(self, seq: int) -> None:
        """Write an attempt's card to the hub, once what it says is in the record."""
        if self._changed_cards is None:
            self._hub.publish(self._record.attempt(seq))
        else:
            self._changed_cards.add(seq)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """It survives a power cut too."""
        if self._changed_cards is not None:
            yield
            return
        changed = self._changed_cards = set()
        try:
            with self._roster.undone_on_failure(), self._record.transaction(durable=True):
                yield
        finally:
            self._changed_cards = None
        for seq in sorted(changed):
            self.publish(seq)


def _checked(key: str) -> str:
    if not _PLUGIN_KEY.fullmatch(key):
        raise CoralError(
            f"A plugin used the key '{key}'. Start it with the plugin's name, as in 'halving.round'."
        )
    return key
