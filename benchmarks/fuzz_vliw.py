"""A seeded mutation fuzzer for the VLIW encoder, the simulator and the grader's check of arrays.

    python benchmarks/fuzz_vliw.py --seconds 600

A damaged program must be refused with a message, or run exactly as the plain Python machine runs it.
Damaged arrays that are accepted must be a legal program, and cost what that program costs.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

# Read as numba and the project are imported. Kernels with bounds checks must stay out of the usual cache.
CACHE = tempfile.TemporaryDirectory()
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=CACHE.name)
sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import numpy as np  # noqa: E402

from coral_graders.vliw_kernel.eval.compares import check_compares  # noqa: E402
from coral_graders.vliw_kernel.eval.submission import read_submission  # noqa: E402
from coral_kernels.vliw import SimulationError, encode, isa  # noqa: E402
from coral_kernels.vliw.program import Program  # noqa: E402
from coral_kernels.vliw.workload import Workload  # noqa: E402
from coral_plugin.grader import Invalid  # noqa: E402
from support.vliw import MAX_STEPS, assert_agrees, random_memory, random_program  # noqa: E402

NUMBERS = [0, 1, -1, 8, 12, 13, 44, 45, 255, 1528, 1529, 1535, 1536, 65535, 65536]
NUMBERS += [
    sign * 2**power + step for sign in (1, -1) for power in (31, 32, 62, 63, 64) for step in (-1, 0, 1)
]
NAMES = [*isa.ENGINES, "debug", "", *(operation.name for operation in isa.OPERATIONS)]
JUNK = [
    None,
    True,
    1.0,
    float("nan"),
    b"+",
    "7",
    (),
    [],
    {},
    {1},
    [[]],
    10**5000,
    range(10**30),
    np.arange(3),
]
WORKLOAD = Workload(height=2, rounds=2, batch_size=8)


def damage_bundles(rng: random.Random, bundles: list[Any]) -> None:
    """Change, copy or drop one thing, at any depth."""
    holder: Any = bundles
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        inner = holder[key]
        if not isinstance(inner, list | tuple | dict) or not inner or rng.random() < 0.1:
            break
        holder[key] = holder = dict(inner) if isinstance(inner, dict) else list(inner)
    action = rng.random()
    if action < 0.1 and len(holder) > 1:
        del holder[key]
    elif action < 0.2 and isinstance(holder, dict):
        holder[rng.choice(NAMES)] = inner
    elif action < 0.2:
        holder.insert(key, inner)
    else:
        holder[key] = rng.choice(JUNK if action < 0.4 else NAMES if isinstance(inner, str) else NUMBERS)


def damage_array(rng: random.Random, array: Any) -> Any:
    if not isinstance(array, np.ndarray) or not array.size or not array.ndim or rng.random() < 0.03:
        return rng.choice(JUNK)
    array, action = array.copy(), rng.random()
    first, second = rng.randrange(array.size), rng.randrange(array.size)
    if action < 0.5:
        array.flat[first] = np.array(rng.choice(NUMBERS) % 2**64, np.uint64).astype(array.dtype)
    elif action < 0.65:
        array.flat[[first, second]] = array.flat[[second, first]]
    elif action < 0.8:
        array.view(np.uint8).flat[rng.randrange(array.nbytes)] ^= 1 << rng.randrange(8)
    elif action < 0.9:
        return array.astype(rng.choice(["i1", "u1", "i4", "u8", ">i8", "?"]))
    else:
        return rng.choice(
            [array[1:], array[::-1], array.T, array[None], array.ravel(), np.asfortranarray(array)]
        )
    return array


def decode(program: Program) -> list[dict[str, list[Any]]]:
    bundles: list[dict[str, list[Any]]] = [{} for _ in program.sizes]
    for index, bundle in enumerate(program.slot_bundles()):
        bundles[bundle].setdefault(isa.OPERATIONS[program.opcodes[index]].engine, []).append(
            program.slot(index)
        )
    return [
        bundle or ({"alu": []} if cost else {}) for bundle, cost in zip(bundles, program.costs, strict=True)
    ]


def fuzz_bundles(rng: random.Random, memories: list[list[int]]) -> str:
    bundles = random_program(rng)
    for _ in range(rng.randint(0, 3)):
        damage_bundles(rng, bundles)
    try:
        program = encode(bundles)
    except SimulationError as error:
        assert str(error).startswith("bundle ") and len(str(error)) < 600, error
        return "programs refused"
    assert_agrees(program, bundles, memories)
    return "programs run"


def fuzz_arrays(rng: random.Random, memories: list[list[int]]) -> str:
    arrays = encode(random_program(rng)).arrays()
    arrays["compares"] = np.array([[rng.randrange(9) for _ in range(4)] for _ in range(3)], np.int32)
    for name in rng.choices(list(arrays), k=rng.randint(1, 3)):
        arrays[name] = damage_array(rng, arrays[name])
    try:
        submission = read_submission({"compares": arrays.pop("compares"), "program": arrays})
    except Invalid:
        return "arrays refused"
    assert_agrees(submission.program, decode(submission.program), memories)
    check_compares(submission, WORKLOAD, WORKLOAD.draw(1, np.random.default_rng(0))[0], MAX_STEPS)
    return "arrays run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0, help="the first case's seed; each case adds one")
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    deadline = time.monotonic() + options.seconds
    for seed in itertools.count(options.seed):
        rng = random.Random(seed)
        memories = [random_memory(rng) for _ in range(rng.choice([1, 1, 1, 8]))]
        try:
            counts[(fuzz_arrays if seed % 2 else fuzz_bundles)(rng, memories)] += 1
        except BaseException:
            print(f"Stopped at --seed {seed}", file=sys.stderr)
            raise
        if time.monotonic() > deadline:
            break
    print(
        f"{counts.total():,} cases and no failure:", ", ".join(f"{n:,} {kind}" for kind, n in counts.items())
    )


if __name__ == "__main__":
    main()
