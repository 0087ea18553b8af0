"""A mistake gives one line that names it, and changes nothing."""

import pytest

from support.runs import command, make_project


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refusal(run, *arguments, status=2):
    before = contents(run.folder.parent)
    done = run.complete(*arguments, expect=status)
    assert contents(run.folder.parent) == before
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("missing", ["program.py", "evaluator.py", "config.yaml"])
def test_a_missing_file(run, tmp_path, missing):
    project = make_project(tmp_path, config="")
    (tmp_path / "project" / missing).unlink()
    assert missing in refusal(run, *project)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("coral: {agnets: 2}", ["config.yaml", "agnets", "'agents'"]),
        ("coral: {sharing: {note: false}}", ["note", "'notes'"]),
        ("llm: {primary_model: gpt-4o, api_base: 'https://model.invalid/v1'}", ["OPENAI_API_KEY"]),
        ("llm: {primary_model: gpt-4o, api_base: 'https://model.invalid', api_key: '${MINE}'}", ["MINE"]),
    ],
)
def test_a_mistake_in_the_config(run, tmp_path, config, words):
    message = refusal(run, *make_project(tmp_path, config=config))
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--agents", "0"], "agents"),
        (["--iterations", "-1"], "iterations"),
        (["--max-cost", "nan"], "max_cost"),
        (["--runtime", "tunr"], "'tuner'"),
        (["--runtime", "command"], "--agent-command"),
        (["--strategy", "bord"], "'board'"),
        (["--evaluator-args", "[1]"], "JSON object"),
        (["--checkpoint", "nowhere"], "nowhere"),
        (["--task", "circle_packing"], "either"),
    ],
)
def test_a_mistake_in_the_options(run, tmp_path, options, word):
    assert word in refusal(run, *make_project(tmp_path), *options)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"program": "import absent_module\nX = 1"}, "absent_module"),
        ({"evaluator": "import absent_module"}, "absent_module"),
        ({"evaluator": "def evaluate(path): open('absent.csv')"}, "absent.csv"),
        (
            {"evaluator": """def evaluate(path): return {"score": 0, "error": "No module named 'absent'"}"""},
            "absent",
        ),
    ],
)
def test_a_seed_that_lacks_something_stops_the_run_before_any_agent(run, tmp_path, files, cause):
    assert cause in refusal(run, *make_project(tmp_path, **files), status=1)


def test_an_evaluator_with_no_evaluate(run, tmp_path):
    assert "evaluate()" in refusal(run, *make_project(tmp_path, evaluator="def score(path): ..."))


def test_an_output_that_holds_another_run(run, tmp_path):
    project = make_project(tmp_path)
    run.complete(*project, "-i", 1)
    attempts = run.attempts()
    done = run.complete(*project, expect=2)
    assert "holds another run" in done.stderr and len(done.stderr.splitlines()) == 1
    assert run.attempts() == attempts


def test_an_output_that_holds_a_stock_run(run, tmp_path):
    (run.folder / "best").mkdir(parents=True)
    (run.folder / "best/best_program.py").write_text("precious")
    assert "--checkpoint" in refusal(run, *make_project(tmp_path))


@pytest.mark.parametrize(
    ("argv", "word"),
    [(["coral", "lgo"], "'log'"), (["coral", "log"], "--run"), (["coral", "eval", "-m", "x"], "coral join")],
)
def test_a_command_in_the_wrong_place(tmp_path, argv, word):
    done = command(*argv, cwd=tmp_path)
    assert done.returncode == 2 and word in done.stderr
