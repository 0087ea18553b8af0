"""Runs in the candidate's process: builds its program and packs it into arrays for the grader."""

from collections.abc import Iterator
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np
import problem

from coral_kernels.vliw import SimulationError, encode

MAX_COMPARES = 250_000
UNKNOWN_KEY = -1


def build(solution: ModuleType, height: int, n_nodes: int, batch_size: int, rounds: int) -> dict[str, Any]:
    if not hasattr(solution, "KernelBuilder"):
        return {"error": "the file must define a class KernelBuilder"}
    builder = solution.KernelBuilder()
    builder.build_kernel(height, n_nodes, batch_size, rounds)
    if not hasattr(builder, "instrs"):
        return {"error": "build_kernel must leave the program in self.instrs"}
    try:
        program = encode(builder.instrs)
    except SimulationError as error:
        return {"error": str(error)}
    return {"program": program.arrays(), "compares": _compares(builder.instrs, rounds, batch_size)}


def _compares(bundles: list[Any], rounds: int, batch_size: int) -> np.ndarray:
    """A row for each word compared: bundle, debug slot, address, and the key's place in the trace."""
    wanted = list(islice(_wanted_words(bundles), MAX_COMPARES))
    keys = _trace_keys(rounds, batch_size) if wanted else {}
    rows = [(bundle, slot, address, _place(keys, key)) for bundle, slot, address, key in wanted]
    return np.array(rows, np.int32).reshape(-1, 4)


def _wanted_words(bundles: list[Any]) -> Iterator[tuple[int, int, int, Any]]:
    """Grading ignores the debug engine, so a malformed slot there is skipped, never an error."""
    for number, bundle in enumerate(bundles):
        slots = bundle.get("debug")
        for position, slot in enumerate(slots if isinstance(slots, list | tuple) else ()):
            match slot:
                case ("compare", address, key, *_):
                    keys = [key]
                case ("vcompare", address, [*keys], *_):
                    pass
                case _:
                    continue
            for lane, key in enumerate(keys[: problem.VLEN]):
                if isinstance(address, int | np.integer) and 0 <= address < problem.SCRATCH_SIZE - lane:
                    yield number, position, int(address) + lane, key
                else:
                    yield number, position, 0, None


def _trace_keys(rounds: int, batch_size: int) -> dict[Any, int]:
    # The keys and their order do not depend on the data.
    image = problem.build_mem_image(
        problem.Tree(0, [0]), problem.Input([0] * batch_size, [0] * batch_size, rounds)
    )
    trace: dict[Any, int] = {}
    list(problem.reference_kernel2(image, trace))
    return {key: place for place, key in enumerate(trace)}


def _place(keys: dict[Any, int], key: Any) -> int:
    try:
        return keys.get(tuple(key), UNKNOWN_KEY)
    except TypeError:
        return UNKNOWN_KEY
