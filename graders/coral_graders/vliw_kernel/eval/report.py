"""Feedback on a kernel: where its cycles go, and where its answer is wrong."""

import numpy as np

from coral_kernels.vliw.isa import SLOT_LIMITS
from coral_kernels.vliw.usage import EngineUse

OPERATIONS_SHOWN = 4


def binding(uses: list[EngineUse]) -> EngineUse:
    return max(uses, key=lambda use: use.bound)


def usage_lines(uses: list[EngineUse], cycles: int) -> list[str]:
    if not cycles:
        return ["The program ran for no cycles."]
    lines = ["engine    slots  used    bound  commonest"]
    for use in uses:
        common = ", ".join(
            f"{name} {count:,}" for name, count in list(use.operations.items())[:OPERATIONS_SHOWN]
        )
        lines.append(
            f"{use.engine:<6} {use.slots:>8,} {_share(use, cycles):>5.0%} {use.bound:>8,}  {common}".rstrip()
        )
    busiest = binding(uses)
    lines.append(
        f"{busiest.engine} binds: no schedule of these slots can take fewer than {busiest.bound:,} cycles."
    )
    if busiest.gaps:
        gaps = ", ".join(f"{gap[0]}-{gap[-1]}" if len(gap) > 1 else str(gap[0]) for gap in busiest.gaps)
        lines.append(f"Its longest stretches with free slots are cycles {gaps}.")
    return lines


def usage_metrics(uses: list[EngineUse], cycles: int) -> dict[str, float | str]:
    busiest = binding(uses)
    metrics: dict[str, float | str] = {"lower_bound": busiest.bound, "binding_engine": busiest.engine}
    for use in uses:
        metrics |= {f"{use.engine}_slots": use.slots, f"{use.engine}_use": round(_share(use, cycles), 4)}
    return metrics


def wrong_answer(kind: str, found: np.ndarray, expected: np.ndarray, address: int) -> tuple[int, str] | None:
    """The first wrong trial and what is wrong with it. The arrays have a row for each trial."""
    wrong = found != expected
    if not wrong.any():
        return None
    trial, walker = divmod(int(wrong.argmax()), wrong.shape[1])
    return trial, (
        f"Wrong result in {np.count_nonzero(wrong.any(axis=1))} of {len(wrong)} trials. "
        f"First wrong {kind}: trial {trial}, walker {walker} (memory word {address + walker}) is "
        f"{int(found[trial, walker]):#010x}, expected {int(expected[trial, walker]):#010x}. "
        f"That trial has {np.count_nonzero(wrong[trial])} of {wrong.shape[1]} walkers wrong."
    )


def _share(use: EngineUse, cycles: int) -> float:
    return use.slots / (SLOT_LIMITS[use.engine] * cycles)
