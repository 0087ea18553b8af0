"""Runs the README's ways in. The model is scripted, so this shows that the commands work, not how well one searches."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.model_server import KEY, ModelServer, Shell, steps
from support.runs import clean_environment

ROOT = Path(__file__).parents[2]
REPOSITORY = {
    "mylib/__init__.py": "STEPS = 9\n\n\ndef double(x):\n    return 2 * x\n",
    "test_mylib.py": "from mylib import double\n\n\ndef test_double():\n    assert double(2) == 4\n",
    "bench.py": "import mylib\n\nprint('score:', mylib.STEPS)\n",
}
pytestmark = pytest.mark.slow


def block_with(words):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    (block,) = [block for block in blocks if words in block]
    return block


def shell(script, folder, **environment):
    done = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=folder,
        env=clean_environment(**environment),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_an_openevolve_project(tmp_path):
    project = shutil.copytree(ROOT / "examples/parabola", tmp_path / "project")
    shell(block_with("initial_program.py").replace("--max-cost", "--iterations 4 --max-cost"), project)
    assert (project / "openevolve_output/best/best_program.py").exists()


def test_your_own_repository(tmp_path):
    repository = tmp_path / "repository"
    (repository / "mylib").mkdir(parents=True)
    for name, text in REPOSITORY.items():
        (repository / name).write_text(text)
    shell("git init && git config user.name Test && git config user.email test@example.invalid", repository)
    shell("git add . && git commit -m Start", repository)

    improve = Shell("sed -i 's/STEPS = 9/STEPS = 3/' mylib/__init__.py && coral eval -m 'Fewer steps'")
    with ModelServer(steps(improve)) as server:
        brief_and_local = f"--agents 1 --iterations 1 --api-base {server.api_base} --model"
        shell(block_with("coral init").replace("--model", brief_and_local), repository, OPENAI_API_KEY=KEY)
    shell(block_with("coral explain").replace("coral ui", "coral status"), repository)

    assert shell("git status --short", repository) == ""
    branch = shell("git branch --list 'coral/*'", repository).strip()
    assert "STEPS = 3" in shell(f"git show {branch}:mylib/__init__.py", repository)
