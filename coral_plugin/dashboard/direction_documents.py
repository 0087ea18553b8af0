"""One direction of the board, as `coral direction` and `coral board --explain` give it."""

import functools
from typing import Any

from coral_plugin.board.commands import direction_named, workings_of
from coral_plugin.board.directions import NEW
from coral_plugin.board.findings import findings_on
from coral_plugin.board.standing import Standing, direction_row, outlook_json, standing_of
from coral_plugin.dashboard.privacy import Censor
from coral_plugin.dashboard.replay import at_work
from coral_plugin.store.run import StoredRun

_OF_AN_ATTEMPT = ("credit", "method", "insight", "claimed")


class DirectionDocuments:
    def __init__(self, run: StoredRun, censor: Censor) -> None:
        self._run, self._censor = run, censor

    def direction(self, given: str) -> dict[str, Any]:
        """A name that was merged away gives the direction that it went into."""
        run, standing = self._run, self._standing
        name = direction_named(standing, [given])
        if name is None:
            row, found = {"name": NEW, **outlook_json(standing.outlooks[None])}, []
        else:
            row, found = direction_row(run, standing, name), findings_on(run, standing.directions, name)
        more = {
            "attempts": self._attempts.get(name, []) if name else [],
            "found": found,
            "working": [each for each in at_work(run) if each["direction"] == name],
            "merged": [old for old, new in standing.directions.merged.items() if new == name],
            "workings": workings_of(run, standing, name)[0],
        }
        return dict(self._censor.document(row | more))

    @functools.cached_property
    def _standing(self) -> Standing:
        return standing_of(self._run)

    @functools.cached_property
    def _attempts(self) -> dict[str, list[dict[str, Any]]]:
        """By direction, in the order that they ended. What an attempt lacks is left out."""
        grouped: dict[str, list[dict[str, Any]]] = {}
        for attempt in self._run.record.finished():
            if attempt.direction:
                card = {key: attempt.extra[key] for key in _OF_AN_ATTEMPT if key in attempt.extra}
                if attempt.label in ("pending", "unverified"):
                    card["label"] = attempt.label
                grouped.setdefault(attempt.direction, []).append({"seq": attempt.seq, **card})
        return grouped
