"""Reads a run's record."""

import json
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import SEED_AGENT, Agent, Attempt, Fact, Message, Usage
from coral_plugin.core.text import one_line
from coral_plugin.store import schema

_FIELDS = tuple(Attempt.__dataclass_fields__)
_COLUMNS = ", ".join(_FIELDS)
_SHORTEST_PREFIX = 4
_TRIGRAM = 3
_RARE = 500
"""A search with more matches than this fills a page sooner by reading down the ranking."""


SHOWN = "shown"
"""The kind of fact that lets one agent see an attempt that is not shared with all."""


class Sight(NamedTuple):
    """The attempts that one agent may see, beside the seed and its own."""

    agent: str
    sees_others: bool
    """It may see those that are shared, and those that have been shown to it."""
    given: tuple[str, ...] = ()

    def clause(self) -> tuple[str, list[str]]:
        tests = ["agent IN (?, ?)", f"id IN ({','.join('?' * len(self.given))})"]
        values = [self.agent, SEED_AGENT, *self.given]
        if self.sees_others:
            shown = "SELECT 1 FROM facts INDEXED BY facts_by_attempt WHERE attempt = seq AND kind = ? AND agent = ?"
            tests = ["shared", *tests, f"EXISTS ({shown})"]
            values += [SHOWN, self.agent]
        # The plus keeps SQLite reading down the ranking, in place of gathering each test's matches to sort them.
        return f"+({' OR '.join(tests)})", values


class Revision(NamedTuple):
    """One version of a note or of a skill's file. `blob` is None where it was removed."""

    path: str
    blob: str | None
    author: str | None
    time: float
    attempt: int


