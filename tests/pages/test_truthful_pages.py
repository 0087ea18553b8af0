"""The pages say what is so: of a killed run, of notes, and of runs that cannot fairly be compared."""

import pytest

from coral_plugin.run.opening import sole_writer
from coral_plugin.store.layout import RunFolder
from support.folders import write
from support.pages import reported, watching
from support.runs import make_project, wait_until
from support.written_runs import written_run

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

HUB = {
    "notes/steps.md": "1. a\n```\nx\n```\n2. sk-learn-style-boosting\n\nwords\n\n3. c\n4. d\n",
    "notes/lines.txt": "one *\n  two *\n",
    "notes/inherited/old.md": "# From before\n",
    "skills/sweep/SKILL.md": "---\ndescription: Sweeps a constant.\n---\nRun it.\n",
    "skills/sweep/scripts/sweep.py": "print('swept')\n",
}


def test_a_live_run_its_notes_and_its_kill(visit, run, tmp_path):
    with run.seated(*make_project(tmp_path)) as process, watching(visit, run.folder) as go:
        first = run.submit(1, title="first")
        write(run.folder / "hub", HUB)
        for _ in visit.each_width():
            go("#/agents")
            expect(visit.main.locator(".transcript .kind")).to_have_text(["heartbeat", "attempt"])
            go("#/knowledge/notes/steps.md")
            assert visit.main.locator("ol").evaluate_all("lists => lists.map((list) => list.start)") == [
                1,
                2,
                3,
            ]
            expect(visit.main.locator(".prose")).to_contain_text("sk-learn-style-boosting")
            go("#/knowledge/notes/lines.txt")
            assert visit.main.locator(".prose").inner_text().rstrip() == "one *\n  two *"
            expect(visit.main.locator(".shelf h2")).to_have_text(["2 notes", "2 skills", "1 inherited note"])
            visit.main.get_by_role("link", name="From before").click()
            expect(visit.main.locator("article")).to_contain_text("inherited from an earlier run")
            visit.main.get_by_role("link", name="Sweeps a constant.").click()
            expect(visit.main.locator("article")).to_contain_text("Sweeps a constant.")
            visit.main.get_by_role("link", name="scripts/sweep.py").click()
            expect(visit.main.locator(".listing")).to_contain_text("print('swept')")
        for name, title in {"seed": "#0", first["id"]: "#1 first"}.items():
            go(f"#/attempt/{name}")
            expect(visit.main.locator(".headline h2")).to_contain_text(title)

        run.submit("import time\ntime.sleep(100)\n", wait=0.1)
        go("#/attempt/2")
        expect(visit.card("Feedback")).to_contain_text("It is being graded.")
        process.kill()
        for _ in visit.each_width():
            expect(visit.card("Feedback")).to_contain_text("It waits for a resume")
        visit.tab("Overview")
        expect(visit.main.locator(".tiles")).to_contain_text("1 waiting for a resume")
    wait_until(lambda: not run.processes())


def test_a_best_that_status_doubts_is_doubted_and_a_withdrawn_score_is_marked(visit, run, tmp_path):
    with run.seated(*make_project(tmp_path)):
        for score in (1, 3, 2):
            run.submit(score)
        assert run.coral("reject", 2, "--reason", "It cheats!").returncode == 0
    assert run.coral("audit").returncode == 0
    [doubt] = run.json("status")["cautions"]
    report, notices = reported(run.folder, tmp_path / "report.html").as_uri(), visit.main.locator(".notice")
    for place in ("#/attempt/best", "#/overview"):
        visit.open(report, place)
        expect(notices).to_contain_text([f"The best deserves a look: {doubt}.", "The score repeats."])
    expect(visit.card("Agents")).to_contain_text("The agents of external were not confined.")
    visit.open(report, "#/attempt/2")
    expect(notices).to_have_text("Rejected: It cheats! It had scored 3.")
    visit.open(report, "#/agents?show=attempt")
    expect(visit.main.locator(".transcript .links")).to_have_text(
        ["#3 tryregressed2", "#2 tryimproved3now rejected", "#1 tryimproved1"]
    )
    with watching(visit, run.folder, "#/attempt/1") as go:
        expect(notices).to_contain_text("The score holds up.")
        with sole_writer(RunFolder(run.folder)) as (record, _):
            unmeasured = {"score": None, "error": None, "held_out": None, "holds": True, "reason": ""}
            record.add_fact("audit", None, 1, isolated=0.5, **unmeasured)
        go("#/attempt/1")
        expect(notices).to_have_text("Only isolation was checked. In a process of its own: 0.5.")


def test_a_comparison_lets_the_reader_pick_the_task_and_names_no_unfair_winner(visit, tmp_path):
    def write_run(name, score, **how):
        with written_run(tmp_path / "runs" / name, **how) as run:
            run.agent("a")
            run.attempt(0, "seed", None, 1)
            run.attempt(1, "a", 0, score)

    for seed in range(4):
        write_run(f"rich-{seed}", 90 + seed, strategy="board", iterations=900, seed=seed)
        write_run(f"poor-{seed}", 10 + seed, strategy="fixed", iterations=9, seed=seed)
    write_run("another", 5, grader="another")
    write(tmp_path / "runs/damaged", {"private/record.sqlite": "garbage" * 99})
    with watching(visit, tmp_path / "runs") as go:
        for _ in visit.each_width():
            go("#/comparison")
            assert visit.column("Differences", "Verdict") == ["no conclusion: unequal budgets"]
            assert visit.cells("Differences", "Verdict").locator("strong").count() == 0
            assert visit.column("Arms", "Arm") == ["fixed", "board"]
            expect(visit.main.locator(".notice")).to_contain_text("The run 'damaged' cannot be read")
            assert visit.cut_off() == []
            visit.main.get_by_label("Task").select_option("toy (grader 2)")
            expect(visit.cells("Arms", "Arm")).to_have_text(["coral"])
