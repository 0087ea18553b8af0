"""Turns Claude Code's running totals into the usage of each request.

The totals hold its own prices, and also the requests that it does not stream, such as summaries.
"""

from dataclasses import replace

from coral_plugin.core.records import Usage
from coral_plugin.runtimes.json_process import Json

_COUNTS = {
    "input_tokens": ("inputTokens", "input_tokens"),
    "output_tokens": ("outputTokens", "output_tokens"),
    "cache_read_tokens": ("cacheReadInputTokens", "cache_read_input_tokens"),
    "cache_write_tokens": ("cacheCreationInputTokens", "cache_creation_input_tokens"),
}


class Meter:
    def __init__(self) -> None:
        self._totals: dict[str, Json] | None = None
        self._streamed: list[Usage] = []
        self.streaming = False

    def watch(self, event: Json) -> None:
        """Keep what a request shows as it streams, in case the program ends before it gives totals again."""
        match event:
            case {"type": "message_start", "message": {"model": model, "usage": counts}}:
                self._streamed.append(_with(Usage(model), counts))
                self.streaming = True
            case {"type": "message_delta", "usage": counts} if self._streamed:
                self._streamed[-1] = _with(self._streamed[-1], counts)
                self.streaming = False

    def advance(self, totals: dict[str, Json]) -> list[Usage]:
        """What was spent since the last totals. The first hold only earlier turns, or a fork's parent."""
        earlier, self._totals = self._totals, totals
        if earlier is None:
            return []
        spent = [_between(name, earlier.get(name, {}), total) for name, total in totals.items()]
        if spent := [usage for usage in spent if usage.tokens > 0]:
            self._streamed = self._streamed[-1:] if self.streaming else []
        return spent

    def remainder(self) -> list[Usage]:
        """Streamed usage that no totals held, priced at the rate that the model's totals show."""
        streamed, self._streamed = self._streamed, []
        totals = [_between(name, {}, total) for name, total in (self._totals or {}).items()]
        rates = {
            total.model: total.cost_usd / _weight(total)
            for total in totals
            if total.cost_usd and total.tokens
        }
        return [
            replace(usage, cost_usd=rates[usage.model] * _weight(usage)) if usage.model in rates else usage
            for usage in streamed
        ]


def _with(usage: Usage, counts: Json) -> Usage:
    return replace(usage, **{ours: counts[api] for ours, (_, api) in _COUNTS.items() if counts.get(api)})


def _between(model: str, before: Json, after: Json) -> Usage:
    counts = {ours: after.get(name, 0) - before.get(name, 0) for ours, (name, _) in _COUNTS.items()}
    # For a model that it does not know, such as one behind a gateway, its figure is another model's price.
    cost = None if after.get("costBasis") == "unknown" else after["costUSD"] - before.get("costUSD", 0)
    return Usage(model.removesuffix("[1m]"), cost_usd=cost, **counts)


def _weight(usage: Usage) -> float:
    """In input tokens, by the usual ratios of Anthropic's prices."""
    return (
        usage.input_tokens
        + 5 * usage.output_tokens
        + 0.1 * usage.cache_read_tokens
        + 1.25 * usage.cache_write_tokens
    )
