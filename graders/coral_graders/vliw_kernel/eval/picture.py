"""Draw how full each engine is, from a kernel's first cycle to its last."""

import numpy as np

from coral_kernels.vliw import isa
from coral_kernels.vliw.program import Program
from coral_plugin.grader import Picture

COLUMNS = 100
LEFT, WIDTH, ROW, BAR, RULE = 10, 400, 64, 38, 1.25


def draw(program: Program, bundles: np.ndarray) -> Picture | None:
    """`bundles` is the run's timeline. A bar's height is the share of slots used over its cycles."""
    if not (cycles := len(bundles)):
        return None
    starts = np.linspace(0, cycles, min(COLUMNS, cycles) + 1).astype(np.int64)
    owners, engines = program.slot_bundles(), isa.ENGINE_OF.take(program.opcodes)
    step, shapes = WIDTH / (len(starts) - 1), list[tuple]()
    for number, (engine, limit) in enumerate(isa.SLOT_LIMITS.items()):
        filled = np.bincount(owners[engines == number], minlength=len(program.sizes))[bundles] / limit
        shares = np.add.reduceat(filled, starts[:-1]) / np.diff(starts)
        floor = ROW * (number + 1)
        shapes.append(("text", LEFT, floor - BAR - 6, 13, f"{engine}: {filled.mean():.0%} of slots used"))
        shapes += [("rect", LEFT, y, WIDTH, RULE, number) for y in (floor - BAR - RULE, floor)]
        shapes += [
            ("rect", LEFT + step * column, floor - BAR * share, step, BAR * share, number)
            for column, share in enumerate(shares.tolist())
            if share
        ]
    height = ROW * len(isa.SLOT_LIMITS) + 28
    shapes.append(("text", LEFT, height - 9, 13, f"Cycles 0 to {cycles - 1:,}, left to right"))
    return Picture(WIDTH + 2 * LEFT, height, shapes)
