"""Which attempt brought each hunk, from following each line down the attempt's ancestry."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from coral_plugin.core.records import Attempt, File
from coral_plugin.explain.hunks import Diff, Selection, changed_stretches, lines_of
from coral_plugin.store.run import StoredRun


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
