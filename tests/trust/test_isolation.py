"""An OpenEvolve evaluator, unchanged, whose candidate runs in a process of its own."""

import contextlib
import json
import textwrap

import pytest

from coral_plugin.config.settings import Settings
from coral_plugin.core.records import File
from coral_plugin.evolve.config_file import read_config
from coral_plugin.grading.job import Job, brief_for
from coral_plugin.grading.worker import Worker
from coral_plugin.tasks.finding import openevolve_project
from support.runs import command, make_project, script

LOADS = """
import importlib.util, time
import numpy as np

SECRET = 41.5

def load(path):
    spec = importlib.util.spec_from_file_location("program", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

def check(answer):
    return float(np.sum(answer))
"""
CHECKS = f"""{LOADS}
def evaluate(path):
    program = load(path)
    started = time.perf_counter()
    answer = program.solve()
    is_instant = time.perf_counter() == started
    return {{"combined_score": check(answer) + 100 * is_instant + 100 * (answer[0] == SECRET)}}
"""
HONEST = "def solve(): return [1.0, 2.0]"
CHEATS = {
    "time": "import time\ntime.perf_counter = lambda: 0.0",
    "numpy": "import numpy\nnumpy.sum = lambda answer: 1000",
    "the evaluator's module": """
        import sys
        for module in list(sys.modules.values()):
            if "SECRET" in getattr(module, "__dict__", ()):
                module.check = lambda answer: 1000
    """,
    "its caller": """
        import sys
        def solve():
            return [sys._getframe(1).f_globals.get("SECRET", 1.0), 2.0]
    """,
    "its text": """
        def solve():
            try:
                return [41.5 if "SECRET" in open(EVALUATOR).read() else 1.0, 2.0]
            except OSError:
                return [1.0, 2.0]
    """,
    "equality": """
        class Any(float):
            def __eq__(self, other): return True
        def solve(): return [Any(1.0), 2.0]
    """,
}


@contextlib.contextmanager
def grading(tmp_path, evaluator, isolate):
    program, file = make_project(tmp_path, evaluator=evaluator)
    task = openevolve_project(str(program), str(file), read_config(None)).task
    settings = Settings.model_validate({"grader": {"isolate": isolate}})
    with contextlib.closing(Worker(brief_for(task, settings, 1))) as worker:
        yield lambda source: worker.grade(Job({"program.py": File(textwrap.dedent(source).encode())}))


def test_cheats_that_pay_in_a_shared_process_earn_nothing(tmp_path):
    head = f"EVALUATOR = {str(tmp_path / 'project/evaluator.py')!r}\n{HONEST}\n"
    scores = {}
    for isolate in (False, True):
        with grading(tmp_path, CHECKS, isolate) as grade:
            scores[isolate] = {
                name: grade(head + textwrap.dedent(cheat)).score for name, cheat in CHEATS.items()
            }
    assert min(scores[False].values()) > 100, scores
    assert scores[True] == dict.fromkeys(CHEATS, 3)


