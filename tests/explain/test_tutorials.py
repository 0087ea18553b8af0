"""Runs the tutorials' own commands. The model is scripted, so this shows that they work, not how well one searches."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import sqlparse_edits
from support.model_server import KEY, ModelServer, Say, Shell, steps
from support.runs import clean_environment

ROOT = Path(__file__).parents[2]
IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in {"NAME": "Test", "EMAIL": "test@example.invalid"}.items()
}
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)


def shell(script, folder, **environment):
    """pip keeps this machine's own settings, which say where packages come from."""
    for_pip = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    done = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=folder,
        env=clean_environment(**for_pip, **IDENTITY, **environment),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def edit(step, title):
    source = Path(sqlparse_edits.__file__).read_text()
    return Shell(f"python - {step} <<'END'\n{source}END\ncoral eval -m '{title}'")


def scripted_model(request):
    """One agent makes the changes. The other makes a mistake, which the gate catches."""
    if not request.tools:
        return Say("done")
    if "You are agent-2," in request.system:
        give_up = Shell(
            "coral revert && coral eval -m 'Go back' && coral done Skipping matches is a dead end"
        )
        return steps(edit("break_it", "Skip all matching"), give_up)(request)
    return steps(
        edit("skip_patterns", "Lex a space without trying each pattern"),
        edit("tidy", "Tidy names and comments"),
        edit("walk_directly", "Compare types before matching a token"),
        Shell("coral done No idea is left"),
    )(request)


def without_numbers(text):
    """Counts of calls differ between versions of Python, and two agents' attempts come in either order."""
    return re.sub(r" +", " ", re.sub(r"\d[\d,.]*", "N", text)).strip()


def test_from_a_library_to_a_merged_change(tmp_path):
    with ModelServer(scripted_model) as server:
        model = {"OPENAI_API_KEY": KEY, "API_BASE": server.api_base, "MODEL": "gpt-4o"}
        printed = shell("".join(blocks("tutorial.md", "sh")), tmp_path, **model)
    (tmp_path / "printed").write_text(printed)
    explained = json.loads(shell("coral explain --json --run sqlparse-run", tmp_path))
    assert explained["score"] < 0.95 * explained["seed_score"]
    assert "invalid" in printed

    shell("git clone --quiet --branch fewer-calls sqlparse-0.5.3 clone", tmp_path)
    clone = tmp_path / "clone"
    assert int(re.search(r"(\d+) passed", shell("python -m pytest -q", clone))[1]) > 400
    assert float(shell("python bench.py", clone).split()[-1]) == explained["score"]
    changed = shell("git diff --name-only HEAD^", clone).split()
    assert changed == ["bench.py", "sqlparse/lexer.py", "sqlparse/sql.py"]
    assert "Tidy" not in shell("git log -1", clone)
    assert "`python -m pytest -q -x` passes." in (tmp_path / "pull-request.md").read_text()
    assert without_numbers(blocks("tutorial.md", "text")[0]) in without_numbers(printed)


def test_from_an_openevolve_project_to_a_patch(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shell("".join(blocks("tutorial-openevolve.md", "sh")), tmp_path)
    project = tmp_path / "my-parabola"
    best = json.loads(shell("coral show best --json", project))["score"]
    score = (
        "python -c \"import evaluator; print(evaluator.evaluate('initial_program.py')['combined_score'])\""
    )
    assert (
        float(shell(score, project)) == best > json.loads(shell("coral show seed --json", project))["score"]
    )
