"""CMA-ES over a program's constants."""

import numpy as np
from cmaes import CMA

from coral_plugin.runtimes.tuner.constants import Constant, find_constants, outline, with_values

FIRST_STEP = 0.15
"""The first steps' size, as a share of each constant."""
_POPULATION = 6
_INTEGER_PROBE_EVERY = 8
_WORST = 1e30


class NothingToTune(Exception):
    pass


def mutate(source: str, suffix: str, seed: int) -> str:
    """One step of the search from a standing start: the model-free stand-in for asking a model once."""
    return Search(source, suffix, seed).ask()[0]


class Search:
    """Real constants move together. Integers are often sizes that a program cannot survive changing, so where
    there are real ones they are probed one at a time, and one whose change fails is left alone.
    """

    def __init__(
        self, source: str, suffix: str, seed: int, step: float = FIRST_STEP, group: range | None = None
    ) -> None:
        """With a `group`, only the constants at those places in the program change."""
        self._suffix, self._first_step, self._group = suffix, step, group
        self._random = np.random.default_rng(seed)
        self._outline = ""
        self._asked = 0
        self._probing: int | None = None
        self.recentre(source)

    def recentre(self, source: str) -> None:
        """Search around this program. What has been learnt is kept if only its constants are new."""
        constants = find_constants(source, self._suffix)
        if not constants:
            raise NothingToTune
        self._source, self._constants = source, constants
        if (shape := outline(source, constants)) != self._outline:
            self._outline = shape
            every = list(range(len(constants)))
            own = [index for index in self._group or () if index < len(constants)] or every
            self._moved = [index for index in own if not constants[index].is_integer] or own
            self._probed = [index for index in own if index not in self._moved]
            self._restart()
        self._anchor()

    def _restart(self) -> None:
        self._scales = np.array([self._constants[index].scale for index in self._moved])
        # The library needs two dimensions, so a lone constant gets an idle partner.
        mean = np.zeros(max(2, len(self._moved)))
        seed = int(self._random.integers(1 << 31))
        self._optimiser = CMA(mean, self._first_step, seed=seed, population_size=_POPULATION)
        self._generation: list[tuple[np.ndarray, float]] = []

    def _anchor(self) -> None:
        values = np.array([self._constants[index].value for index in self._moved])
        self._origin = values - self._scales * self._optimiser.mean[: len(values)]
        self._generation = []

    @property
    def between_generations(self) -> bool:
        return not self._generation

    def ask(self) -> tuple[str, str]:
        """A new program, and a title for it."""
        self._asked += 1
        if self._probed and self._asked % _INTEGER_PROBE_EVERY == 0:
            return self._probe(int(self._random.choice(self._probed)))
        self._point, self._probing = self._optimiser.ask(), None
        values = [constant.value for constant in self._constants]
        moved = self._origin + self._scales * self._point[: len(self._moved)]
        for index, value in zip(self._moved, moved, strict=True):
            values[index] = float(value)
        source = with_values(self._source, self._constants, values)
        if source == self._source and self._constants[self._moved[0]].is_integer:
            return self._probe(int(self._random.choice(self._moved)))
        farthest = self._moved[int(np.argmax(np.abs(self._point - self._optimiser.mean)[: len(self._moved)]))]
        return source, (
            f"CMA-ES generation {self._optimiser.generation + 1} over {len(self._moved)} constants: "
            f"{self._change(self._constants[farthest], values[farthest])}"
        )

    def _change(self, constant: Constant, value: float) -> str:
        line = self._source.count("\n", 0, constant.start) + 1
        return f"{round(value) if constant.is_integer else value:g} for {constant.value:g} on line {line}"

    def _probe(self, index: int) -> tuple[str, str]:
        self._probing = index
        constant: Constant = self._constants[index]
        step = max(1, round(abs(self._random.normal()) * self._first_step * constant.scale))
        value = constant.value + step * int(self._random.choice([-1, 1]))
        return with_values(self._source, [constant], [value]), f"Try {self._change(constant, value)}"

    def tell(self, merit: float | None) -> None:
        """How the last program did: higher is better, and None is a failure."""
        if self._probing is not None:
            if merit is None and self._probing in self._probed:
                self._probed.remove(self._probing)
            return
        # Among failures the shorter step ranks first, which draws the search back to what worked.
        distance = float(np.linalg.norm(self._point - self._optimiser.mean))
        loss = (
            _WORST * (1 + min(distance, 10.0)) if merit is None else float(np.clip(-merit, -_WORST, _WORST))
        )
        self._generation.append((self._point, loss))
        if len(self._generation) == _POPULATION:
            self._optimiser.tell(self._generation)
            self._generation = []
            if self._optimiser.should_stop():
                self._restart()
                self._anchor()
