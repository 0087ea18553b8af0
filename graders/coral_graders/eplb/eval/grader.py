"""Scores plans for replicating experts by how evenly they spread the next window's load."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from coral_graders._answers import integer_array, parts_of
from coral_graders._data import data_path, with_data_note
from coral_graders.eplb.eval.workload import read_windows, stand_in_windows
from coral_plugin.grader import Candidate, Invalid, RunThenCheck, Score

SLOTS, GROUPS, NODES, GPUS = 288, 8, 4, 32
SIMULATION_SECONDS = 0.05
"""Stands for the published grader's own simulation, which it timed along with the call. Not calibrated."""


class Grader(RunThenCheck):
    def prepare(self) -> None:
        self._data = data_path(self.args)
        self._windows = read_windows(self._data) if self._data else stand_in_windows(seed=0)

    def grade(self, candidate: Candidate) -> Score:
        return _run(candidate, self._windows, real=bool(self._data))

    def test(self, candidate: Candidate) -> Score:
        # A plan is judged on a window that it has not seen, so a free check must not show those.
        return _run(candidate, stand_in_windows(seed=1), real=False)


def _run(candidate: Candidate, windows: Sequence[np.ndarray], real: bool) -> Score:
    balances, seconds = [], []
    with candidate.start() as session:
        session.call("harness:warm_up")
        for seen, coming in pairwise(windows):
            plan = session.call("harness:plan", seen, SLOTS, GROUPS, NODES, GPUS)
            seconds.append(session.seconds)
            balances.append(balance_of(plan, coming))
    score = score_balances(balances, float(np.mean(seconds)))
    return replace(score, feedback=with_data_note(score.feedback, real))


def score_balances(balances: Sequence[tuple[float, float]], call_seconds: float) -> Score:
    slot_balance, gpu_balance = np.mean(balances, axis=0).tolist()
    speed = 0.002 / (call_seconds + SIMULATION_SECONDS)
    score = (slot_balance + speed) / 2
    metrics = {
        "combined_score": score,
        "slot_balance": slot_balance,
        "gpu_balance": gpu_balance,
        "speed": speed,
        "call_seconds": call_seconds,
    }
    feedback = f"Balance {slot_balance:.5f}. Speed {speed:.5f}, at {1000 * call_seconds:.1f} ms a plan."
    return Score(score, metrics, feedback)


def balance_of(plan: object, load: np.ndarray) -> tuple[float, float]:
    """The balance over slots and over GPUs."""
    layers, experts = load.shape
    phy2log, log2phy, logcnt = parts_of(plan, "phy2log", "log2phy", "logcnt")
    owners = integer_array(phy2log, (layers, SLOTS), "phy2log")
    slots = integer_array(log2phy, (layers, experts, None), "log2phy")
    counts = integer_array(logcnt, (layers, experts), "logcnt")
    for layer in range(layers):
        if fault := _fault(owners[layer], slots[layer], counts[layer]):
            raise Invalid(f"Layer {layer}: {fault}.")
    on_slots = np.take_along_axis(load / np.maximum(counts, 1), owners, axis=1)
    on_slots[:, 0] += (load * (counts == 0)).sum(axis=1)
    return _evenness(on_slots), _evenness(on_slots.reshape(layers, GPUS, -1).sum(axis=2))


def _fault(owners: np.ndarray, slots: np.ndarray, counts: np.ndarray) -> str | None:
    if counts.min() < 0 or counts.sum() != SLOTS:
        return f"logcnt must have no negative count and add up to {SLOTS}, but adds up to {counts.sum()}"
    if counts.max() > slots.shape[1]:
        return f"logcnt gives an expert {counts.max()} slots, but log2phy lists at most {slots.shape[1]}"
    counted = slots[np.arange(slots.shape[1]) < counts[:, None]]
    if len(missing := np.setdiff1d(np.arange(SLOTS), counted)):
        return f"the counted entries of log2phy must list every slot once, but lack slot {missing[0]}"
    if len(disputed := counted[owners[counted] != np.repeat(np.arange(len(counts)), counts)]):
        return f"phy2log and log2phy disagree about slot {disputed[0]}"
    return None


def _evenness(loads: np.ndarray) -> float:
    peaks = loads.max(axis=1).sum()
    return float(loads.mean(axis=1).sum() / peaks) if peaks else 0.0
