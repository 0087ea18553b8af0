"""What an agent is told and can keep, and how it finishes."""

import pytest

from support.folders import write
from support.runs import command, make_project, script


@pytest.mark.slow
def test_the_first_prompt_says_where_the_agent_stands(run, tmp_path):
    repo = write(tmp_path / "repo", {"main.py": "# EVOLVE-BLOCK-START\nprint(17)", "AGENTS.md": "Use tabs."})
    command("coral", "init", tmp_path / "task", "--command", "python main.py", cwd=repo)
    run.complete(
        "--task", tmp_path / "task", "-i", 1, *script(tmp_path, "report(prompt=PROMPT); submit('print(1)')")
    )
    prompt = run.reports()[0]["prompt"]
    for words in ("The seed scores 17.", "| 17", "core", "Compilers:", "numpy", "do not bind", "AGENTS.md"):
        assert words in prompt


@pytest.mark.slow
def test_an_agents_temporary_folder_lasts_across_turns_and_resumes(run, tmp_path):
    agent = """
        import socket
        socket.socket(socket.AF_UNIX).bind(f"{os.environ['TMPDIR']}/pymp-{time.time()}")
        with open(f"{os.environ['TMPDIR']}/turns", "a") as file:
            file.write(".")
        submit(os.path.getsize(file.name))
    """
    run.folder = tmp_path / ("long name " * 12) / "out"
    run.complete(*make_project(tmp_path), "-i", 2, *script(tmp_path, agent))
    assert run.json("resume", "--iterations", 1)["best"] == 3


@pytest.mark.slow
def test_a_reply_says_what_is_new_once_and_reflects_only_where_there_is_something_to_learn(run, tmp_path):
    with run.seated(*make_project(tmp_path), "-i", 5, agents=2):
        run.submit(5, "agent-2", title="a wider net")
        run.ask("agent-2", "notes", "add", "nets", "Wider is better.")
        write(run.workspace("agent-2"), {".coral/skills/plot/SKILL.md": "Plots it."})
        replies = [run.submit(value) for value in (1, 1, 2)]
        assert "Plots it." in run.ask("agent-1", "skills", "plot")["body"]
        replies.append(run.submit(3))
    news = "New since your last result: agent-2's best 5 (#1 a wider net); notes nets.md; skills plot."
    assert [reply["news"] for reply in replies] == [news, "", "", ""]
    reflects = ["reflect" in [beat["name"] for beat in reply["heartbeats"]] for reply in replies]
    assert reflects == [True, False, True, False]
    assert (
        "Wider is better." in run.coral("notes", "nets").stdout
        and "Plots it." in run.coral("skills", "plot").stdout
    )


STOPS = """
    report(prompt=PROMPT)
    if coral("show", "best")["score"] < 9:
        submit(9)
"""


@pytest.mark.slow
def test_an_agent_that_stops_is_challenged_once_and_then_retired(run, tmp_path):
    done = run.complete(*make_project(tmp_path), *script(tmp_path, STOPS))
    assert ["Before you stop" in report["prompt"] for report in run.reports()] == [False, True]
    assert run.json("status")["state"] == "finished" and "agent-1 is done: it stopped" in done.stdout
    run.json("resume")
    assert len(run.reports()) == 4


@pytest.mark.slow
def test_keep_going_retires_nobody(run, tmp_path):
    agent = 'report(said=coral("done", "enough")); submit(time.time())'
    run.complete(*make_project(tmp_path), "-i", 3, "--set", "keep_going=true", *script(tmp_path, agent))
    assert run.json("status")["evaluations"] == 3 and "keep_going" in run.reports()[0]["said"]["error"]


@pytest.mark.slow
def test_coral_done_says_what_it_saved_and_the_run_gives_the_reasons(run, tmp_path):
    with run.seated(*make_project(tmp_path), agents=2) as process:
        run.submit(1)
        assert not run.ask("agent-1", "done", "It is optimal.")["retired"]
        run.submit(2)
        assert not run.ask("agent-1", "done", "Now it is.")["retired"]
        (run.workspace() / "program.py").write_text("X = 3")
        saved = run.ask("agent-1", "done", "The bound is 2.")["saved"]
        for _ in range(2):
            run.ask("agent-2", "done", "I agree.")
        assert process.wait(60) == 0
    assert all(
        words in "; ".join(saved)
        for words in ("notes/done/agent-1.md", "#2 is the best", "unevaluated edits")
    )
    for said in (run.output.read_text(), run.coral("status").stdout):
        assert "agent-1 is done: The bound is 2." in said and "agent-2 is done: I agree." in said
