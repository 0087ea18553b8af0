import shlex
import sys
import threading
from dataclasses import replace

import psutil
import pytest

from coral_plugin.core.errors import UserError
from coral_plugin.core.models import Model, Profile
from coral_plugin.runtimes.acp import AcpRuntime, OpenCodeRuntime
from coral_plugin.runtimes.base import Ended, Opened, Ran, Retrying, Said
from coral_plugin.sandbox import landlock
from support import acp_agent
from support.api_turns import launch_in, only
from support.model_server import KEY
from support.runs import wait_until

SCRIPTED = Profile("acp", command=shlex.join([sys.executable, acp_agent.__file__]))


def turn(folder, prompt, profile=SCRIPTED, **changes):
    return list(AcpRuntime().start(launch_in(folder, profile, prompt=prompt, **changes)).events())


def test_a_turn_reports_its_tools_and_words(tmp_path):
    opened, *rest = turn(tmp_path, "run: echo $CORAL_WAIT")
    assert rest == [Ran("bash", "echo $CORAL_WAIT", "96"), Said("prompt 1"), Ended("finished", "prompt 1")]
    assert "THE RULES" in (tmp_path / "workspace" / f".{opened.session}").read_text()


def test_resume_neither_repeats_the_instructions_nor_reports_the_replay(tmp_path):
    opened = turn(tmp_path, "one")[0]
    assert turn(tmp_path, "two", resume=opened.session) == [
        opened,
        Said("prompt 2"),
        Ended("finished", "prompt 2"),
    ]
    assert (tmp_path / "workspace" / f".{opened.session}").read_text().count("THE RULES") == 1


@pytest.mark.slow
def test_a_lost_session_starts_afresh_and_says_so(tmp_path):
    events = turn(tmp_path, "one", resume="gone")
    assert "afresh" in only(Retrying, events)[0].reason
    assert only(Opened, events) != [Opened("gone")]
    assert events[-1] == Ended("finished", "prompt 1")


@pytest.mark.parametrize(("research", "output"), [(False, "reject_once"), (True, "page")])
def test_fetching_needs_research(tmp_path, research, output):
    assert only(Ran, turn(tmp_path, "fetch: echo page", research=research))[0].output == output


@pytest.mark.skipif(not landlock.abi(), reason="needs Landlock")
def test_the_program_is_confined(tmp_path):
    turn(tmp_path, "run: touch inside ../outside")
    assert (tmp_path / "workspace" / "inside").exists()
    assert not (tmp_path / "outside").exists()


def test_a_named_key_reaches_the_program_and_no_event(tmp_path):
    profile = replace(SCRIPTED, model=Model(api_key=KEY, key_variable="MY_KEY"))
    assert only(Ran, turn(tmp_path, "run: echo $MY_KEY", profile))[0].output == "[key]"


@pytest.mark.parametrize(
    ("command", "prompt", "outcome", "words"),
    [
        (SCRIPTED.command, "error: -32000", "fatal", "log in"),
        (SCRIPTED.command, "error: -32603", "failed", "scripted error"),
        (SCRIPTED.command, "exit: 3", "failed", "scripted exit"),
        ("no-such-program", "", "fatal", "not found"),
        ("echo hello", "", "failed", "Does it speak"),
        (
            """read x; echo '{"jsonrpc":"2.0","id":0,"result":7}'; cat >/dev/null""",
            "",
            "failed",
            "does not follow",
        ),
    ],
)
@pytest.mark.slow
def test_failures_name_their_cause(tmp_path, command, prompt, outcome, words):
    ending = turn(tmp_path, prompt, Profile("acp", command=command))[-1]
    assert ending.outcome == outcome
    assert words in ending.message


def test_stop_leaves_no_process(tmp_path):
    before = set(psutil.Process().children(recursive=True))
    session = AcpRuntime().start(launch_in(tmp_path, SCRIPTED, prompt="run: touch started; sleep 1000"))
    seen = set()

    def stop_once_started():
        wait_until((tmp_path / "workspace" / "started").exists)
        seen.update(set(psutil.Process().children(recursive=True)) - before)
        session.stop()

    threading.Thread(target=stop_once_started).start()
    assert list(session.events())[-1] == Ended("finished")
    assert len(seen) >= 3
    assert not any(process.is_running() for process in seen)


def test_checks_say_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match="--agent-command"):
        AcpRuntime().check(Profile("acp"))
    with pytest.raises(UserError, match="npm install"):
        OpenCodeRuntime().check(Profile("opencode"))
