"""No key of an OpenEvolve config is ignored in silence."""

import dataclasses
import json
import re
from types import SimpleNamespace

import pytest
from openevolve.config import Config, LLMModelConfig

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Attempt
from coral_plugin.evolve.config_keys import FATES, notices
from coral_plugin.evolve.early_stopping import EarlyStopping
from coral_plugin.run.notices import about_the_project
from coral_plugin.run.planning import Request, plan_for, read_request
from support.folders import write
from support.runs import make_project, script

CLASSED = [key for fate in FATES for key in fate.keys]


def keys_of(section, prefix=""):
    for field in dataclasses.fields(section):
        value = getattr(section, field.name)
        yield from (
            keys_of(value, f"{field.name}.") if dataclasses.is_dataclass(value) else [prefix + field.name]
        )


def test_every_field_of_openevolves_config_is_classed_once():
    assert sorted(CLASSED) == sorted({*keys_of(Config()), *keys_of(LLMModelConfig(), "llm.")})


@pytest.mark.parametrize("reaches", [{"always"}, {"always", "population"}, {"always", "loop", "population"}])
def test_each_key_that_is_not_acted_on_is_named_once(reaches):
    written = {
        "max_iteratons": 3,
        "llm": {"models": [{"name": "a", "retries": 1}, {"name": "b", "retries": 1}]},
    }
    for key in set(CLASSED) - {"llm.models", "llm.evaluator_models"}:
        section, _, name = key.rpartition(".")
        (written.setdefault(section, {}) if section else written)[name] = 1
    lines = notices(written, reaches, has_evaluator=True)
    named = [key for line in lines for key in re.split(", ", line.rpartition(": ")[2].rstrip("."))]
    idle = [key for fate in FATES if fate.reach not in reaches for key in fate.keys]
    assert sorted(named) == sorted([*idle, "max_iteratons", "llm.models.retries", "llm.name", "llm.weight"])


def planned(tmp_path, config, **overrides):
    program, evaluator, _, path = make_project(tmp_path, config=config)
    request = Request(str(program), str(evaluator), config=str(path), overrides=overrides)
    project, config, settings, plugins = read_request(request)
    plan = plan_for(project, config, settings, plugins, request.model_flags)
    return plan, list(about_the_project(plan, project, config))


@pytest.mark.parametrize(
    "llm", ["primary_model: m, manual_mode: true", "models: [{name: m, manual_mode: true}]"]
)
def test_manual_mode_seats_people_and_calls_no_model(tmp_path, llm):
    plan, said = planned(tmp_path, f"llm: {{{llm}}}")
    assert {profile.runtime for profile in plan.profiles} == {"external"} and "manual_mode" in said[0]
    with pytest.raises(UserError, match="manual_mode"):
        planned(tmp_path, f"llm: {{{llm}}}", runtime="api")


def test_a_task_in_a_template_is_found_or_the_run_is_refused(tmp_path, monkeypatch):
    config = "prompt: {template_dir: words, system_message: task_text}\nllm: {primary_model: m}"
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="template_dir names words"):
        planned(tmp_path, config)
    assert "template_dir" in planned(tmp_path, config, runtime="tuner")[1][0]
    write(tmp_path, {"words/other.txt": ""})
    with pytest.raises(UserError, match=r"no task_text\.txt"):
        planned(tmp_path, config)
    write(tmp_path, {"words/task_text.txt": "From the working folder."})
    assert planned(tmp_path, config)[0].task.description == "From the working folder."
    write(tmp_path, {"project/words/task_text.txt": "From beside the config."})
    assert planned(tmp_path, config)[0].task.description == "From beside the config."


@pytest.mark.parametrize(
    ("options", "goal", "scores", "stops_after"),
    [
        ({}, "maximize", [1, 1, 1], None),
        ({"early_stopping_patience": 2}, "maximize", [1, 1, 2, None, None, 2.0005, 1, 9], 7),
        ({"early_stopping_patience": 2, "convergence_threshold": 1}, "maximize", [1, 1.6, 2.2, 2.3, 2.4], 5),
        ({"early_stopping_patience": 1}, "minimize", [5, 4, 3, 4], 4),
        ({"early_stopping_patience": 1, "early_stopping_metric": "negated"}, "maximize", [5, 4, 3, 4], 4),
        ({"early_stopping_patience": -1, "convergence_threshold": 1.0}, "maximize", [0, 0, 2, 1, 3], 4),
    ],
)
def test_early_stopping_counts_as_openevolves_does(options, goal, scores, stops_after):
    reasons = []
    watcher = EarlyStopping(options, goal, SimpleNamespace(finish=lambda _, why, gently: reasons.append(why)))
    for count, score in enumerate(scores, 1):
        watcher.graded(Attempt("", count, "", "", None, "baseline", score, {"negated": -(score or 0)}), False)
        if reasons:
            break
    assert (count if reasons else None) == stops_after


@pytest.mark.slow
def test_a_run_stops_on_a_plateau_and_a_resume_goes_on(run, tmp_path):
    project = make_project(tmp_path, config="early_stopping_patience: 2")
    run.complete(*project, "-i", 50, *script(tmp_path, "while 'error' not in submit(1): pass"))
    assert len(run.attempts()) == 4 and "early_stopping_patience" in run.json("status")["reason"]
    run.coral("resume")
    assert len(run.attempts()) == 7


@pytest.mark.slow
def test_the_best_starting_program_is_the_seed_and_agents_can_read_the_others(run, tmp_path):
    config = "database: {island_initial_programs: [null, good.py, broken.py]}"
    project = make_project(tmp_path, config=config)
    write(tmp_path / "project", {"good.py": "X = 50.0\n", "broken.py": "X = 1 / 0\n"})
    code = "report(prompt=PROMPT, read=sh('grep', '-Rh', '.', '.coral/inherited/').stdout); submit(1)"
    run.complete(*project, "-i", 1, *script(tmp_path, code))
    [seen] = run.reports()
    assert run.attempts()[0]["score"] == run.json("status")["best"] == 50
    assert ".coral/inherited/" in seen["prompt"] and "X = 0.0" in seen["read"] and "X = 1 / 0" in seen["read"]


@pytest.mark.slow
def test_going_on_from_an_earlier_stock_checkpoint_keeps_the_later_and_ends_with_our_own(run, tmp_path):
    for number in (1, 2):
        program = {"id": "old", "code": f"X = {number}\n", "metrics": {"combined_score": number}}
        files = {
            "metadata.json": json.dumps({"last_iteration": number}),
            "programs/old.json": json.dumps(program),
        }
        write(run.folder / f"checkpoints/checkpoint_{number}", files)
    start = ["--checkpoint", run.folder / "checkpoints/checkpoint_1"]
    run.complete(*make_project(tmp_path), *start, "-i", 1, *script(tmp_path, "submit(99)"))
    assert (run.folder / "checkpoints/checkpoint_3/best_program.py").read_text() == "X = 99\n"
    assert [path.name for path in run.folder.glob("checkpoints/checkpoint_2/programs/*")] == ["old.json"]
