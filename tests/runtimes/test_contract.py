"""What every launched runtime must do. The model is scripted, so this shows wiring and not search quality."""

from dataclasses import replace

import pytest

from coral_plugin.core.errors import CoralError
from coral_plugin.core.records import Usage
from coral_plugin.runtimes.base import Ended, Fork, Ran, Retrying, Said, Spent
from coral_plugin.sandbox import landlock
from support.api_turns import only
from support.model_server import KEY, Fail, Hang, Say, Shell, Tokens, in_order, steps
from support.runs import wait_until
from support.seats import (
    RUNTIMES,
    Seat,
    each,
    files_with_key,
    processes_in,
    running,
    session_of,
    tokens_of,
)

WITH_A_MODEL = [name for name, runtime in RUNTIMES.items() if runtime.uses_model]
every_runtime = each(*RUNTIMES)
with_a_model = each(*WITH_A_MODEL)
that_can_fork = each(*(name for name, runtime in RUNTIMES.items() if runtime.can_fork))
that_can_be_steered = with_an_offline_shell = each("api", "claude-code", "codex")
confined = pytest.mark.skipif(landlock.abi() < landlock.NETWORK_ABI, reason="Landlock is missing or too old")


@pytest.fixture
def seat(runtime, model, tmp_path):
    return Seat(runtime, tmp_path / "run", model)


@confined
@every_runtime
def test_it_works_in_its_workspace_and_nowhere_else(seat, tmp_path):
    (seat.run / "grader.py").write_text("the answers")
    events = seat.turn(
        "echo edited > program.py; cat ../../grader.py > seen 2>&1; env > environment; "
        f"touch {tmp_path}/outside; setsid sleep 600 < /dev/null > /dev/null 2>&1 &"
    )
    assert events[-1].outcome == "finished"
    assert seat.read("program.py") == "edited\n"
    assert "grader.py" in seat.read("seen") and "the answers" not in seat.read("seen")
    assert not (tmp_path / "outside").exists()
    assert "TMPDIR=" in seat.read("environment")
    # A command may itself be a model's client, so it alone is given the user's keys.
    assert bool(files_with_key(seat.run)) == (seat.runtime.name == "command")
    assert not processes_in(seat.run)


@pytest.mark.slow
@every_runtime
def test_stop_ends_a_command_and_all_that_it_started(seat):
    session = seat.start("setsid sleep 600 & trap '' INT TERM; touch started; sleep 600")
    with running(session) as events:
        wait_until((seat.workspace / "started").exists)
        assert processes_in(seat.run)
        session.stop()
        assert isinstance(events.result(60)[-1], Ended)
    assert not processes_in(seat.run)
    # The request that gave the command was paid for.
    assert tokens_of(events.result()) == [110] * len(seat.server.served)


@every_runtime
def test_stop_before_the_start_does_nothing_more(seat):
    session = seat.start("touch started")
    session.stop()
    assert isinstance(list(session.events())[-1], Ended)
    assert not session.steer("Too late.")
    assert not (seat.workspace / "started").exists() and not seat.server.requests


@with_a_model
def test_events_tell_what_was_said_run_and_spent(seat, model):
    model.script = steps(
        Shell("echo wait=$CORAL_WAIT", text="Looking.", tokens=Tokens(300, 20, cache_read=4000)),
        Say("Finished.", tokens=Tokens(7, 5)),
    )
    events = seat.turn(prompt="Start, café.")
    assert events[-1] == Ended("finished", "Finished.")
    assert only(Said, events) == [Said("Looking."), Said("Finished.")]
    assert [(ran.input, ran.output.strip()) for ran in only(Ran, events)] == [
        ("echo wait=$CORAL_WAIT", "wait=480")
    ]
    name = seat.profile.model.name
    spent = [replace(spent.usage, cost_usd=None) for spent in only(Spent, events)]
    assert spent == [Usage(name, 300, 20, 4000), Usage(name, 7, 5)]
    first = model.requests[0]
    assert "THE RULES" in first.system and "Start, café." in first.prompts[-1]
    assert (first.model, first.key) == (name, KEY)
    assert not [tool for tool in first.tools if "web" in tool.lower()]


@with_a_model
def test_a_prompt_is_only_text(seat, model):
    seat.turn(prompt="/clear is only text.")
    assert "/clear is only text." in model.requests[0].prompts[-1]


@with_a_model
def test_no_request_follows_the_one_that_spent_the_budget(seat, model):
    session = seat.start(*["true"] * 6)
    spent = 0
    for event in session.events():
        if isinstance(event, Spent) and (spent := spent + 1) == 2:
            # A slow check of the budget gives an eager program its chance.
            assert not model.heard_more_than(2, within=0.5)
            session.stop()
    assert spent == len(model.requests) == 2


@each(*(name for name in WITH_A_MODEL if name != "opencode"))
def test_a_moved_run_resumes_and_counts_only_new_requests(seat, model, runtime, tmp_path):
    first = seat.turn("echo first turn")
    moved = Seat(runtime, seat.run.rename(tmp_path / "moved [1] é"), model)
    second = moved.turn("never", "pwd > place", resume=session_of(first), prompt="Go on.")
    assert second[-1].outcome == "finished", second
    assert session_of(second) == session_of(first)
    assert moved.read("place") == f"{moved.workspace}\n"
    assert "first turn" in model.requests[-1].results[0] and "Go on." in model.requests[-1].prompts[-1]
    assert tokens_of(first) == tokens_of(second) == [110, 110]


