"""OpenEvolve's own retrieve and update, for agents: `--plugin coral --plugin fixed-operators`."""

import contextlib
from typing import TYPE_CHECKING, Any

from coral_plugin.plugins.hooks import hookimpl

if TYPE_CHECKING:
    from coral_plugin.plugins.operators import Retrieval, SearchView

INSPIRATIONS = 3


class FixedOperators:
    """Each scored attempt joins a `ProgramDatabase`, which then samples every parent."""

    def __init__(self) -> None:
        self._database: Any = None
        self._seen = 0
        self._attempt_by_code: dict[str, str] = {}

    @hookimpl
    def retrieve(self, view: "SearchView") -> "Retrieval | None":
        from coral_plugin.plugins.operators import Retrieval

        database = self._updated(view)
        if not database.programs:
            return None
        database.next_island()
        parent, inspirations = database.sample(INSPIRATIONS)
        chosen = self._attempt_of(parent)
        return Retrieval(chosen, tuple(sorted(set(map(self._attempt_of, inspirations)) - {chosen})))

    def _attempt_of(self, program: Any) -> str:
        # The copy with which OpenEvolve fills an empty island keeps nothing but the code.
        return str(program.metadata.get("attempt") or self._attempt_by_code[program.code])

    def _updated(self, view: "SearchView") -> Any:
        """Adding from the history, not from the `update` hook, rebuilds the population after a resume."""
        from openevolve.config import DatabaseConfig
        from openevolve.database import Program, ProgramDatabase

        if self._database is None:
            self._database = ProgramDatabase(DatabaseConfig(**view.population, random_seed=view.seed))
        database = self._database
        for attempt in list(view.history(self._seen)):
            self._seen += 1
            if attempt.score is None:
                continue
            fitness = attempt.score if view.direction == "maximize" else -attempt.score
            program = Program(
                id=attempt.id,
                code=view.source(attempt),
                parent_id=attempt.parent,
                metrics=attempt.metrics | {"combined_score": fitness},
                metadata={"attempt": attempt.id},
            )
            self._attempt_by_code[program.code] = attempt.id
            # It refuses a program that lacks one of the config's feature dimensions.
            with contextlib.suppress(ValueError):
                database.add(program, iteration=attempt.seq, target_island=database.current_island)
            database.increment_island_generation()
            if database.should_migrate():
                database.migrate_programs()
        return database
