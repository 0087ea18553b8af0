"""The board, a direction and the list of attempts, on live runs and at a laptop's and a phone's width."""

import re
import threading

import pytest

from support.boards import let_ideas_stand, verdict
from support.model_server import KEY, ModelServer, in_order
from support.pages import SCRIPT, play, reported, watching
from support.runs import make_project
from support.shepherd import SEATS, leading
from support.written_runs import written_run

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api").expect


def names(visit):
    return visit.cells("Directions", "Direction").locator("strong")


def test_the_table_sorts_and_a_direction_opens_with_what_the_commands_give(visit, run, tmp_path):
    with run.seated(*make_project(tmp_path), "--strategy", "board", agents=2):
        play(run, "agent-1", "small/steps?", 1.0, insight=f"learnt {SCRIPT}")
        play(run, "agent-2", "leaps", 5.0)
        play(run, "agent-1", "small/steps?", 1.0000004)
        run.ask("agent-2", "insight", "--on", "small/steps?", "It cannot pass 2.")
        with watching(visit, run.folder) as go:
            for _ in visit.each_width():
                go("#/board")
                expect(visit.card("Directions")).to_contain_text("Sorted by best score, the leader first.")
                expect(names(visit)).to_have_text(["leaps", "small/steps?", "NEW"])
                visit.press("Total credit")
                expect(visit.card("Directions")).to_contain_text("Sorted by total credit, highest first.")
                assert visit.column("Directions", "Total credit") == ["4e-7", "0", "–"]
                assert visit.column("Directions", "Yield")[0] == "2e-7"
                visit.press("Total credit")
                expect(names(visit)).to_have_text(["leaps", "small/steps?", "NEW"])
                assert visit.cut_off() == []
                names(visit).get_by_text("small/steps?").click()
                visit.arrive("direction")
                assert visit.column("2 attempts", "Credit") == ["0", "4e-7"]
                expect(visit.card("2 attempts")).to_contain_text(f"learnt {SCRIPT}")
                expect(visit.card("Findings")).to_contain_text("It cannot pass 2.agent-2")
            play(run, "agent-2", "small/steps?", 1.5)
            expect(visit.cells("Who worked on it", "Agent")).to_have_text(["agent-1", "agent-2"])
            workings = run.coral("board", "--explain", "small/steps?").stdout.strip()
            assert visit.main.locator("pre").text_content() == workings
            run.ask("agent-1", "claim", "leaps", "--method", "try a few of the larger steps in a row")
            go("#/knowledge")
            visit.main.get_by_role("link", name="directions").click()
            expect(visit.main.locator("output")).to_contain_text("HHI 0.62")
            assert "(HHI) is 0.62" in run.coral("board").stdout
            visit.resize(1280)
            assert visit.cells("Directions", "Claimed by").first.bounding_box()["width"] >= 150
    visit.open(reported(run.folder, tmp_path / "report.html").as_uri(), "#/board")
    names(visit).get_by_text("NEW").click()
    expect(visit.main.locator("pre")).to_contain_text("NEW has potential 0")