@each("opencode")
def test_a_conversation_that_cannot_move_starts_afresh(seat, model, runtime, tmp_path):
    first = seat.turn("true")
    moved = Seat(runtime, seat.run.rename(tmp_path / "moved"), model)
    second = moved.turn("pwd > place", resume=session_of(first))
    assert second[-1].outcome == "finished", second
    assert moved.read("place") == f"{moved.workspace}\n"


@with_a_model
def test_a_lost_conversation_starts_afresh(seat):
    events = seat.turn("touch worked", resume="0a1b2c3d-0000-4000-8000-000000000000")
    assert events[-1].outcome == "finished" and (seat.workspace / "worked").exists()


@that_can_fork
def test_a_fork_remembers_and_works_in_its_own_folder(seat, model, runtime):
    parent = session_of(seat.turn("echo the parent was here"))
    child = Seat(runtime, seat.run, model, "agent-2")
    events = child.turn("never", "touch mine", fork=Fork(parent, seat.home), instructions="NEW RULES")
    assert events[-1].outcome == "finished" and session_of(events) != parent
    assert (child.workspace / "mine").exists() and not (seat.workspace / "mine").exists()
    assert "the parent was here" in model.requests[-1].results[0] and "NEW RULES" in model.requests[-1].text
    assert tokens_of(events) == [110, 110]

    grandchild = Seat(runtime, seat.run, model, "agent-3")
    assert tokens_of(grandchild.turn(fork=Fork(session_of(events), child.home))) == [110]
    assert model.requests[-1].step == 2
    assert tokens_of(child.turn(resume=session_of(events), instructions="NEW RULES")) == [110]
    assert model.requests[-1].step == 2
    model.script = in_order("done")
    seat.turn(resume=parent)
    assert model.requests[-1].step == 1 and "NEW RULES" not in model.requests[-1].text


@that_can_be_steered
@pytest.mark.parametrize("during", [Shell("true"), Say("I am done.")], ids=["a tool call", "the last words"])
def test_a_message_in_mid_turn_reaches_the_model_once(seat, model, during):
    session = seat.start()

    def steered(request):
        wait_until(lambda: session.steer("Try hexagons."))
        return during

    model.script = in_order(steered, "done")
    events = list(session.events())
    assert events[-1] == Ended("finished", "done")
    assert model.requests[-1].text.count("Try hexagons.") == 1
    assert tokens_of(events) == [110] * len(model.requests)


@that_can_be_steered
def test_a_message_outlives_a_hang(seat, model):
    model.script = in_order(Hang())
    session = seat.start()
    with running(session) as events:
        model.wait_for()
        wait_until(lambda: session.steer("Try hexagons."))
        session.stop()
        conversation = session_of(events.result(60))
    assert not processes_in(seat.run)
    model.script = in_order("done")
    assert seat.turn(resume=conversation)[-1].outcome == "finished"
    assert model.requests[-1].text.count("Try hexagons.") == 1


@with_a_model
def test_a_bad_key_is_fatal_at_once_and_never_quoted(seat, model):
    model.script = in_order(Fail(401, f"Incorrect key {KEY}"))
    events = seat.turn()
    assert events[-1].outcome == "fatal" and "API_KEY" in events[-1].message
    assert len(model.requests) <= 2
    assert KEY not in str(events) and not files_with_key(seat.run)


@with_a_model
@pytest.mark.parametrize("status", [429, 529])
def test_a_busy_model_is_waited_for_or_reported(seat, model, status):
    model.script = in_order(Fail(status))
    session = seat.start()
    events = []
    for event in session.events():
        events.append(event)
        if isinstance(event, Retrying):
            model.script = in_order("done")
    assert events[-1].outcome == ("finished" if only(Retrying, events) else "busy")
    assert tokens_of(events) == [110] * len(model.served)


@confined
@with_an_offline_shell
@pytest.mark.parametrize("research", [False, True])
def test_the_shell_has_the_network_only_for_research(seat, model, research):
    port = model.url.rpartition(":")[2]
    seat.turn(f"(exec 3<> /dev/tcp/127.0.0.1/{port}) && touch online; touch tried", research=research)
    assert (seat.workspace / "tried").exists()
    assert (seat.workspace / "online").exists() == research


@pytest.mark.slow
@with_a_model
def test_ask_is_one_request_without_tools(seat, model):
    model.script = in_order("hexagons", Fail(401))
    answer, usage = seat.runtime.ask(seat.profile, "YOU LABEL", "Name it.", 120)
    assert (answer, usage.input_tokens, usage.output_tokens) == ("hexagons", 100, 10)
    (request,) = model.requests
    assert "YOU LABEL" in request.system and "Name it." in request.prompts[-1]
    # Codex always offers this one, and has no folder to apply it in.
    assert set(request.tools) <= {"apply_patch"}
    with pytest.raises(CoralError, match="401"):
        seat.runtime.ask(seat.profile, "YOU LABEL", "Name it.", 120)
