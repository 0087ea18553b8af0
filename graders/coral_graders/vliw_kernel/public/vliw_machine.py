"""The machine in plain Python, for debugging: it can pause, print, and show its scratch at any point.

It needs only the standard library. Grading uses a compiled simulator that gives the same results.
"""

import json
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Literal

Engine = Literal["alu", "valu", "load", "store", "flow", "debug"]
Instruction = dict[Engine, list[tuple]]

SLOT_LIMITS = {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1, "debug": 64}
VLEN = 8
N_CORES = 1
SCRATCH_SIZE = 1536
WORD = 2**32
# A trace has a numbered track for each slot.
_SLOTS = [f"{engine}-{n}" for engine, limit in SLOT_LIMITS.items() if engine != "debug" for n in range(limit)]
TRACKS = {name: number for number, name in enumerate(_SLOTS, 1)}


def cdiv(a: int, b: int) -> int:
    """Divide, rounding up."""
    return -(-a // b)


ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "cdiv": cdiv,
    "%": operator.mod,
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "<<": lambda a, b: a << min(b, 32),
    ">>": operator.rshift,
    "<": operator.lt,
    "==": operator.eq,
}

# Where a slot's result goes: scratch or memory, the first address, and the words.
Write = tuple[list[int], int, list[int]]


class MachineError(Exception):
    """The program broke a rule of the machine."""


class CoreState(Enum):
    RUNNING = 1
    PAUSED = 2
    STOPPED = 3


@dataclass
class Core:
    id: int
    scratch: list[int]
    trace_buf: list[int] = field(default_factory=list)
    pc: int = 0
    state: CoreState = CoreState.RUNNING


@dataclass
class DebugInfo:
    """`scratch_map` gives a name and a length to scratch addresses."""

    scratch_map: dict[int, tuple[str, int]]


def _read(words: list[int], address: int, count: int = 1) -> list[int]:
    if not 0 <= address <= len(words) - count:
        raise MachineError(f"address out of range ({address})")
    return words[address : address + count]