def test_pending_merged_and_relabelled_directions(visit, run, tmp_path):
    released = threading.Event()
    answers = in_order(
        verdict(mechanism="Climbs hills."),
        verdict("join", "climbing", merge={"ascent": "climbing"}, reason="It only climbs."),
        verdict("new", "guessing", mechanism="Guesses."),
    )
    with ModelServer(lambda request: released.wait(120) and answers(request)) as server:
        let_ideas_stand(server)
        config = f"llm: {{primary_model: scripted, api_base: '{server.api_base}', api_key: {KEY}}}"
        options = ("--strategy", "board", "--set", "board.verifier=llm")
        with run.seated(*make_project(tmp_path, config=config), *options, agents=2):
            for agent, direction, score in [
                ("agent-1", "climbing", 3),
                ("agent-2", "ascent", 2),
                ("agent-1", "climbing", 1),
            ]:
                play(run, agent, direction, score)
            with watching(visit, run.folder, "#/board") as go:
                expect(visit.card("Directions")).to_contain_text("Labels are by scripted. 3 labels pending.")
                expect(visit.main.locator("[data-state=provisional]")).to_have_count(2)
                released.set()
                expect(names(visit)).to_have_text(["climbing", "guessing", "NEW"])
                expect(visit.card("Directions")).not_to_contain_text(re.compile("pending|provisional"))
                go("#/direction/ascent")
                expect(visit.main.locator(".headline h2")).to_contain_text("climbing")
                expect(visit.fact("Merged into it")).to_have_text("ascent")
                expect(visit.card("2 attempts")).to_contain_text("It was claimed as “ascent”.")
                go("#/attempt/3")
                expect(visit.fact("Direction")).to_have_text("guessing")
                expect(visit.fact("Claimed as")).to_have_text("climbing")
                expect(visit.fact("Label")).to_have_text("By a model")


def test_a_live_shepherd_run_shows_who_is_at_work_and_its_whole_winning_line(visit, tmp_path):
    with leading(tmp_path / "out") as run:
        run.start(*make_project(tmp_path, "X = 5.0\n"), *SEATS, "--agents", 2)
        run.spawn("explorer")
        with watching(visit, run.folder, "#/board") as go:
            expect(visit.card("At work")).to_contain_text("agent-1 explorer")
            run.submit(2)
            run.ask("agent-1", "done", "It opens lower.")
            run.returned()
            run.spawn("optimizer", "agent-1")
            run.spawn("explorer")
            for _ in visit.each_width():
                expect(visit.cells("Directions", "At work")).to_have_text(
                    ["agent-2 optimizer", "agent-3 explorer"]
                )
            run.submit(9, "agent-2")
            go("#/lineage")
            assert visit.column("The winning line", "#") == ["2", "1", "0"]
            assert visit.column("The winning line", "Gain") == ["+7", "−3", "–"]
            # A Shepherd's directions are named after agents, so a phone must say which is which.
            label = "cell => getComputedStyle(cell, '::before').content"
            for name in ("Direction", "Agent"):
                assert name in visit.cells("The winning line", name).first.evaluate(label)
            go("#/attempt/2")
            expect(visit.fact("Gain")).to_have_text("+7")


def test_filters_are_exact_and_search_covers_feedback(visit, tmp_path):
    with written_run(tmp_path / "run") as run:
        run.attempt(0, "seed", None, 0)
        run.attempt(1, "agent-1", 0, 1, direction="big steps")
        run.attempt(2, "agent-13", 0, 2, direction="big steps twice")
        run.attempt(3, "agent-13", 0, None, "timeout", feedback="It took over 9 s.", direction="big steps")
        run.attempt(4, "agent-1", 0, 4, "improved", feedback="Corners overlap.", direction="big steps twice")

    def shows(*seqs):
        expect(visit.main.locator("td[data-label='#']")).to_have_text([str(seq) for seq in seqs])

    with watching(visit, tmp_path / "run") as go:
        for _ in visit.each_width():
            go("#/attempts")
            for query, seqs in {
                "agent-1": (4, 1),
                "agent-1 try": (4, 1),
                "OVERLAP twice": (4,),
                "big steps": (1, 3),
            }.items():
                visit.main.get_by_role("searchbox").fill(query)
                shows(*seqs)
            visit.press("Add the other 2 that mention these words")
            shows(4, 2, 1, 3)
            for label, value, seqs in [
                ("Direction", "big steps", (1, 3)),
                ("Agent", "agent-13", (3,)),
                ("Status", "improved", ()),
            ]:
                visit.main.get_by_label(label, exact=True).select_option(value)
                shows(*seqs)
            go("#/attempts?order=failed&agent=agent-13")
            expect(visit.main.locator(".remark")).to_have_text("It took over 9 s.")
