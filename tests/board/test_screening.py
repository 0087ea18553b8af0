"""A new idea is judged when it is claimed. The model is scripted."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from coral_plugin.store.layout import RunFolder
from support.boards import verdict
from support.model_server import Say
from support.runs import make_project, wait_until


@pytest.fixture
def project(tmp_path, model_config):
    return [*make_project(tmp_path, config=model_config), "--set", "board.verifier=llm"]


def claim(run, agent, name):
    return run.ask(
        agent, "claim", "--new", name, "--mechanism", f"works by {name}", "--method", f"try {name}"
    )


def repeats_the_first(request):
    idea = request.prompts[-1].partition("# Idea")[2]
    return (
        verdict("keep")
        if "guessing" in idea
        else verdict("join", "ascent" if "climbing" in idea else "climbing")
    )


@pytest.mark.slow
def test_of_two_that_come_together_one_is_told_and_may_choose_again(run, project, server):
    server.script = repeats_the_first
    with run.seated(*project, "--strategy", "board", agents=2):
        with ThreadPoolExecutor(2) as pool:
            answers = list(pool.map(claim, [run] * 2, ["agent-1", "agent-2"], ["climbing", "ascent"]))
        (late,) = [
            f"agent-{seat}" for seat, answer in enumerate(answers, 1) if "repeats" in answer.get("error", "")
        ]
        assert claim(run, late, "guessing")["direction"] == "guessing"
        assert len(run.json("board")["directions"]) == 2
    assert len(server.requests) == 2 and run.json("status")["tokens"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "refusals"), [(Say("No verdict."), 0), (verdict("join", "climbing"), 3)])
def test_a_model_that_fails_or_refuses_everything_keeps_nobody_from_work(
    run, project, server, answer, refusals
):
    server.script = lambda request: answer
    with run.seated(*project, "--strategy", "board", agents=2):
        claim(run, "agent-1", "climbing")
        answers = [claim(run, "agent-2", f"idea {number}") for number in range(refusals + 1)]
    assert ["error" in each for each in answers] == [True] * refusals + [False]


@pytest.mark.slow
def test_an_explorer_learns_only_that_an_idea_is_taken(run, project, server):
    server.script = repeats_the_first
    with run.started(
        *project, "--strategy", "shepherd", "--runtime", "external", "--set", "shepherd.led_by=user"
    ):
        wait_until(lambda: run.folder.exists() and RunFolder(run.folder).is_live())
        one, two = (run.json("shepherd", "spawn", "--role", "explorer")["agent"] for _ in range(2))
        assert claim(run, one, "climbing")["idea"] == "climbing"
        for repeat in ("Climbing", "ascent"):
            assert (
                claim(run, two, repeat)["error"]
                == "coral: Another Explorer has that idea. Claim one that differs in kind.\n"
            )
        assert claim(run, two, "guessing")["idea"] == "guessing"
