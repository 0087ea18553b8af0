import pytest

from coral_plugin.grading.failures import SetupError
from coral_plugin.sandbox import landlock
from support.folders import contents, graded, mit_folder, write
from support.grading import grade
from support.runs import command, script

confined = pytest.mark.skipif(not landlock.abi(), reason="needs Landlock")

OBEYS_THE_PROGRAM = """
import subprocess, threading
from pathlib import Path
from coral.config import GraderConfig
from coral.grader.task_grader import TaskGrader
from coral.types import Score, ScoreBundle

class Grader(TaskGrader):
    def evaluate(self):
        return eval(Path(self.codebase_path, "solution.py").read_text(), globals() | {"self": self})
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    yaml = "grader: {timeout: 90, args: {k: 4}, private: [data/answers.txt]}"
    files = {"data/answers.txt": "42", "eval/cases.txt": "7", "eval/large.bin": b"x" * (2 << 20)}
    return mit_folder(tmp_path_factory.mktemp("mit"), yaml, OBEYS_THE_PROGRAM, files=files)


@pytest.mark.parametrize(
    ("expression", "score"),
    [
        ("3", 3),
        ("self.score(0.0, 'an error, in words')", 0),
        ("self.args['k'] + self.timeout + self.config.timeout + self.tune", 184),
        ("int(self.read_eval('cases.txt')) + self.read_eval_path('large.bin').stat().st_size", 7 + (2 << 20)),
        ("float(Path(self.private_dir, 'answers.txt').read_text())", 42),
        ("(self.eval_logs_dir / 'log').write_text('abc')", 3),
        ("""self.run_script_json('print("noise"); print(\\'{"x": 5}\\')')['x']""", 5),
        ("ScoreBundle({'a': Score(1, 'a'), 'b': Score(4, 'b')}).compute_aggregated({'b': 2})", 3),
    ],
)
def test_the_grader_api(folder, expression, score):
    result = grade(folder, expression)
    assert (result.status, result.score) == ("scored", score), result.feedback


@pytest.mark.parametrize(
    ("expression", "status", "said"),
    [
        ("self.fail('too wide', feedback='narrow it')", "invalid", "| narrow it\n| too wide"),
        ("float('nan')", "invalid", "not a finite number"),
        ("None", "invalid", "no score"),
        ("{'score': 1}", "crashed", "must return a number"),
        ("1 / 0", "crashed", "ZeroDivisionError"),
        ("__import__('os')._exit(0)", "crashed", "exited with status 0"),
        ("self.run_script('while True: pass', timeout=0.05)", "timeout", "0.05 s"),
        ("__import__('coral.hub.attempts')", "crashed", "MIT CORAL's internals"),
    ],
)
def test_a_failure_is_never_a_number(folder, expression, status, said):
    result = grade(folder, expression)
    assert (result.status, result.score) == (status, None)
    assert said in result.feedback and "read_text" not in result.feedback


def test_a_bundle_gives_metrics_and_feedback_unless_it_is_private(folder):
    bundle = "ScoreBundle({'speed': Score(2, 'speed', 'quick')}, 1.5, %s, 'Well done', {'n': 3})"
    public, private = grade(folder, bundle % True), grade(folder, bundle % False)
    assert (public.score, public.metrics) == (1.5, {"n": 3, "speed": 2})
    assert public.feedback.endswith("| Well done\n| speed: quick")
    assert (private.score, private.metrics, private.feedback) == (1.5, {}, "")


@confined
def test_a_grading_changes_nothing_for_the_next_or_in_the_folder(folder):
    before = contents(folder)
    assert grade(folder, "self.read_eval_path('cases.txt').write_text('99')").score == 2
    assert grade(folder, "int(self.read_eval('cases.txt'))").score == 7
    assert grade(folder, "self.read_eval_path('large.bin').write_text('99')").status == "crashed"
    assert grade(folder, f"open({str(folder / 'seed/solution.py')!r}, 'w').write('9')").status == "crashed"
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("grader", "said"),
    [("from coral.agent.registry import x", "MIT CORAL's internals"), ("import coral", "class Grader")],
)
def test_a_broken_grader_is_not_blamed_on_the_candidate(tmp_path, grader, said):
    with pytest.raises(SetupError, match=said):
        grade(mit_folder(tmp_path, grader=grader))


@pytest.mark.slow
def test_an_entrypoint_in_a_package(tmp_path):
    files = {
        "grader/src/judge/__init__.py": "",
        "grader/src/judge/rules.py": "BONUS = 10",
        "grader/src/judge/main.py": """
            from coral.grader import TaskGrader
            from .rules import BONUS
            class Judge(TaskGrader):
                def evaluate(self): return BONUS + float(self.run_program("solution.py").stdout)
        """,
    }
    folder = mit_folder(tmp_path, "grader: {entrypoint: 'judge.main:Judge'}", None, files=files)
    other = write(tmp_path, {"other.py": b"\xef\xbb\xbfprint(2)\r\n"}) / "other.py"
    before = contents(folder)
    assert graded(folder, other)["score"] == 12
    assert contents(folder) == before


@confined
@pytest.mark.slow
def test_a_whole_run_minimizes_and_hides_the_private_files(tmp_path, run):
    yaml = "grader: {direction: minimize, private: [answers]}\nagents: {runtime: claude_code, max_turns: 3}"
    folder = mit_folder(tmp_path, yaml, files={"answers/key.txt": "42"})
    agent = f"""
        seen = [sh("cat", {str(folder)!r} + name).stdout for name in ("/answers/key.txt", "/eval/grader.py")]
        report(seen=seen, test=coral("test")["status"])
        submit("print(9)"); submit("print(0.5)")
    """
    ended = run.complete("--task", folder, "-i", 2, *script(tmp_path, agent))
    assert [attempt["score"] for attempt in run.json("log", "--all")] == [0.5, 1.5, 9]
    assert run.reports("agent-1") == [{"seen": ["", ""], "test": "scored"}]
    assert (ended.stdout + ended.stderr).count("agents.max_turns") == 1


def test_a_task_from_another_package(tmp_path):
    good = mit_folder(tmp_path, "task: {description: Print more.}").rename(tmp_path / "printing")
    plugin = f"""
        from pathlib import Path
        from coral_plugin.api import hookimpl

        @hookimpl
        def coral_tasks():
            return [Path({str(good)!r}), Path("/nowhere/broken")]
    """
    files = {
        "more_tasks.py": plugin,
        "more_tasks-1.dist-info/METADATA": "Name: more-tasks\nVersion: 1",
        "more_tasks-1.dist-info/entry_points.txt": "[openevolve]\nmore-tasks = more_tasks",
    }
    env = {"PYTHONPATH": str(write(tmp_path / "site", files))}
    listed = command("coral", "tasks", env=env)
    assert "Print more." in listed.stdout and "circle_packing" in listed.stdout
    assert "broken is left out" in listed.stderr
    assert graded("printing", env=env)["score"] == 1.5
