"""Random VLIW programs, and a comparison of the simulator with the plain Python machine."""

import importlib
import re
import sys
from pathlib import Path

import numpy as np

from coral_graders import vliw_kernel
from coral_kernels.vliw import SimulationError, isa, simulate, simulate_trials

PUBLIC = Path(vliw_kernel.__file__).parent / "public"
MEMORY_WORDS = 40
MAX_STEPS = 60
EDGES = (0, 1, 2, 7, 31, 32, 33, 2**31 - 1, 2**31, 2**32 - 1)
# Random slots crowd into the first words, so that they overlap. The words after hold small numbers.
CROWDED, SMALL = 24, 8


def public(name):
    """A module of the task's `public` folder, imported as a candidate imports it."""
    sys.path.insert(0, str(PUBLIC))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(PUBLIC))


def random_memory(rng):
    words = [rng.choice(EDGES) if rng.random() < 0.3 else rng.getrandbits(32) for _ in range(MEMORY_WORDS)]
    words[CROWDED : CROWDED + SMALL] = (rng.randint(1, MEMORY_WORDS - 8) for _ in range(SMALL))
    return words


def random_program(rng):
    start = [{"load": [("const", 100 + n, 8 * n), ("const", 110 + n, 0)]} for n in range(4)]
    start += [{"load": [("vload", 8 * n, 100 + n)]} for n in range(4)]
    length = len(start) + rng.randint(1, 10)
    return start + [_random_bundle(rng, length) for _ in range(length - len(start))]


def _random_bundle(rng, length):
    engines = rng.sample([*isa.ENGINES, "debug"], rng.randint(0, 6))
    return {
        engine: [("comment", "x")]
        if engine == "debug"
        else [_random_slot(rng, engine, length) for _ in range(rng.randint(0, isa.SLOT_LIMITS[engine]))]
        for engine in engines
    }


def _random_slot(rng, engine, length):
    operation = rng.choice([operation for operation in isa.OPERATIONS if operation.engine == engine])
    name, operands = operation.name, [rng.randrange(CROWDED - 7) for _ in operation.operands]
    # Mostly a safe divisor or address, or few runs would reach their end.
    safe = {"//": 2, "cdiv": 2, "%": 2, "load": 1, "load_offset": 1, "vload": 1, "store": 0, "vstore": 0}
    if name == "jump_indirect" or (name in safe and rng.random() < 0.98):
        operands[safe.get(name, 0)] = CROWDED + (0 if engine == "valu" else rng.randrange(SMALL))
    if name == "load_offset":
        operands[2] = rng.randint(-3, 3)
        operands[:2] = (address - operands[2] for address in operands[:2])
    elif name in ("const", "add_imm"):
        operands[-1] = rng.choice([rng.choice(EDGES), -rng.getrandbits(33), rng.getrandbits(70)])
    elif name in ("jump", "cond_jump"):
        operands[-1] = rng.randint(-1, length + 1)
    elif name == "cond_jump_rel":
        operands[-1] = rng.randint(-4, 4)
    return (name, *operands)


def model_outcome(bundles, memory, max_steps=MAX_STEPS):
    """The end state, or the bundle that failed, or "steps"."""
    machine_module = public("vliw_machine")
    machine = machine_module.Machine(memory, bundles)
    machine.enable_pause = machine.enable_debug = False
    step, steps = machine.step, iter(range(max_steps))
    machine.step = lambda bundle, core: (next(steps), step(bundle, core))
    try:
        machine.run()
    except StopIteration:
        return "steps"
    except machine_module.MachineError as error:
        return _bundle_named(error)
    return machine.cycle, machine.mem, machine.cores[0].scratch, machine.cores[0].trace_buf


def _bundle_named(error):
    return "steps" if "step limit" in str(error) else int(re.match(r"bundle (\d+)", str(error))[1])


def assert_agrees(program, bundles, memories):
    """Each trial alone, then all together. Returns how many ran to their end."""
    outcomes = [model_outcome(bundles, memory) for memory in memories]
    for memory, expected in zip(memories, outcomes, strict=True):
        try:
            result = simulate(program, memory, MAX_STEPS)
            assert (result.cycles, result.memory, result.scratch, result.trace) == expected
        except SimulationError as error:
            # Steps are counted at jumps, so a fault just past the limit may be met first.
            assert not isinstance(expected, tuple) and expected in ("steps", _bundle_named(error)), error
    finished = [isinstance(outcome, tuple) for outcome in outcomes]
    try:
        cycles, final = simulate_trials(program, np.array(memories), MAX_STEPS)
        assert list(zip(cycles.tolist(), final.tolist(), strict=True)) == [
            outcome[:2] for outcome in outcomes
        ]
    except SimulationError as error:
        assert error.trial == finished.index(False), error
    return sum(finished)