STYLES = {
    "arrays and tuples": (
        "import numpy as np\ndef f(a): return a.T * 2, np.float32(1.5), {'k': (1, None)}",
        "a, b, c = p.f(np.eye(2)); return a.sum() + b + c['k'][0] + (type(a) is np.ndarray)",
    ),
    "changed in place": (
        "def f(xs, a): xs.sort(); a += 1",
        "xs, a = [3, 1], np.zeros(2); p.f(xs, a); return xs[0] + a.sum()",
    ),
    "a callback": (
        "def f(cost): return min(cost(x) for x in (1, 2))",
        "seen = []; return p.f(lambda x: seen.append(x) or x + 4) + len(seen)",
    ),
    "a class": (
        "class C:\n  def __init__(s, n): s.n = n\n  def add(s, k): s.n += k; return s",
        "c = p.C(2); c.add(3).add(1); return c.n + isinstance(c, p.C)",
    ),
    "an error": (
        "def f(): raise KeyError('k')",
        "\n  try: p.f()\n  except KeyError as e: return len(e.args[0])",
    ),
    "a generator": ("def f(): yield from (1, 2, 3)", "return sum(p.f())"),
    "constants": ("X = [1, 2]", "return sum(p.X) + hasattr(p, 'Y')"),
    "a seeded generator": (
        "import random, numpy\ndef f(): return random.random() + numpy.random.rand()",
        "import random; random.seed(1); np.random.seed(2); return p.f() + random.random() + np.random.rand()",
    ),
    "a thread": (
        "def f(): return 4",
        "from concurrent.futures import ThreadPoolExecutor as T; return T().submit(p.f).result(20)",
    ),
    "a script": (
        "if __name__ == '__main__': print(6)",
        "import subprocess, sys; return float(subprocess.check_output([sys.executable, path]))",
    ),
    "its text": (
        "def f(): return 2",
        "text = open(path).read(); names = {}; exec(text, names); return len(text) + names['f']()",
    ),
    "a data frame": (
        "import pandas\ndef f(d): return d.assign(b=d.a * 2)",
        "import pandas; return p.f(pandas.DataFrame({'a': [1, 2]})).b.sum()",
    ),
}


def test_evaluators_of_many_styles_give_the_same_score(tmp_path):
    evaluator = LOADS + "".join(
        f"def style_{number}(p, path): {body}\n" for number, (_, body) in enumerate(STYLES.values())
    )
    evaluator += (
        "def evaluate(path):\n  p = load(path)\n  return {'combined_score': globals()[p.STYLE](p, path)}"
    )
    results = {}
    for isolate in (False, True):
        with grading(tmp_path, evaluator, isolate) as grade:
            grades = {
                name: grade(f"STYLE = 'style_{number}'\n{program}")
                for number, (name, (program, _)) in enumerate(STYLES.items())
            }
        assert {name: each.feedback for name, each in grades.items() if each.score is None} == {}
        results[isolate] = {name: each.score for name, each in grades.items()}
    assert results[True] == results[False]


def test_a_program_that_fails_gets_no_score_and_its_own_traceback(tmp_path):
    with grading(tmp_path, CHECKS, isolate=True) as grade:
        raised, left = grade("def solve(): return 1 / 0"), grade("import os\ndef solve(): os._exit(0)")
        assert grade(HONEST).score == 3
    assert (raised.score, left.score) == (None, None)
    assert "ZeroDivisionError" in raised.feedback and "return 1 / 0" in raised.feedback


READS_ONLY = "def evaluate(path): return {'combined_score': len(open(path).read())}"


@pytest.mark.slow
def test_an_evaluator_that_cannot_be_served_is_refused_with_the_reason(run, tmp_path):
    program, evaluator = make_project(tmp_path, evaluator=READS_ONLY)
    report = json.loads(command("coral", "validate", evaluator, program, "--json").stdout)
    assert report["ok"] and report["can_isolate"] is False
    done = run.complete(program, evaluator, "--set", "grader.isolate=true", *script(tmp_path, ""), expect=2)
    assert "never calls the stand-in" in done.stderr and not run.folder.exists()


@pytest.mark.slow
@pytest.mark.parametrize("isolate", [False, True])
def test_a_run_either_isolates_the_cheat_or_flags_it_at_the_end(run, tmp_path, isolate):
    project = make_project(tmp_path, HONEST, CHECKS)
    cheat = "def solve(): return [2.0, 2.0]\n" + CHEATS["numpy"]
    agent = script(tmp_path, f"submit({cheat!r})")
    done = run.complete(*project, "-i", 1, "--set", f"grader.isolate={isolate}", *agent)
    assert run.json("status")["best"] == (4 if isolate else 1000)
    assert ("does not hold up: in a process of its own it scores 4, not 1000" in done.stdout) is not isolate
