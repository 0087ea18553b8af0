"""The real OpenCode, against a scripted model and with no other network."""

import os
import shutil

import pytest

from coral_plugin.core.models import Profile
from coral_plugin.runtimes.acp import OpenCodeRuntime
from coral_plugin.runtimes.base import Ended, Opened, Ran, Spent
from support.api_turns import launch_in, model_at, only
from support.loopback_only import ran_without_network
from support.model_server import KEY, Fail, ModelServer, Shell, in_order, steps

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not shutil.which("opencode"), reason="OpenCode is not on PATH (npm install -g opencode-ai)"
    ),
]


def start(folder, server, **changes):
    return OpenCodeRuntime().start(launch_in(folder, Profile("opencode", model_at(server)), **changes))


def test_every_request_is_counted_and_the_key_stays_with_us(request, tmp_path):
    if ran_without_network(request):
        return
    skill = tmp_path / "skills" / "polish" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: polish\ndescription: Polishes constants.\n---\nNudge each one.\n")
    with ModelServer(steps(Shell("env"), Shell("touch inside ../outside"))) as server:
        events = list(start(tmp_path, server, skills=tmp_path / "skills").events())
        assert events[-1] == Ended("finished", "done")
        assert (
            [spent.usage.tokens for spent in only(Spent, events)] == [110] * len(server.requests) == [110] * 3
        )
        first = server.requests[0]
        assert "THE RULES" in first.system and "Polishes constants" in str(first.body)
        assert not {"webfetch", "websearch", "question"} & set(first.tools)
        shown = only(Ran, events)[0]
        assert (shown.tool, shown.input) == ("bash", "env")
        assert "CORAL_WAIT=480" in shown.output and KEY not in server.requests[-1].text
        assert (tmp_path / "workspace" / "inside").exists() and not (tmp_path / "outside").exists()

        server.script = in_order(Fail(429), Shell("true"), Fail(401))
        opened = only(Opened, events)[0]
        again = list(start(tmp_path, server, resume=opened.session, prompt="Go on.").events())
        assert only(Opened, again) == [opened]
        assert server.requests[-1].prompts == ["Begin.", "Go on."]
        assert again[-1].outcome == "fatal"
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and os.fsencode(KEY) in path.read_bytes()
    ]
