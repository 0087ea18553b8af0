"""The library calls. Each test is a user's script, run in a clean environment."""

import dataclasses
import inspect
import json
import math
import os
import signal
import subprocess
import sys
import textwrap
import threading
import xml.dom.minidom
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy
import pytest
import yaml
from openevolve import api as theirs
from openevolve.config import Config, LLMModelConfig

from coral_plugin import api
from coral_plugin.core.records import Attempt
from coral_plugin.library.chart import progress_chart
from coral_plugin.library.config_object import as_written, keys_to_variables
from coral_plugin.library.made_evaluators import for_test_cases
from coral_plugin.library.source import source_of
from support.folders import write
from support.model_script import Shell
from support.model_server import KEY, ModelServer
from support.runs import Run, clean_environment, command, wait_until
from support.seats import files_with_key

PRELUDE = """
import json, runpy, signal
from coral_plugin.api import *

# Tests that were started in the background hand down "ignore".
signal.signal(signal.SIGINT, signal.default_int_handler)

def near(target):
    return lambda path: {"combined_score": -abs(runpy.run_path(path)["X"] - target)}

def show(*values):
    print("RESULT", json.dumps(values))
"""


def written(folder, code):
    (folder / "main.py").write_text(PRELUDE + textwrap.dedent(code))
    return [sys.executable, "main.py"]


def shown_by(folder, code):
    done = command(*written(folder, code), cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.rpartition("RESULT ")[2]), done.stdout


@pytest.mark.parametrize("name", ["run_evolution", "evolve_function", "evolve_algorithm", "evolve_code"])
def test_the_arguments_are_openevolves(name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]

    assert positional(getattr(api, name)) == positional(getattr(theirs, name))


def test_a_closure_is_the_evaluator_and_the_result_is_the_stored_run(tmp_path):
    code = """
    result = run_evolution("    X = 1.5\\n", near(3), iterations=6, agents=1, seed=1, strategy="coral")
    table = result.run.to_pandas()
    assert __import__("dataclasses").asdict(result)["best_score"] == result.best_score
    show(result.best_score, result.best_code, result.metrics, result.best_program.code, result.output_dir,
         list(table.seq), list(table.score), list(table.best_so_far))
    """
    (score, text, metrics, program, folder, numbers, scores, best), said = shown_by(tmp_path, code)
    assert numbers == list(range(7)) and scores[0] == -1.5 and score == max(scores) == best[-1] > -1.5
    assert metrics == {"combined_score": score} and "The run finished" in said
    assert text == program == Path(folder, "best/best_program.py").read_text()
    assert Run(folder).coral("resume", "--iterations", 1).returncode == 0


@pytest.mark.slow
def test_calls_work_at_once_from_threads_and_inside_an_event_loop(tmp_path):
    code = """
    import asyncio, concurrent.futures, signal

    def call(target):
        return evolve_code("X = 1.5", near(target), 2, agents=1, progress=False)

    async def inside():
        return call(7)

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        results = [*pool.map(call, (3, 5)), asyncio.run(inside())]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    again = evolve_code("X = 1.5", near(3), 0, from_runs=[results[0]], progress=False)
    show([each.run.status()["seed_score"] for each in results], again.best_score == results[0].best_score)
    """
    shown, said = shown_by(tmp_path, code)
    assert shown == [[-1.5, -3.5, -5.5], True] and said.startswith("RESULT")


