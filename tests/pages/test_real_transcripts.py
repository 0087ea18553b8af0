"""The pages of runs by the real Claude Code, Codex and OpenCode. The model is scripted, so they show wiring only."""

import re
import time

import pytest

from support.loopback_only import ran_without_network
from support.model_server import (
    KEY,
    Hang,
    ModelServer,
    Say,
    Shell,
    in_order,
    scrubbed_environment,
    steps,
    usage_limit,
)
from support.pages import watching
from support.runs import Run, make_project, wait_until
from support.seats import MODELS, each

expect = pytest.importorskip("playwright.sync_api").expect

EVALUATE = "echo 'X = {0}' > program.py && coral eval -m 'try {0}'"


def seated(runtime, server, tmp_path):
    """A run and its arguments."""
    options = [*make_project(tmp_path), "--runtime", runtime, "--agents", 1]
    if runtime == "opencode":
        run = Run(tmp_path / "out", {"OPENAI_API_KEY": KEY})
        return run, [*options, "--model", "gpt-4o", "--api-base", server.api_base]
    return Run(tmp_path / "out", scrubbed_environment(tmp_path / "user", server)), [
        *options,
        "--model",
        MODELS[runtime],
    ]


@each("claude-code", "codex", "opencode")
def test_a_transcript_and_the_dollars_axis(request, runtime, tmp_path):
    if ran_without_network(request):
        return
    visit = request.getfixturevalue("visit")
    has_a_subscription = runtime != "opencode"
    # OpenCode's last command may be recorded only once the request after it has been answered.
    ends_its_turn = in_order(Say("That is all."), Hang())
    script = steps(
        Shell(EVALUATE.format(1)),
        Shell(EVALUATE.format(2), text="Having reflected, I go on."),
        (lambda asked: usage_limit(asked, int(time.time()) + 3600)) if has_a_subscription else ends_its_turn,
    )
    with ModelServer(script) as server:
        run, options = seated(runtime, server, tmp_path)
        with run.started(*options), watching(visit, run.folder, "#/agents") as go:
            entries = visit.main.locator(".transcript li")
            for _ in visit.each_width():
                expect(entries.filter(has_text=EVALUATE.format(2))).to_contain_text("#2")
            oldest_first = "\n".join(reversed(entries.all_text_contents()))
            assert re.search(
                "prompt.*#1 try 1.*reflect after #1.*Having reflected.*#2 try 2", oldest_first, re.DOTALL
            )
            visit.press("Tools")
            expect(entries).to_have_count(2)
            entries.last.locator("summary").click()
            expect(entries.last.locator("pre").last).to_contain_text("improved 1")

            go("#/overview?x=dollars")
            expect(visit.main.locator(".chart")).to_contain_text("US dollars spent")
            spent = [
                float(text) for text in visit.main.locator(".chart path.axis + text").all_text_contents()[:-1]
            ]
            assert 0 < max(spent) <= run.json("status")["cost_usd"]
            if has_a_subscription:
                expect(visit.page.locator("header .badge")).to_have_text("waiting for a limit")
                expect(visit.card("Agents")).to_contain_text("Waiting for a usage limit, until")
    wait_until(lambda: not run.processes())
