"""An attempt's files, and all that qualifies its score."""

import shlex

import pytest

from coral_plugin.run.opening import sole_writer
from coral_plugin.store.layout import RunFolder
from support.folders import write
from support.pages import SCRIPT, reported, watching
from support.runs import Run, command

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect

BENCH = """
import os, pathlib, work
pathlib.Path(os.environ["CORAL_ARTIFACTS"], "curve.csv").write_text("step,loss")
print("peak_mb: 1")
print("score:", work.X)
"""
GATE = "python -c 'import work; assert work.X < 50, \"too large\"'"
PROGRAM = "# The first line.\n" + "\n" * 20 + "X = {}\n"


def suggested(visit, card, cwd=None):
    """Runs the command that the card offers, as copied."""
    done = command(*shlex.split(visit.copied(visit.card(card).locator(".command button"))), cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_live_attempt_can_be_read_whole_and_taken_away(visit, tmp_path):
    repo, run = (
        write(tmp_path / "repo", {"bench.py": BENCH, "work.py": PROGRAM.format(1)}),
        Run(tmp_path / "a run"),
    )
    for words in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=a", "-c", "user.email=a@a.invalid", "commit", "-qm", "a"],
    ):
        assert command("git", *words, cwd=repo).returncode == 0
    made = command(
        "coral", "init", tmp_path / "task", "--command", "python bench.py", "--gate", GATE, cwd=repo
    )
    assert made.returncode == 0, made.stderr
    with run.seated("--task", tmp_path / "task"):
        run.submit(PROGRAM.format(2), program="work.py")
        write(run.workspace(), {"a_table.txt": "row\n" * 3100})
        best = run.submit(PROGRAM.format(3), program="work.py")
        run.submit(PROGRAM.format(99), program="work.py")
        with watching(visit, run.folder) as go:
            for _ in visit.each_width():
                go(f"#/attempt/{best['id'][:8]}?base=seed")
                expect(visit.card("Changes").locator("h3")).to_have_text(
                    ["work.py+1−1", "a_table.txt+3100−0"]
                )
                program = visit.card("Program")
                program.locator("summary").click()
                expect(program.get_by_text("# The first line.")).to_be_visible()
                assert visit.copied(program.get_by_role("button", name="Copy", exact=True)) == PROGRAM.format(
                    3
                )
                program.get_by_label("Which file").select_option("bench.py")
                expect(program).to_contain_text("CORAL_ARTIFACTS")
                assert visit.saved(program.get_by_role("button", name="Download")).decode() == BENCH
                expect(visit.card("Gates and constraints")).to_contain_text(f"{GATE}passed")
                expect(visit.card("Artifacts")).to_contain_text("step,loss")
            assert "-X = 1\n+X = 3" in suggested(visit, "Changes")
            suggested(visit, "Program", cwd=repo)
            assert command(
                "git", "show", f"coral/{best['id'][:8]}:work.py", cwd=repo
            ).stdout == PROGRAM.format(3)
            assert run.coral("reject", "best", "--reason", f"It cheats {SCRIPT}").returncode == 0
            expect(visit.main.locator(".notice")).to_have_text(
                f"Rejected: It cheats {SCRIPT}. It had scored 3."
            )
            go("#/attempt/3")
            expect(visit.card("Gates and constraints")).to_contain_text(f"{GATE}failed")
            expect(visit.main.locator(".notice")).to_have_text("It builds on #2, which was rejected.")
            go("#/attempts?order=failed")
            expect(visit.main.locator(".remark")).to_contain_text(
                ["AssertionError: too large", "Rejected: It cheats"]
            )


def test_a_report_shows_intervals_a_judge_and_an_explanation(visit, copied, tmp_path):
    with sole_writer(RunFolder(copied.folder)) as (record, _):
        record.annotate(3, judged_by="some-model", score_interval=[2.5, 3.5], timings=8)
    assert copied.coral("explain", "1").returncode == 0
    visit.open(reported(copied.folder, tmp_path / "report.html").as_uri())
    expect(visit.main.locator(".tile").first).to_contain_text("3model's#3")
    expect(visit.main.locator(".tile").first).to_contain_text("between 2.5 and 3.5")
    visit.tab("Attempts")
    assert visit.cells("5 attempts", "Score").all_text_contents() == ["3model's", "2", "1", "0", "–"]
    visit.main.get_by_role("searchbox").fill("traceback")
    expect(visit.cells("1 attempt", "#")).to_have_text("2")
    visit.page.evaluate("location.hash = '#/attempt/best'")
    visit.arrive("attempt")
    for _ in visit.each_width():
        expect(visit.main.locator(".notice").first).to_have_text(
            "A model, some-model, gave all or part of this score."
        )
        expect(visit.fact("Interval")).to_have_text("2.5 to 3.5, from 8 gradings")
        expect(visit.card("Explanation")).to_have_count(0)
        assert visit.saved(visit.main.get_by_role("button", name="Download")) == b"X = 3\n"
    visit.page.evaluate("location.hash = '#/attempt/1'")
    explanation = visit.card("Explanation")
    for _ in visit.each_width():
        expect(explanation.locator("p.description")).to_contain_text("it scores 1 against the seed's 0")
        expect(visit.cells("Explanation", "Where")).to_have_text(f"program.py:1#1 {SCRIPT} by agent-1")
        assert [visit.column("Explanation", name) for name in ("Effect", "Needed")] == [["+1"], ["yes"]]
    commit = visit.fact("Commit").inner_text()
    expect(explanation.locator(".command")).to_contain_text(f"coral export {commit} --minimal")
    expect(explanation.locator(".prose")).to_be_hidden()
    explanation.locator("summary").click()
    expect(explanation.locator(".prose pre")).to_contain_text(f"+X = 1  # {SCRIPT}", use_inner_text=True)
