"""How the run came to an attempt, from the record alone: who wrote each hunk, and what was dropped or ruled out."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from coral_plugin.board.directions import Directions
from coral_plugin.board.findings import findings_on
from coral_plugin.board.history import DIRECTIONS
from coral_plugin.core.records import Attempt, File
from coral_plugin.core.scores import merit
from coral_plugin.core.text import one_line
from coral_plugin.explain.hunks import Diff, Selection, changed_stretches, lines_of
from coral_plugin.inherit.knowledge import FINDINGS, findings_by_agent
from coral_plugin.store.run import StoredRun
from coral_plugin.views.knowledge import signed_notes

_MOST_DROPPED, _MOST_RULED_OUT = 12, 20
_LONGEST_QUOTE = 300
_NEGATIVE = re.compile(
    r"\b(ruled? out|dead ends?|no (gain|effect|improvement|help|better|faster)|not worth|worse|slower|"
    r"(did|does|do)(n't| not) (help|work|pay|improve)|failed)\b",
    re.IGNORECASE,
)


def ancestry(run: StoredRun, attempt: Attempt) -> list[Attempt]:
    """From the seed to the attempt."""
    line = [attempt]
    while parent := line[-1].parent:
        line.append(run.record.attempt(parent))
    return line[::-1]


@dataclass
class _History:
    """Of one file. Step 0 is the diff's seed, and the ancestry's attempts follow."""

    file: File | None
    sources: list[tuple[int, int]] = field(default_factory=list)
    """For each line, the step that wrote it and its place in the file at that step."""
    removers: dict[int, int] = field(default_factory=dict)
    """The step that removed each line of the seed."""
    last_step: int = 0

    def advance(self, file: File | None, step: int) -> None:
        for old, new in reversed(changed_stretches(lines_of(self.file), lines_of(file))):
            gone = self.sources[old.start : old.stop]
            self.removers |= {place: step for writer, place in gone if writer == 0}
            self.sources[old.start : old.stop] = [(step, place) for place in new]
        self.file, self.last_step = file, step


class Origins:
    """Which attempt brought each hunk, from following each line down the ancestry."""

    def __init__(self, run: StoredRun, line: Sequence[Attempt], diff: Diff) -> None:
        self._line, self._diff = line, diff
        self._histories = {name: _History(None) for name in diff.files}
        trees = itertools.chain([diff.seed], (run.code.read(attempt.id) for attempt in line))
        for step, tree in enumerate(trees):
            for name, history in self._histories.items():
                if tree.get(name) != history.file:
                    history.advance(tree.get(name), step)

    def of(self, change: Selection) -> list[Attempt]:
        """Those whose lines survive in it, the one with most lines first."""
        steps: Counter[int] = Counter()
        for hunk in self._diff.hunks_in(change):
            history = self._histories[hunk.file]
            writers = [writer for writer, _ in history.sources[hunk.new.start : hunk.new.stop] if writer]
            removers = [history.removers[place] for place in hunk.old if place in history.removers]
            steps.update(writers or removers or [history.last_step])
        return [self._line[step - 1] for step in sorted(steps, key=lambda step: (-steps[step], -step))]


def story_of(run: StoredRun, line: Sequence[Attempt]) -> dict[str, Any]:
    on_the_line = {attempt.id for attempt in line}
    others = [attempt for attempt in run.record.attempts() if attempt.id not in on_the_line]
    dropped = _dropped(run, line, others)
    ruled_out = list({entry["text"]: entry for entry in _ruled_out(run, line, others)}.values())
    return {
        "steps": [card_of(attempt) | {"score": attempt.score, "status": attempt.status} for attempt in line],
        "dropped": dropped[:_MOST_DROPPED],
        "more_dropped": len(dropped[_MOST_DROPPED:]),
        "ruled_out": ruled_out[:_MOST_RULED_OUT],
        "more_ruled_out": len(ruled_out[_MOST_RULED_OUT:]),
    }


def card_of(attempt: Attempt) -> dict[str, Any]:
    return {
        "attempt": attempt.id,
        "seq": attempt.seq,
        "agent": attempt.agent,
        "title": one_line(attempt.title),
        "insight": one_line(attempt.insight, _LONGEST_QUOTE) if attempt.insight else None,
        "direction": attempt.direction,
    }


def _dropped(run: StoredRun, line: Sequence[Attempt], others: Sequence[Attempt]) -> list[dict[str, Any]]:
    """A board's directions that the line never took. Without a board, each branch that left the line."""
    taken = {attempt.direction for attempt in line if attempt.direction}
    borrowed = {source for attempt in line for source in attempt.inspired_by}
    groups: dict[str, list[Attempt]] = defaultdict(list)
    branch: dict[str | None, str] = {}
    for attempt in others:
        branch[attempt.id] = branch.get(attempt.parent, attempt.id)
        if attempt.direction not in taken and attempt.status != "pending":
            groups[attempt.direction or branch[attempt.id]].append(attempt)

    def rank(attempt: Attempt) -> float:
        return float("-inf") if attempt.score is None else merit(attempt.score, run.task.direction)

    bests = [(max(group, key=rank), group) for group in groups.values()]
    return [
        card_of(best)
        | {"score": best.score, "status": best.status, "attempts": len(group)}
        | {"borrowed_from": any(attempt.id in borrowed for attempt in group)}
        for best, group in sorted(bests, key=lambda entry: rank(entry[0]), reverse=True)
    ]


def _ruled_out(
    run: StoredRun, line: Sequence[Attempt], others: Sequence[Attempt]
) -> Iterator[dict[str, Any]]:
    """Agents' own words, which nothing here has checked."""

    def quote(text: str, agent: str | None, source: str) -> dict[str, Any]:
        return {"text": one_line(text, _LONGEST_QUOTE), "agent": agent, "source": one_line(source)}

    for page in signed_notes(run):
        yield from (quote(text, page.author, f"the note {page.name}") for text in _negative_lines(page.body))
    directions = Directions.from_json(run.record.get(DIRECTIONS))
    taken = {attempt.direction for attempt in line}
    for name in directions.known:
        for finding in findings_on(run, directions, name):
            if name not in taken or _NEGATIVE.search(finding["text"]):
                yield quote(finding["text"], finding["agent"], f"a finding on {name}")
    for attempt in others:
        if attempt.insight and attempt.status != "improved":
            yield quote(attempt.insight, attempt.agent, f"the insight of #{attempt.seq}")
    for author, findings in findings_by_agent(run).items():
        yield from (quote(text, author, FINDINGS) for text in _negative_lines(findings))
    for agent in run.record.agents():
        yield from (quote(text, agent.name, "on finishing") for text in _negative_lines(agent.retired))


def _negative_lines(text: str) -> Iterator[str]:
    """Lines that report a failure in so many words, and those under a heading that does."""
    is_under_such_a_heading = False
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("#"):
            is_under_such_a_heading = bool(_NEGATIVE.search(line))
        elif is_under_such_a_heading or _NEGATIVE.search(line):
            yield line.removeprefix("- ").removeprefix("* ")