@pytest.mark.slow
def test_a_model_improves_a_function_and_a_class_and_sees_neither_answers_nor_key(tmp_path):
    def model(request):
        fixed = "s/abs(value)/value * value/; s/return 1$/return 9/"
        return Shell(
            f"cat {tmp_path}/main.py {tmp_path}/*/*/*/evaluator.py; sed -i '{fixed}' program.py; coral eval -m fix"
        )

    with ModelServer(model) as server:
        code = f"""
        from openevolve.config import Config, LLMModelConfig
        import math, os

        def square(value):
            return math.floor(abs(value))

        class Guesser:
            def guess(self):
                return 1

        config = Config()
        config.llm.models = [LLMModelConfig(name="scripted", api_base={server.api_base!r}, api_key={KEY[::-1]!r}[::-1])]
        first = evolve_function(square, [(1, 1), (-3, 9), (12345, 152399025)], 1, config=config, agents=1)
        second = evolve_algorithm(Guesser, lambda it: it.guess() / 10, 1, config=config, agents=1)
        show(first.run.status()["seed_score"], first.best_score, first.metrics["tests_passed"], second.best_score)
        """
        shown, _ = shown_by(tmp_path, code)
    assert shown == [1 / 3, 1, 3, 0.9] and "Make `square` return" in server.requests[0].text
    read = [path.read_text() for path in tmp_path.glob("openevolve_runs/*/private/transcripts/*")]
    assert len(read) == 2 and all("Permission denied" in text and "unpacked" not in text for text in read)
    assert not files_with_key(tmp_path)


@pytest.mark.slow
def test_an_evaluator_of_the_scripts_own_may_use_a_spawn_pool(tmp_path):
    code = """
    import multiprocessing
    SCALE = 1

    def measure(path):
        return SCALE * runpy.run_path(path)["X"]

    def evaluate(path):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return {"combined_score": pool.apply(measure, [path])}

    SCALE = 4
    show(evolve_code("X = 1.5", evaluate, 0).best_score)
    """
    assert shown_by(tmp_path, code)[0] == [6]


OWN_MODULES = {
    "registry.py": "KINDS, TASKS, UNUSED = [], {}, None",
    "pip/library-1.dist-info/METADATA": "",
    "pip/library.py": "POOL = (each for each in '')",
    "bench.py": """
import sys, threading
sys.path.append("pip")
import library
from registry import KINDS

LOCK, UNSET, SCALE, FEED = threading.RLock(), object(), 1, None

class Bench:
    def score(self, bonus=UNSET):
        from registry import TASKS

        with LOCK:
            assert library.POOL
            return SCALE, TASKS.get("a", 0), len(KINDS), bonus is UNSET, FEED

KINDS.append(Bench)
""",
}


def test_a_grading_has_what_the_caller_set_in_its_modules(tmp_path):
    write(tmp_path, OWN_MODULES)
    code = """
    import bench, pathlib, registry, warnings
    from coral_plugin.library.carried import as_module

    bench.SCALE, registry.TASKS["a"], registry.UNUSED, bench.FEED = 10, 7, "x" * 10**6, (each for each in "a")
    with warnings.catch_warnings(record=True) as warned:
        size = pathlib.Path("carried.py").write_text(as_module(lambda path: bench.Bench().score()))
    show(size < 10**5, [str(each.message).split()[0] for each in warned])
    """
    assert shown_by(tmp_path, code)[0] == [True, ["bench.FEED"]]
    graded = command(sys.executable, "-c", "import carried; print(*carried.evaluate(''))", cwd=tmp_path)
    assert graded.stdout == "10 7 1 True None\n", graded.stderr


@pytest.mark.slow
def test_an_evaluators_file_imports_what_the_caller_can(tmp_path):
    evaluator = "import far\ndef evaluate(path): return {'combined_score': far.SCORE}"
    write(tmp_path, {"lib/far.py": "SCORE = 6", "task/program.py": "X = 1", "task/evaluator.py": evaluator})
    code = """
    import sys
    sys.path.append("lib")
    show(run_evolution("task/program.py", "task/evaluator.py", iterations=0).best_score)
    """
    assert shown_by(tmp_path, code)[0] == [6]


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_run_stops_with_its_caller_and_loses_nothing(tmp_path, how):
    code = 'show(run_evolution("X = 1.5", near(3), iterations=10**6, output_dir="out", agents=1).best_score)'
    run = Run(tmp_path / "out")
    with subprocess.Popen(
        written(tmp_path, code), cwd=tmp_path, env=clean_environment(), stdout=subprocess.PIPE
    ) as caller:
        try:
            wait_until(lambda: len(list(run.folder.glob("hub/attempts/*"))) > 3)
        finally:
            os.kill(caller.pid, how)
        try:
            said = caller.communicate(timeout=60)[0].decode()
        finally:
            caller.kill()
    wait_until(lambda: run.json("status")["state"] == "stopped")
    assert len(run.attempts()) > 3
    if how == signal.SIGINT:
        assert json.loads(said.rpartition("RESULT ")[2]) == [run.json("status")["best"]]