class Record:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.create_function("fold", 1, str.casefold, deterministic=True)

    @classmethod
    def open(cls, path: Path) -> "Record":
        database = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=30, isolation_level=None)
        if schema.version_of(database, path) == 0:
            # Its start was killed before the first write. It reads as a record with nothing in it.
            database.close()
            database = sqlite3.connect(":memory:", isolation_level=None)
            schema.migrate(database, path)
        return cls(database)

    def close(self) -> None:
        self._database.close()

    def get(self, key: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default

    def revision(self) -> int:
        """Rises whenever finished attempts change, as by `coral reject`. What was read before is then stale."""
        return int(self.get("revision", 0))

    def _select(self, clause: str, values: Sequence[Any] = ()) -> Iterator[Attempt]:
        for row in self._database.execute(f"SELECT {_COLUMNS} FROM attempts {clause}", values):
            fields = dict(zip(_FIELDS, row, strict=True))
            fields["metrics"], fields["extra"] = json.loads(fields["metrics"]), json.loads(fields["extra"])
            fields["inspired_by"], fields["shared"] = (
                tuple(fields["inspired_by"].split()),
                bool(fields["shared"]),
            )
            yield Attempt(**fields)

    def _one(self, clause: str, values: Sequence[Any] = ()) -> Attempt | None:
        found = list(self._select(f"{clause} LIMIT 1", values))
        return found[0] if found else None

    def _number(self, query: str, values: Sequence[Any] = ()) -> Any:
        row = self._database.execute(query, values).fetchone()
        return row[0] if row else None

    def attempt(self, name: str | int) -> Attempt:
        """By `seq`, by id or its prefix, or as `seed` or `best`. A `seq` in text may have a `#` before it."""
        text = f"#{name}" if isinstance(name, int) else name.strip().lower()
        found: list[Attempt] = []
        if text in ("seed", "best"):
            found = list(filter(None, [self.best() if text == "best" else self._one("WHERE seq = 0")]))
        elif re.fullmatch(rf"[0-9a-f]{{{_SHORTEST_PREFIX},40}}", text):
            found = list(self._select("WHERE id >= ? AND id < ? LIMIT 2", (text, text + "g")))
        if re.fullmatch(r"#[0-9]{1,15}|0|[1-9][0-9]{0,5}", text):
            found += [
                same for same in self._select("WHERE seq = ?", (int(text.lstrip("#")),)) if same not in found
            ]
        if len(found) > 1:
            raise UserError(f"'{text}' fits more than one attempt. Give more of the id.")
        if not found:
            raise no_such_attempt(str(name))
        return found[0]

    def attempts(self, after: int = -1) -> Iterator[Attempt]:
        """In the order submitted, from the one after `after`."""
        return self._select("WHERE seq > ? ORDER BY seq", (after,))

    def finished(self, skip: int = 0) -> Iterator[Attempt]:
        """In the order that their gradings ended, the seed first, less the first `skip`."""
        return self._select("WHERE finish_order >= ? ORDER BY finish_order", (skip,))

    def finished_in(self, sight: Sight, skip: int = 0) -> Iterator[Attempt]:
        """The same, of those in sight."""
        test, values = sight.clause()
        clause = f"WHERE finish_order IS NOT NULL AND {test} ORDER BY finish_order LIMIT -1 OFFSET ?"
        return self._select(clause, [*values, skip])

    def pending(self) -> list[Attempt]:
        return sorted(self._select("WHERE finish_order IS NULL"), key=lambda attempt: attempt.seq)

    def best(self, agent: str | None = None) -> Attempt | None:
        found = self.ranked(1, agent=agent)
        return found[0] if found else None

    def leaders(self) -> list[Attempt]:
        """Each attempt that was the best when its grading ended, in that order."""
        so_far = "max(merit) OVER (ORDER BY finish_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
        scored = f"SELECT seq, merit, {so_far} AS before FROM attempts WHERE merit IS NOT NULL"
        leading = f"SELECT seq FROM ({scored}) WHERE before IS NULL OR merit > before"
        return list(self._select(f"WHERE seq IN ({leading}) ORDER BY finish_order"))

    def latest(self, agent: str) -> Attempt | None:
        return self._one("WHERE agent = ? ORDER BY seq DESC", (agent,))

    def by_request(self, request: str) -> Attempt | None:
        return self._one("WHERE request = ?", (request,))

    def scored_with_tree(self, tree: str) -> Attempt | None:
        return self._one(
            "INDEXED BY attempts_by_tree WHERE tree = ? AND merit IS NOT NULL ORDER BY seq", (tree,)
        )

    def first_with_tree(self, tree: str) -> int:
        return int(
            self._number("SELECT min(seq) FROM attempts INDEXED BY attempts_by_tree WHERE tree = ?", (tree,))
        )

    def tree_of(self, seq: int) -> str:
        return str(self._number("SELECT tree FROM attempts WHERE seq = ?", (seq,)))

    def ids(self) -> list[tuple[int, str]]:
        return self._database.execute("SELECT seq, id FROM attempts").fetchall()

    def shared_ids(self) -> list[tuple[int, str]]:
        return self._database.execute(
            "SELECT seq, id FROM attempts WHERE shared AND status != 'pending'"
        ).fetchall()

    def submitted_count(self) -> int:
        """Attempts after the seed, pending ones included."""
        return int(self._number("SELECT max(seq) FROM attempts") or 0)

    def finished_count(self) -> int:
        """Evaluations after the seed's."""
        return int(self._number("SELECT max(finish_order) FROM attempts") or 0)

    def inherited_score(self, attempt: Attempt) -> float | None:
        """Its own score, or for a failed attempt that of its nearest scored ancestor."""
        while attempt.score is None and attempt.parent:
            attempt = self.attempt(attempt.parent)
        return attempt.score

    def ranked(
        self,
        limit: int | None,
        *,
        recent: bool = False,
        failures: bool = False,
        agent: str | None = None,
        search: str = "",
        seen_by: str | None = None,
        own_only: bool = False,
        sight: Sight | None = None,
        among_first: int | None = None,
    ) -> list[Attempt]:
        """Best first, or newest first. `sight`, or `seen_by` an agent, leaves out what may not be seen.

        `among_first` keeps to the seed and that many evaluations, in the order that they ended.
        """
        tests: list[str] = ["1" if failures else "merit IS NOT NULL"]
        values: list[Any] = []
        if agent:
            tests.append("agent = ?")
            values.append(agent)
        if among_first is not None:
            tests.append("+finish_order <= ?")
            values.append(among_first)
        if sight := sight or (Sight(seen_by, sees_others=not own_only) if seen_by else None):
            test, its_values = sight.clause()
            tests.append(test)
            values += its_values
        source = ""
        if search:
            matches = self._rare_matches(search)
            if matches is not None:
                source = "NOT INDEXED"
                tests.append(f"seq IN ({','.join(map(str, matches))})")
            tests.append("instr(fold(title || char(10) || feedback), ?)")
            values.append(search.casefold())
        order = "seq DESC" if recent else "merit DESC, seq"
        clause = f"{source} WHERE {' AND '.join(tests)} ORDER BY {order} LIMIT ?"
        return list(self._select(clause, [*values, -1 if limit is None else limit]))

    def _rare_matches(self, search: str) -> list[int] | None:
        if len(search) < _TRIGRAM or "\0" in search:
            return None
        phrase = '"' + search.casefold().replace('"', '""') + '"'
        query = "SELECT rowid FROM attempt_words WHERE attempt_words MATCH ? LIMIT ?"
        found = [row[0] for row in self._database.execute(query, (phrase, _RARE + 1))]
        return found if len(found) <= _RARE else None

    def picture(self, seq: int) -> dict[str, Any] | None:
        packed = self._number("SELECT data FROM pictures WHERE seq = ?", (seq,))
        return json.loads(zlib.decompress(packed)) if packed else None

    def agents(self) -> list[Agent]:
        rows = self._database.execute("SELECT data FROM agents ORDER BY rowid")
        return [Agent.from_json(json.loads(data)) for (data,) in rows]

    def waiting_messages(self, agent: str) -> list[Message]:
        query = (
            "SELECT id, name, prompt, attempt, carrier FROM messages WHERE agent = ? AND delivered IS NULL"
        )
        return [Message(*row) for row in sorted(self._database.execute(query, (agent,)))]

    def spend(self) -> Iterator[tuple[str, float, Usage]]:
        """Who spent, when and what, request by request."""
        query = (
            "SELECT agent, time, model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd "
            "FROM spend ORDER BY id"
        )
        return ((agent, time, Usage(*usage)) for agent, time, *usage in self._database.execute(query))

    def facts(self, *kinds: str, after: int = 0, attempt: int | None = None) -> Iterator[Fact]:
        """Oldest first, from the one after the id `after`."""
        about = "" if attempt is None else f"AND attempt = {attempt:d}"
        index = "" if attempt is None else "INDEXED BY facts_by_attempt"
        query = (
            f"SELECT id, kind, agent, attempt, time, data FROM facts {index} "
            f"WHERE kind IN ({','.join('?' * len(kinds))}) AND id > ? {about} ORDER BY id"
        )
        for *head, data in self._database.execute(query, (*kinds, after)):
            yield Fact(*[*head, json.loads(data)])

    def revisions(self, path: str | None = None) -> list[Revision]:
        """The history of the hub's notes and skills, or of one file, oldest first."""
        chosen = "WHERE path = ?" if path else ""
        query = f"SELECT path, blob, author, time, attempt FROM knowledge {chosen} ORDER BY id"
        return [Revision(*row) for row in self._database.execute(query, [path] if path else [])]

    def revisions_after(self, place: int) -> list[tuple[int, Revision]]:
        """Each with its place in the history, oldest first."""
        query = "SELECT id, path, blob, author, time, attempt FROM knowledge WHERE id > ? ORDER BY id"
        return [(row[0], Revision(*row[1:])) for row in self._database.execute(query, (place,))]


def no_such_attempt(name: str) -> UserError:
    return UserError(
        f"There is no attempt '{one_line(name, 60)}'. Give the start of an id, its number, seed or best."
    )
