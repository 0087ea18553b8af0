import shutil

import pytest

from support.pages import CONFIG, EVALUATOR, NOTE, OFFLINE, SCRIPT, Visit
from support.runs import Run, make_project, wait_until


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A real run whose agents put markup in all that they write. Its scores are 0, 1, failed, 3 and 2."""
    folder = tmp_path_factory.mktemp("finished")
    run = Run(folder / "runs/first")
    project = make_project(folder, evaluator=EVALUATOR, config=CONFIG)
    with run.seated(*project, "-i", 4, agents=2) as process:
        (run.folder / "hub/notes").mkdir(exist_ok=True)
        (run.folder / "hub/notes/markup.md").write_text(NOTE)
        (run.folder / "hub/notes/plain.md").write_text("# Cooling\n\nSlow **annealing** helps.\n")
        first = run.submit(f"X = 1  # {SCRIPT}\n", title=SCRIPT)
        run.submit(f"raise ValueError({SCRIPT!r})\n", title="broken")
        (run.workspace("agent-2") / "program.py").write_text("X = 3\n")
        run.ask("agent-2", "eval", "-m", "borrowed", "--inspired-by", first["id"])
        run.submit(2, "agent-2", title="worse")
        wait_until(lambda: process.poll() is not None)
    return run


@pytest.fixture
def copied(finished, tmp_path):
    """That run, to change."""
    return Run(shutil.copytree(finished.folder, tmp_path / "runs/copy", symlinks=True))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Any test that uses it fails on a console error, an outside request, or a script of an agent's that ran."""
    with browser.new_page(viewport={"width": 1280, "height": 900}) as page:
        visiting = Visit(page)
        yield visiting
        assert visiting.faults == []