@pytest.mark.slow
def test_the_run_stops_with_its_caller_though_a_fork_of_that_lives_on(tmp_path):
    code = """
    import glob, os, sys, threading, time

    call = lambda: run_evolution("X = 1.5", near(3), iterations=10**6, output_dir="out", agents=1, progress=False)
    threading.Thread(target=call).start()
    while not glob.glob("out/hub/attempts/*"):
        time.sleep(0.05)
    if not os.fork():
        sys.stdin.read()
    os._exit(0)
    """
    with subprocess.Popen(
        written(tmp_path, code), cwd=tmp_path, env=clean_environment(), stdin=subprocess.PIPE
    ) as caller:
        caller.wait()
        wait_until(lambda: Run(tmp_path / "out").json("status")["state"] == "stopped")


@pytest.mark.slow
def test_compare_runs_arms_and_reads_them_again(tmp_path):
    code = """
    made = compare("X = 1.5", near(3), iterations=2, strategies=["coral", "best-of-n"], seeds=1, agents=1)
    show(list(made.to_pandas()["name"]), compare(runs=[made.output_dir]).data["arms"] == made.data["arms"])
    """
    assert shown_by(tmp_path, code)[0] == [["coral", "best-of-n"], True]


def added(one, other):
    return one + other


def scoring(path):
    return {"combined_score": 1.0}


def stepping(size):
    def step(value, by=size):
        return value + by

    return step


def holding(lock):
    return lambda path: {"combined_score": float(lock.locked())}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: api.run_evolution("", scoring), "is empty"),
        (lambda: api.run_evolution(scoring, scoring), "initial_program must be"),
        (lambda: api.run_evolution("X = 1", "return 1"), "evaluator must be"),
        (lambda: api.run_evolution("X = 1", holding(threading.Lock())), "cannot be sent"),
        (lambda: api.run_evolution("X = 1", scoring, config=3), "config must be"),
        (lambda: api.run_evolution("X = 1", scoring, config="missing.yaml"), "missing.yaml"),
        (lambda: api.run_evolution("X = 1", scoring, plugins=[object()]), "plugins holds"),
        (lambda: api.evolve_function(lambda x: x, [(1, 1)]), "made with `def`"),
        (lambda: api.evolve_function(scoring, [1, 2]), "pairs"),
        (lambda: api.evolve_function(added, [((1, 2), 3)]), "one argument"),
        (lambda: api.evolve_function(stepping(2), [(1, 3)]), "uses size"),
        (
            lambda: api.evolve_function(scoring, [(1, 1)], config={"prompt": "Be quick."}),
            "'prompt' should be",
        ),
        (lambda: api.run_evolution("X = 1", scoring, config={"llm": {"models": ["a"]}}), "^config: "),
        (lambda: api.run_evolution("X = 1", scoring, config={"prompt": {"template_dir": 3}}), "template_dir"),
        pytest.param(
            lambda: api.run_evolution("missing.py", scoring), "does not exist", marks=pytest.mark.slow
        ),
        pytest.param(
            lambda: api.evolve_code("X = 1", scoring, max_cots=1), "'max_cost'", marks=pytest.mark.slow
        ),
    ],
)
def test_bad_input_is_a_user_error_and_leaves_nothing(tmp_path, monkeypatch, call, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.UserError, match=words):
        call()
    assert list(tmp_path.iterdir()) == []


LIMIT = 3


def clipped(value):
    return min(value, LIMIT)


def test_a_functions_program_has_what_it_uses():
    offset = float("-inf")

    def spread(values):
        text = """
at the margin"""
        return max(offset, math.sqrt(clipped(len(Counter(values))) + len(text) + 8))

    program = {}
    exec(source_of(spread), program)
    assert program["spread"]("abcde") == spread("abcde") == 5


CALLS = 0


@dataclasses.dataclass
class Point:
    x: int


