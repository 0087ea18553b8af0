"""What a strategy from outside can count on."""

import textwrap

import pytest

from support.runs import make_project, wait_until

PLUGIN = """
from dataclasses import replace
from coral_plugin.api import Strategy, hookimpl

class Mine(Strategy):
    name = "mine"
{}

@hookimpl
def coral_strategies():
    return [Mine]
"""


@pytest.fixture
def strategy(tmp_path):
    def arguments(methods):
        (tmp_path / "mine.py").write_text(PLUGIN.format(textwrap.indent(textwrap.dedent(methods), "    ")))
        return [*make_project(tmp_path), "--plugin", tmp_path / "mine.py", "--strategy", "mine"]

    return arguments


def agents(run):
    return {agent["name"]: agent for agent in run.json("status")["agents"]}


def test_those_that_it_seated_come_back_as_they_were(run, strategy):
    methods = """
    def graded(self, attempt):
        if attempt.seq == 1:
            critic = replace(self.run.plan.profiles[0], persona="You doubt everything.")
            self.run.seat("critic", critic, role="reviewer", parent=attempt)
            self.run.state.remember("critic", mood="sour")
    """
    with run.seated(*strategy(methods)) as process:
        first = run.submit(7)
        process.kill()
    (run.workspace("critic") / "CORAL.md").unlink()
    with run.resumed():
        wait_until((run.workspace("critic") / "CORAL.md").exists)
        assert "You doubt everything." in (run.workspace("critic") / "CORAL.md").read_text()
        assert run.submit(8, "critic")["parent"] == first["id"]
    critic = agents(run)["critic"]
    assert (critic["role"], critic["extra"]["mood"], critic["extra"]["origin"]) == (
        "reviewer",
        "sour",
        first["id"],
    )


def test_writing_extra_as_the_first_release_described_keeps_our_fields(run, strategy):
    methods = """
    def graded(self, attempt):
        self.run.team.update(attempt.agent, extra={"last": attempt.seq})
    """
    with run.seated(*strategy(methods)):
        run.submit(1)
        assert run.submit(2)["status"] == "improved" and run.ask("agent-1", "show", "best")["score"] == 2
    extra = agents(run)["agent-1"]["extra"]
    assert (extra["last"], extra["origin"]) == (2, run.attempts()[0]["id"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("state.put('spent', 0)", "Start it with the plugin's name"),
        ("state.remember(attempt.agent, origin='mine')", "a field of Agent"),
        ("seat('../elsewhere')", "cannot name an agent"),
    ],
)
def test_a_slip_that_would_spoil_the_record_ends_the_run_by_name(run, strategy, call, words):
    arguments = strategy(f"def graded(self, attempt):\n    self.run.{call}")
    done = run.complete(*arguments, "--agents", 1, "-i", 1, expect=1)
    assert words in done.stderr and run.attempts()[1]["status"] == "pending"
