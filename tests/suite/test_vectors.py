"""Answers whose scores the published graders gave, and answers that only they would accept."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from coral_graders.cloudcast.eval import grader as cloudcast
from coral_graders.cloudcast.eval.network import Broadcast
from coral_graders.eplb.eval import grader as eplb
from coral_graders.eplb.eval.workload import read_windows
from coral_graders.erdos_min_overlap.eval import grader as erdos
from coral_graders.llm_sql.eval import grader as llm_sql
from coral_graders.llm_sql.eval.tables import Table
from coral_graders.llm_sql.public.harness import as_texts
from coral_graders.min_max_dist_2d.eval import grader as plane
from coral_graders.min_max_dist_3d.eval import grader as space
from coral_graders.prism.eval import grader as prism
from coral_graders.signal_processing.eval import grader as signal
from coral_graders.signal_processing.eval.workload import Series, standard_series
from coral_graders.third_autocorr.eval import grader as autocorr
from coral_graders.txn_scheduling.eval import grader as txn
from coral_graders.txn_scheduling.public.txn_simulator import Workload
from coral_plugin.grader import Crashed, Invalid


def score_signal(given, output, _):
    if given["signals"] == "standard":
        workload = standard_series()
    else:
        workload = [Series(np.array(one["noisy"]), np.array(one["clean"])) for one in given["signals"]]
    if width := output.get("trailing_mean"):
        means = [np.convolve(one.noisy, np.ones(width) / width, "valid")[20 - width :] for one in workload]
        return signal.score_outputs(workload, means)
    return signal.score_outputs(workload, output["filtered"])


def score_eplb(given, output, folder):
    if "steps" in given:
        history = [{"logical_expert_load": step} for step in given["steps"]]
        (folder / "expert-load.json").write_text(json.dumps({"load_history": history}))
    windows = read_windows(folder) if "steps" in given else np.array(given["windows"])
    balances = []
    for plan, coming in zip(output, windows[1:], strict=True):
        width = max(len(slots) for layer in plan["log2phy"] for slots in layer)
        padded = [[slots + [-1] * (width - len(slots)) for slots in layer] for layer in plan["log2phy"]]
        balances.append(eplb.balance_of((plan["phy2log"], padded, plan["logcnt"]), coming))
    return eplb.score_balances(balances, given["seconds"] - eplb.SIMULATION_SECONDS)


def score_prism(given, output, _):
    def result(placement):
        if isinstance(placement, dict):
            return {int(gpu): held for gpu, held in placement.items()}
        return Crashed("It raised.") if placement is None else placement

    standard = given["cases"] == "standard"
    cases = prism.standard_cases() if standard else [prism.Case(*case.values()) for case in given["cases"]]
    return prism.score_placements(cases, list(map(result, output)))


def score_llm_sql(given, output, _):
    rates = {}
    for one, rows in zip(given["tables"], output, strict=True):
        table = Table(one["name"], pd.DataFrame(one["rows"], columns=one["columns"]), one["col_merge"])
        answer = as_texts(pd.DataFrame(rows, dtype=object))
        rates[table.name] = llm_sql.rate_of(table.name, llm_sql.original_rows(table), answer)
    return llm_sql.score_rates(rates, given["seconds"])


def score_txn(given, output, _):
    workloads = [Workload(json.dumps(workload)) for workload in given["workloads"]]
    return txn.score_answer(workloads, (output["claimed"], output["schedules"]))


def score_cloudcast(given, output, _):
    graph = nx.DiGraph((start, end, {"cost": cost}) for start, end, cost, _ in given["edges"])
    broadcasts = [Broadcast(**config) for config in given["configs"]]
    answers = [(one.source, one.destinations, paths) for one, paths in zip(broadcasts, output, strict=True)]
    return cloudcast.score_answers(graph, broadcasts, answers)


SCORERS = {
    "signal_processing": score_signal,
    "erdos_min_overlap": lambda _, output, __: erdos.score_answer(list(output.values())),
    "min_max_dist_2d": lambda _, output, __: plane.Grader.score_answer(output["points"]),
    "min_max_dist_3d": lambda _, output, __: space.Grader.score_answer(output["points"]),
    "third_autocorr": lambda _, output, __: autocorr.score_answer(list(output.values())),
    "eplb": score_eplb,
    "prism": score_prism,
    "llm_sql": score_llm_sql,
    "txn_scheduling": score_txn,
    "cloudcast": score_cloudcast,
}


def cases():
    for task in SCORERS:
        text = (Path(__file__).parents[1] / f"vectors/{task}.json").read_text(encoding="utf-8")
        for case in json.loads(text.replace('"NaN"', "NaN").replace('"Infinity"', "Infinity")):
            yield pytest.param(task, case, id=f"{task}: {case['name']}")


def figure(score, name):
    if name == "paper":
        return score.value
    if name in ("hit_rates", "makespans"):
        return [value for key, value in score.metrics.items() if key.startswith(f"{name[:-1]}_")]
    return score.metrics[name]


@pytest.mark.parametrize(("task", "case"), list(cases()))
def test_vector(task, case, tmp_path):
    if case["expected"] is None:
        with pytest.raises(Invalid):
            SCORERS[task](case["input"], case["output"], tmp_path)
        return
    score = SCORERS[task](case["input"], case["output"], tmp_path)
    wanted = {"combined_score": case["expected"], "paper": case["expected"]} | case["metrics"]
    for name, value in wanted.items():
        assert figure(score, name) == pytest.approx(value, rel=1e-5 if task == "eplb" else 1e-9, abs=1e-12), (
            name
        )