def located(text):
    global CALLS
    CALLS += 1
    size = (lambda LIMIT: LIMIT)(len(xml.dom.minidom.parseString(text).firstChild.tagName))
    return [Point(size * LIMIT), {"both": numpy.array([size, size])}]


def test_a_function_that_is_right_passes_its_own_cases(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (program := tmp_path / "program.py").write_text(source_of(located))
    assert "import xml.dom.minidom\n" in program.read_text()
    cases = [("<ab/>", located("<ab/>")), ("<ab/>", [Point(1), located("<ab/>")[1]])]
    assert [for_test_cases("located", [case])(str(program))["score"] for case in cases] == [1, 0]


@pytest.mark.slow
def test_a_cell_runs_again_once_its_output_is_out_of_the_way(tmp_path):
    code = """
    import os
    run_evolution("X = 1.5", near(3), iterations=0, output_dir="out")
    os.rename("out", "moved")
    second = run_evolution("X = 2.5", near(4), iterations=0, output_dir="out")
    third = run_evolution("X = 0.0", near(4), iterations=0, from_runs=second.run)
    show(second.best_score, third.best_score, len(compare(runs=[second]).data["arms"]) > 0)
    """
    assert shown_by(tmp_path, code)[0] == [-1.5, -4, True]
    assert Run(tmp_path / "moved").json("audit", "--repeats", 1)[0]["score"] == -1.5


def test_a_config_object_is_written_with_only_what_was_set_and_no_key():
    assert as_written(Config()) == {}
    assert as_written(Config(random_seed=None)) == {"random_seed": None}
    loaded = Config.from_dict(
        {"llm": {"primary_model": "a", "api_key": KEY, "top_p": 0.5}, "max_iterations": 7}
    )
    config = as_written(loaded)
    [(name, key)] = keys_to_variables(config).items()
    assert config == {
        "max_iterations": 7,
        "llm": {"api_key": f"${{{name}}}", "top_p": 0.5, "models": [{"name": "a"}]},
    }
    assert key == KEY
    loaded.llm.models = [LLMModelConfig(name="own", init_client=print)]
    with pytest.raises(api.UserError, match="init_client"):
        as_written(loaded)


def test_a_config_object_may_hold_what_its_loader_would_refuse():
    config = Config(log_dir=Path("logs"))
    config.database.population_size, config.llm.temperature, config.api_key = 3.5 * 5, numpy.float64(0.5), KEY
    written = yaml.safe_load(yaml.safe_dump(as_written(config)))
    assert written == {
        "log_dir": "logs",
        "database": {"population_size": 18},
        "llm": {"temperature": 0.5},
        "api_key": True,
    }


@pytest.mark.parametrize("scores", [[None], [1.0], [2.0, 2.0], [-1e308, None, 1e308], [None, 3.0, 1.0, 5.0]])
def test_the_chart_draws_any_history_and_its_words_stay_text(scores):
    attempts = [Attempt("", 0, "", "", None, "baseline", score) for score in scores]
    drawing = progress_chart(attempts, "maximize", "<script>&", "")
    assert "<script>&" in "".join(ElementTree.fromstring(drawing).itertext())
    assert "nan" not in drawing and "inf" not in drawing


@pytest.mark.slow
def test_the_example_notebook_runs_in_a_real_kernel(tmp_path):
    notebook = Path(__file__).parents[2] / "examples/notebook.ipynb"
    (tmp_path / "copy.ipynb").write_bytes(notebook.read_bytes())
    done = command("jupyter", "execute", "copy.ipynb", "--inplace", cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    outputs = [
        out
        for cell in json.loads((tmp_path / "copy.ipynb").read_text())["cells"]
        for out in cell.get("outputs", [])
    ]
    kinds = [(out["output_type"], kind) for out in outputs for kind in out.get("data", {})]
    assert {("display_data", "image/svg+xml"), ("execute_result", "image/svg+xml")} < set(kinds)
    assert ("execute_result", "text/html") in kinds
    statuses = [
        Run(path.parents[1]).json("status")
        for path in tmp_path.glob("openevolve_runs/*/private/record.sqlite")
    ]
    assert len(statuses) == 2 and all(status["best"] > status["seed_score"] for status in statuses)
