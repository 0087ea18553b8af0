"""Checks a program's debug compares against the values that the reference kernel passes through."""

import numpy as np

from coral_graders.vliw_kernel.eval.submission import Submission
from coral_kernels.vliw.simulation import first_mismatch
from coral_kernels.vliw.workload import TRACED, Workload


def check_compares(
    submission: Submission, workload: Workload, memory: np.ndarray, max_steps: int
) -> list[str]:
    """Lines of feedback for one trial; none if the program has no compares."""
    if not len(submission.compares):
        return []
    traced = workload.traced(memory)
    places = submission.compares[:, 3]
    known = (places >= 0) & (places < traced.size)
    compares, expected = submission.compares[known], traced.ravel()[places[known]]
    rows = np.column_stack([compares[:, 0], compares[:, 2], expected])
    lines = []
    if mismatch := first_mismatch(submission.program, memory, rows, max_steps):
        row, found = mismatch
        bundle, slot, address, place = compares[row].tolist()
        round_, walker, field = map(int, np.unravel_index(place, traced.shape))
        key = (round_, walker, *TRACED[field])
        lines.append(
            f"First failed debug compare: bundle {bundle}, debug slot {slot}, key {key}: "
            f"scratch word {address} is {found:#010x}, expected {int(expected[row]):#010x}."
        )
    elif len(compares):
        lines.append(f"No debug compare failed (the program compares {len(compares):,} words).")
    if not known.all():
        bundle, slot = submission.compares[known.argmin(), :2].tolist()
        lines.append(
            f"Compares skipped for an unknown key or a bad address: {np.count_nonzero(~known):,}, "
            f"first at bundle {bundle}, debug slot {slot}."
        )
    return lines
