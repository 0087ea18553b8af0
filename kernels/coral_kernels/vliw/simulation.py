"""Running a program: one trial in full detail, or many for their cycles and memory.

numba is imported by the first run, so a process that only encodes never loads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coral_kernels.vliw import isa
from coral_kernels.vliw.isa import SimulationError
from coral_kernels.vliw.program import Program

LANES = 8


@dataclass(frozen=True, eq=False)
class Result:
    """The end of a run. `path` has a row for each stretch of bundles run in order: its start and its end."""

    cycles: int
    path: np.ndarray
    _memory: np.ndarray
    _scratch: np.ndarray
    _trace: np.ndarray

    @cached_property
    def memory(self) -> list[int]:
        return self._memory.tolist()

    @cached_property
    def scratch(self) -> list[int]:
        return self._scratch.tolist()

    @cached_property
    def trace(self) -> list[int]:
        return self._trace.tolist()


def simulate(program: Program, memory: Sequence[int] | np.ndarray, max_steps: int = isa.MAX_STEPS) -> Result:
    """Run on a copy of `memory`. A step is a bundle, whether or not it costs a cycle."""
    from coral_kernels.vliw.executable import executable_of

    words = _words(memory, 1)
    executable = executable_of(program)
    run = executable.run(words[None], max_steps, record=True)
    if not run.finished:
        raise executable.fault(program, run)
    # The copies let go of buffers that were sized for the longest run allowed.
    return Result(run.cycles, run.path.copy(), words, run.scratch[: isa.SCRATCH_SIZE], run.trace.copy())


def simulate_trials(
    program: Program, memories: np.ndarray, max_steps: int = isa.MAX_STEPS
) -> tuple[np.ndarray, np.ndarray]:
    """Run once for each row of `memories`. Returns each trial's cycles, and its final memory."""
    from coral_kernels.vliw.executable import executable_of

    final = _words(memories, 2)
    executable = executable_of(program)
    cycles = np.empty(len(final), np.int64)
    done = 0
    while done + LANES <= len(final):
        group = final[done : done + LANES].copy()
        run = executable.run(group, max_steps)
        if not run.finished:
            break
        cycles[done : done + LANES], final[done : done + LANES] = run.cycles, group
        done += LANES
    # What is left over, parted at a jump or failed.
    for trial in range(done, len(final)):
        run = executable.run(final[trial : trial + 1], max_steps)
        if not run.finished:
            error = executable.fault(program, run)
            error.trial = trial
            raise error
        cycles[trial] = run.cycles
    return cycles, final


def first_mismatch(
    program: Program, memory: np.ndarray, compares: np.ndarray, max_steps: int = isa.MAX_STEPS
) -> tuple[int, int] | None:
    """Run debug compares: rows of bundle, scratch address and the value it should hold as that bundle starts.

    Returns the first row to fail and the value found, or None if none fails before the run ends or faults.
    """
    from coral_kernels.vliw.executable import Executable

    compares = np.array(compares, np.int64).reshape(-1, 3)
    if ((compares < 0) | (compares >= [len(program.sizes), isa.SCRATCH_SIZE, 2**32])).any():
        raise SimulationError("a debug compare has a bundle, address or value that is out of range")
    order = np.argsort(compares[:, 0], kind="stable")
    executable = Executable.of(program, compares[order])
    run = executable.run(_words(memory, 1)[None], max_steps)
    if not run.mismatched:
        return None
    row = int(order[executable.origins[run.row]])
    return row, int(run.scratch[compares[row, 1]])


def _words(memory: Sequence[int] | np.ndarray, dimensions: int) -> np.ndarray:
    """A fresh array of 32-bit words."""
    wanted = "a list" if dimensions == 1 else "a table"
    problem = f"memory must be {wanted} of integers from 0 to 2**32 - 1"
    try:
        array = np.asarray(memory)
    except ValueError:
        raise SimulationError(problem) from None
    if array.ndim != dimensions:
        raise SimulationError(problem)
    unchecked = array.size and array.dtype != np.uint32
    if unchecked and (array.dtype.kind not in "iu" or array.min() < 0 or array.max() > isa.WORD_MASK):
        raise SimulationError(problem)
    return np.array(array, np.uint32, order="C")
