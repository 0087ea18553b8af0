"""The record's format. `MIGRATIONS[n]` takes version n to n + 1, and a released one is never edited."""

import sqlite3
from pathlib import Path

from coral_plugin.core.errors import UserError

MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE agents (name TEXT NOT NULL UNIQUE, data TEXT NOT NULL);

    CREATE TABLE attempts (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, title TEXT NOT NULL,
        parent TEXT, inspired_by TEXT NOT NULL, tree TEXT NOT NULL, request TEXT UNIQUE,
        status TEXT NOT NULL, score REAL, merit REAL, finish_order INTEGER UNIQUE, shared INTEGER NOT NULL,
        submitted REAL NOT NULL, finished REAL, seconds REAL NOT NULL, elapsed REAL NOT NULL,
        cost_usd REAL, tokens INTEGER NOT NULL, extra TEXT NOT NULL, metrics TEXT NOT NULL, feedback TEXT NOT NULL
    );
    CREATE INDEX attempts_by_merit ON attempts (merit DESC, seq);
    CREATE INDEX attempts_by_agent ON attempts (agent, seq);
    CREATE INDEX attempts_by_agent_merit ON attempts (agent, merit DESC, seq);
    CREATE INDEX attempts_by_tree ON attempts (tree);
    CREATE VIRTUAL TABLE attempt_words USING fts5(text, content='', tokenize='trigram');
    CREATE TABLE pictures (seq INTEGER PRIMARY KEY, data BLOB NOT NULL);

    CREATE TABLE messages (
        id INTEGER PRIMARY KEY, agent TEXT NOT NULL, name TEXT NOT NULL, prompt TEXT NOT NULL,
        attempt INTEGER, carrier TEXT, delivered REAL
    );
    CREATE INDEX messages_waiting ON messages (agent) WHERE delivered IS NULL;

    CREATE TABLE spend (
        id INTEGER PRIMARY KEY, agent TEXT NOT NULL, time REAL NOT NULL, model TEXT NOT NULL,
        input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,
        cache_read_tokens INTEGER NOT NULL, cache_write_tokens INTEGER NOT NULL, cost_usd REAL
    );

    CREATE TABLE facts (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, agent TEXT, attempt INTEGER, time REAL NOT NULL, data TEXT NOT NULL
    );
    CREATE INDEX facts_by_kind ON facts (kind, id);
    CREATE INDEX facts_by_attempt ON facts (attempt) WHERE attempt IS NOT NULL;

    CREATE TABLE knowledge (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL, blob TEXT, author TEXT, time REAL NOT NULL, attempt INTEGER NOT NULL
    );
    CREATE INDEX knowledge_by_path ON knowledge (path, id);
    """,
)
VERSION = len(MIGRATIONS)


def version_of(database: sqlite3.Connection, path: Path) -> int:
    try:
        version: int = database.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot read the run's record {path}: {error}.") from error
    if version > VERSION:
        raise UserError(
            f"{path} has format version {version}, and this openevolve-coral reads up to {VERSION}. Upgrade it."
        )
    return version


def migrate(database: sqlite3.Connection, path: Path) -> None:
    for version in range(version_of(database, path), VERSION):
        database.executescript(f"BEGIN; {MIGRATIONS[version]} PRAGMA user_version = {version + 1}; COMMIT;")