class Machine:
    """`run()` goes on to the next `pause` or the end. Then read `cycle`, `mem` and `cores[0].scratch`.

    Debug compares look their keys up in `value_trace`. `trace=True` writes trace.json, for ui.perfetto.dev.
    """

    def __init__(
        self,
        mem_dump: list[int],
        program: list[Instruction],
        debug_info: DebugInfo | None = None,
        n_cores: int = N_CORES,
        scratch_size: int = SCRATCH_SIZE,
        trace: bool = False,
        value_trace: dict[Any, int] | None = None,
    ) -> None:
        if n_cores != N_CORES:
            raise ValueError("the machine has one core")
        self.cores = [Core(0, [0] * scratch_size)]
        self.mem = list(mem_dump)
        self.program = program
        self.debug_info = debug_info or DebugInfo({})
        self.value_trace = {} if value_trace is None else value_trace
        self.trace: list[dict[str, Any]] | None = [] if trace else None
        self.cycle = 0
        self.prints = False
        self.enable_pause = True
        self.enable_debug = True

    def scratch_map(self, core: Core) -> dict[str, list[int]]:
        return {
            name: core.scratch[at : at + size] for at, (name, size) in self.debug_info.scratch_map.items()
        }

    def run(self) -> None:
        core = self.cores[0]
        if core.state is CoreState.PAUSED:
            core.state = CoreState.RUNNING
        while core.state is CoreState.RUNNING:
            if core.pc >= len(self.program):
                core.state = CoreState.STOPPED
                break
            bundle = self.program[core.pc]
            if self.prints:
                print(self.scratch_map(core), core.pc, bundle, sep="\n")
            core.pc += 1
            self.step(bundle, core)
            self.cycle += any(engine != "debug" for engine in bundle)
        if self.trace is not None:
            title = {"name": "thread_name", "ph": "M", "pid": 1}
            titles = [{**title, "tid": track, "args": {"name": name}} for name, track in TRACKS.items()]
            Path("trace.json").write_text(json.dumps(titles + self.trace))

    def step(self, bundle: Instruction, core: Core) -> None:
        """Every slot reads, and then the writes land in the order listed."""
        number, writes = core.pc - 1, []
        for engine, slots in bundle.items():
            if engine not in SLOT_LIMITS:
                raise MachineError(f"bundle {number}: unknown engine {engine!r}")
            if engine == "debug" and not self.enable_debug:
                continue
            for position, slot in enumerate(slots):
                try:
                    if engine != "debug" and position == SLOT_LIMITS[engine]:
                        raise MachineError("too many slots")
                    for words, address, values in getattr(self, engine)(core, *slot) or ():
                        _read(words, address, len(values))
                        writes.append((words, address, [value % WORD for value in values]))
                except (MachineError, ZeroDivisionError, AssertionError) as error:
                    kind = AssertionError if isinstance(error, AssertionError) else MachineError
                    problem = "division by zero" if isinstance(error, ZeroDivisionError) else error
                    raise kind(f"bundle {number}, {engine} slot {position} {slot}: {problem}") from None
                if self.trace is not None and engine != "debug":
                    place = {"pid": 1, "tid": TRACKS[f"{engine}-{position}"], "ts": self.cycle, "dur": 1}
                    self.trace.append({"name": slot[0], "ph": "X", **place, "args": {"slot": str(slot)}})
        for words, address, values in writes:
            words[address : address + len(values)] = values

    def alu(self, core: Core, *slot: Any, width: int = 1) -> Iterator[Write]:
        s = core.scratch
        match slot:
            case (name, d, a, b) if name in ARITHMETIC:
                yield s, d, list(map(ARITHMETIC[name], _read(s, a, width), _read(s, b, width)))
            case _:
                raise MachineError("unknown operation, or the wrong number of operands")

    def valu(self, core: Core, *slot: Any) -> Iterator[Write]:
        s = core.scratch
        match slot:
            case ("vbroadcast", d, a):
                yield s, d, _read(s, a) * VLEN
            case ("multiply_add", d, *sources) if len(sources) == 3:
                lanes = zip(*(_read(s, source, VLEN) for source in sources), strict=True)
                yield s, d, [a * b + c for a, b, c in lanes]
            case _:
                yield from self.alu(core, *slot, width=VLEN)

    def load(self, core: Core, *slot: Any) -> Iterator[Write]:
        s = core.scratch
        match slot:
            case ("load", d, a):
                yield s, d, _read(self.mem, *_read(s, a))
            case ("load_offset", d, a, k):
                yield s, d + k, _read(self.mem, *_read(s, a + k))
            case ("vload", d, a):
                yield s, d, _read(self.mem, _read(s, a)[0], VLEN)
            case ("const", d, value):
                yield s, d, [value]
            case _:
                raise MachineError("unknown operation, or the wrong number of operands")

    def store(self, core: Core, *slot: Any) -> Iterator[Write]:
        match slot:
            case ("store" | "vstore" as name, a, v):
                values = _read(core.scratch, v, VLEN if name == "vstore" else 1)
                yield self.mem, _read(core.scratch, a)[0], values
            case _:
                raise MachineError("unknown operation, or the wrong number of operands")

    def flow(self, core: Core, *slot: Any) -> Iterator[Write]:
        s = core.scratch
        match slot:
            case ("select" | "vselect" as name, d, *sources) if len(sources) == 3:
                lanes = zip(*(_read(s, at, VLEN if name == "vselect" else 1) for at in sources), strict=True)
                yield s, d, [a if c else b for c, a, b in lanes]
            case ("add_imm", d, a, value):
                yield s, d, [_read(s, a)[0] + value]
            case ("coreid", d):
                yield s, d, [core.id]
            case ("trace_write", a):
                core.trace_buf += _read(s, a)
            case ("halt",):
                core.state = CoreState.STOPPED
            case ("pause",):
                core.state = CoreState.PAUSED if self.enable_pause else core.state
            case ("jump", target):
                core.pc = target
            case ("jump_indirect", a):
                core.pc = _read(s, a)[0]
            case ("cond_jump", c, target):
                core.pc = target if _read(s, c)[0] else core.pc
            case ("cond_jump_rel", c, distance):
                core.pc += distance if _read(s, c)[0] else 0
            case _:
                raise MachineError("unknown operation, or the wrong number of operands")
        if core.pc < 0:
            raise MachineError("jump to a negative address")

    def debug(self, core: Core, *slot: Any) -> None:
        if slot[0] in ("compare", "vcompare"):
            keys = slot[2] if slot[0] == "vcompare" else [slot[2]]
            found, expected = _read(core.scratch, slot[1], len(keys)), [self.value_trace[key] for key in keys]
            if found != expected:
                raise AssertionError(f"found {found}, expected {expected}")
