"""A lowered program, the buffers for a run of it, and its faults put into words."""

from dataclasses import dataclass

import numpy as np

from coral_kernels.vliw import interpreter, isa
from coral_kernels.vliw.isa import SimulationError
from coral_kernels.vliw.lowering import lower
from coral_kernels.vliw.program import Program, out_of_range

_CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class Run:
    status: int
    row: int
    cycles: int
    scratch: np.ndarray
    trace: np.ndarray
    path: np.ndarray
    memory_size: int
    max_steps: int

    @property
    def finished(self) -> bool:
        return self.status == interpreter.OK

    @property
    def mismatched(self) -> bool:
        return self.status == interpreter.MISMATCH


@dataclass(frozen=True, eq=False)
class Executable:
    code: np.ndarray
    origins: np.ndarray
    starts: np.ndarray
    elapsed: np.ndarray
    jumps: bool
    traces: bool

    @classmethod
    def of(cls, program: Program, compares: np.ndarray) -> "Executable":
        elapsed = np.zeros(len(program.costs) + 1, np.int64)
        np.cumsum(program.costs, out=elapsed[1:])
        return cls(
            *lower(program.opcodes, program.operands, program.sizes, compares),
            elapsed,
            jumps=bool((program.opcodes > isa.HALT).any()),
            traces=bool((program.opcodes == isa.TRACE_WRITE).any()),
        )

    def run(self, memory: np.ndarray, max_steps: int, record: bool = False) -> Run:
        """Run a trial for each row of `memory`, changing it. `record` keeps the trace and the path."""
        if type(max_steps) is not int or not 0 < max_steps <= isa.MAX_STEPS:
            raise ValueError(f"max_steps must be an integer from 1 to {isa.MAX_STEPS:,}")
        scratch = _aligned_zeros(interpreter.SCRATCH_WORDS * len(memory))
        trace = np.empty(isa.MAX_TRACE if record and self.traces else 0, np.uint32)
        path = np.empty(((max_steps + 1 if self.jumps else 1) if record else 0, 2), np.int32)
        status, row, cycles, traced, blocks = interpreter.run(
            self.code, self.starts, self.elapsed, scratch, memory, (0,) * len(memory), max_steps, trace, path
        )
        return Run(status, row, cycles, scratch, trace[:traced], path[:blocks], memory.shape[1], max_steps)

    def fault(self, program: Program, run: Run) -> SimulationError:
        """Why a run of one trial did not finish."""
        problem = self._describe(run)
        if run.row == len(self.code) - 1:
            return SimulationError(f"bundle {len(program.sizes) - 1}: {problem}")
        return program.error(int(self.origins[run.row]), problem)

    def _describe(self, run: Run) -> str:
        if run.status == interpreter.BAD_ADDRESS:
            opcode, x, y = self.code[run.row, :3].tolist()
            address = int(run.scratch[x if opcode in (isa.STORE, isa.VSTORE) else y])
            width = isa.VLEN if opcode in (isa.VLOAD, isa.VSTORE) else 1
            return out_of_range("memory", address, width, run.memory_size)
        return {
            interpreter.ZERO_DIVISOR: "division by zero",
            interpreter.BAD_JUMP: "jump to a negative address",
            interpreter.TOO_MANY_STEPS: f"the run passed the step limit of {run.max_steps:,} bundles",
            interpreter.TRACE_FULL: f"the trace passed its limit of {isa.MAX_TRACE:,} words",
        }[run.status]


def executable_of(program: Program) -> Executable:
    if not isinstance(program, Program):
        raise TypeError("pass the bundles through encode() first")
    if not program._lowered:
        program._lowered.append(Executable.of(program, np.empty((0, 3), np.int64)))
    return program._lowered[0]


def _aligned_zeros(words: int) -> np.ndarray:
    """A vector that straddles two cache lines is slower to load and store."""
    block = np.zeros(words + _CACHE_LINE // 4, np.uint32)
    skip = -block.ctypes.data % _CACHE_LINE // 4
    return block[skip : skip + words]
