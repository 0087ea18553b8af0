"""Programs in which the changes that matter are known, for `coral explain`."""

import random
from concurrent.futures import Future
from dataclasses import dataclass

from coral_plugin.core.records import File, Grade
from coral_plugin.explain.experiment import Conditions, run_experiment
from coral_plugin.explain.gradings import Gradings
from coral_plugin.explain.hunks import Diff

GAINS = (5.0, 3.0, 2.0)


@dataclass(frozen=True)
class Planted:
    seed: str
    result: str
    gains: dict[int, float]
    """By the change's place in the diff."""
    helper: int
    user: int

    @property
    def needed(self):
        return {*self.gains, self.helper}


def planted(seed, changes=30):
    """Three changes raise X from 100 to 110, and one of them calls a helper that a fourth adds. The rest are idle."""
    *useful, helper = random.Random(seed).sample(range(changes), 4)
    gains = dict(zip(useful, GAINS, strict=True))
    before, after = [], []
    for place in range(changes):
        old, new = f"    return 0.0 * {place}\n", f"    return {place} - {place}\n"
        if place in gains:
            new = (
                f"    return helper({gains[place]})\n"
                if place == useful[0]
                else f"    return {gains[place]}\n"
            )
        if place == helper:
            new = f"{old}def helper(value):\n    return value\n"
        before.append(f"def part_{place}():\n{old}\n\n")
        after.append(f"def part_{place}():\n{new}\n\n")
    total = f"X = 100 + sum(globals()[f'part_{{place}}']() for place in range({changes}))\n"
    return Planted("".join(before) + total, "".join(after) + total, gains, helper, useful[0])


class InProcess:
    """An Executor that runs a tree's files in the order of their names, and scores X with seeded noise."""

    def __init__(self, noise=0.0, seed=0, drift=0.0):
        self.count, self._noise, self._random, self._drift = 0, noise, random.Random(seed), drift

    def submit(self, job):
        self.count += 1
        future, names = Future(), {}
        try:
            for name in sorted(job.tree):
                exec(job.tree[name].content, names)
            score = names["X"] + self._random.gauss(0, self._noise) + self._drift * self.count
            future.set_result(Grade("scored", score))
        except Exception as error:
            future.set_result(Grade("crashed", feedback=repr(error)))
        return future


def diff_of(seed, result):
    """Each is one file's text, or texts by name."""
    sides = [{"program.py": side} if isinstance(side, str) else side for side in (seed, result)]
    return Diff(*({name: File(text.encode()) for name, text in side.items()} for side in sides))


def experiment(diff, executor, limit=None, goal="maximize", **more):
    gradings = Gradings(executor=executor, program=diff.program, **more)
    return run_experiment(diff, gradings, Conditions(goal), limit)


def intervals_that_hold(program, results):
    """For each effect that has an interval, whether the true effect lies in it."""
    weighed = {place: results.search.without.get(frozenset({place})) for place in results.search.diff.whole}
    return [
        found.interval[0] <= found.reference - program.gains.get(place, 0) <= found.interval[1]
        for place, found in weighed.items()
        if found and found.interval
    ]
