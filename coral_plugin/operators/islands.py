"""`--plugin islands`: groups of agents see only their own island's attempts, and the best migrate at intervals."""

from coral_plugin.api.core import Attempt, Count, SearchView, Section, Update, hookimpl


class IslandsSettings(Section):
    """These apply under [`--plugin islands`](plugins.md#the-operators-that-ship)."""

    count: Count = 2
    """How many islands the agents are divided among."""
    migrate_every: Count = 10
    """An island sends its best to the next island each time that its agents have made this many evaluations."""
    migrants: Count = 1
    """How many of its best attempts an island sends."""


@hookimpl
def coral_settings() -> dict[str, type[Section]]:
    return {"islands": IslandsSettings}


@hookimpl
def update(view: SearchView, attempt: Attempt) -> Update:
    settings = view.settings.of(IslandsSettings)
    count = min(settings.count, len(view.team))
    island = view.team.index(view.agent) % count
    neighbours = view.team[island::count]
    key = f"islands.evaluations/{island}"
    evaluations = view.state.get(key, 0) + 1
    view.state.put(key, evaluations)
    if evaluations % settings.migrate_every:
        return Update(seen_by=neighbours)
    next_island = view.team[(island + 1) % count :: count]
    migrants = _best(view, attempt, settings.migrants)
    return Update(seen_by=neighbours, reveal={migrant.id: next_island for migrant in migrants})


def _best(view: SearchView, latest: Attempt, count: int) -> list[Attempt]:
    """The attempt that is being decided on is not in the view's ranking yet."""
    sign = -1 if view.direction == "maximize" else 1
    scored = [attempt for attempt in (*view.top(count), latest) if attempt.score is not None]
    return sorted(scored, key=lambda attempt: sign * (attempt.score or 0.0))[:count]
