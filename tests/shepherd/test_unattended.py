"""`--strategy shepherd`: the plain policy, and an agent as the Shepherd."""

import pytest

from coral_shepherd.findings import MOST_CHARACTERS, passed_on
from coral_shepherd.policy import Choice, choose
from support.runs import make_project, script, wait_until

UNATTENDED = ("--strategy", "shepherd")
LED_BY_AGENT = (*UNATTENDED, "--set", "shepherd.led_by=agent")
HILL = "A, B = 1.5, 2.5\nX = -(A - 2.0) ** 2 - (B - 2.0) ** 2\n"


def board(new, **wanted):
    rows = [
        {"name": name, "best_seq": seq, "wanted": seats, "potential": seats / 10}
        for seq, (name, seats) in enumerate(wanted.items(), 1)
    ]
    return {"directions": rows, "new": {"wanted": new, "potential": new / 10}, "best": {"seq": 9}}


@pytest.mark.parametrize(
    ("standing", "working", "explorers", "refined", "expected"),
    [
        (board(4), {}, 0, [], Choice("explorer", 0)),
        (board(3, a=1), {}, 5, [], Choice("explorer", 9)),
        (board(1, a=1, b=2), {}, 4, [], Choice("optimizer", 2)),
        (board(0, a=1, b=2), {"b": 2}, 4, [2], Choice("optimizer", 1)),
        (board(0, a=4), {"a": 1}, 4, [1], Choice("explorer", 1)),
    ],
)
def test_the_policy_fills_the_largest_shortfall(standing, working, explorers, refined, expected):
    assert choose(standing, working, explorers, refined.__contains__) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [("a\nb\nc", "a\nb\nc\n"), ("", "a\nb\n"), ("c\n", "a\nb\nc\n"), ("c\nb\n", "a\nb\nc\n")],
)
def test_inherited_findings_cannot_be_lost(written, expected):
    assert passed_on("a\nb\n", written) == expected


def test_endless_findings_keep_their_newest():
    kept = passed_on("", "fact\n" * MOST_CHARACTERS + "last")
    assert len(kept) <= MOST_CHARACTERS + 1 and kept.endswith("last\n")


@pytest.mark.parametrize(
    ("evaluations", "agents"),
    [(17, 2), *(pytest.param(*case, marks=pytest.mark.slow) for case in [(1, 4), (61, 4)])],
)
def test_the_tuner_uses_exactly_the_evaluations_given(run, tmp_path, evaluations, agents):
    run.complete(
        *make_project(tmp_path, HILL), *UNATTENDED, "-i", evaluations, "--agents", agents, "--seed", 1
    )
    attempts = run.attempts()[1:]
    assert len(attempts) == evaluations and all(attempt["score"] is not None for attempt in attempts)
    assert all(attempt["direction"] and "credit" in attempt for attempt in attempts)
    assert evaluations == 1 or {attempt["role"] for attempt in attempts} == {"explorer", "optimizer"}


@pytest.mark.slow
def test_the_policy_stops_at_the_budget_and_a_resume_can_raise_it(run, tmp_path):
    agents = script(tmp_path, "submit(int(NAME[6:]))", agents=2)
    run.complete(*make_project(tmp_path), *UNATTENDED, *agents, "--set", "shepherd.budget=3")
    assert run.json("status")["evaluations"] == 3
    assert run.json("resume", "--set", "shepherd.budget=5")["best"] == 5


@pytest.mark.slow
def test_agents_that_never_evaluate_end_the_run(run, tmp_path):
    done = run.complete(
        *make_project(tmp_path), *UNATTENDED, *script(tmp_path, "print('I give up')"), expect=1
    )
    assert "I give up" in done.stderr
    assert run.json("shepherd", "status")["spawned"] == 4


@pytest.mark.slow
def test_a_shepherd_that_ends_its_turn_is_woken_and_cannot_evaluate(run, tmp_path):
    agent = """
        if NAME != "shepherd":
            sys.exit(submit(int(NAME[6:]))["status"] != "improved")
        status = coral("shepherd", "status")
        news = coral("shepherd", "wait", "--timeout", 0)["finished"]
        report(news=[each["score"] for each in news], edit=submit(99), skill="You are the Shepherd" in PROMPT)
        if status["spawned"] < 2:
            coral("shepherd", "spawn", "--role", "explorer", "--from", "best")
        else:
            coral("shepherd", "stop")
    """
    done = run.complete(*make_project(tmp_path), *LED_BY_AGENT, *script(tmp_path, agent))
    assert "the Shepherd ended it" in done.stdout
    turns = run.reports("shepherd")
    assert [turn["news"] for turn in turns] == [[], [1], [2]]
    assert all(turn["edit"]["exit"] == 2 and turn["skill"] for turn in turns)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fate", ["os.kill(os.getpid(), 9)", "sys.exit()", "until(lambda: not coral('shepherd', 'wait'))"]
)
def test_the_policy_takes_over_from_a_shepherd_that_is_lost(run, tmp_path, fate):
    agents = script(tmp_path, f"{fate} if NAME == 'shepherd' else submit(int(NAME[6:]))")
    done = run.complete(
        *make_project(tmp_path), *LED_BY_AGENT, *agents, "-i", 3, "--set", "health.max_failures=2"
    )
    assert "The Shepherd is lost" in done.stdout
    assert [attempt["score"] for attempt in run.attempts()] == [0, 1, 2, 3]


@pytest.mark.slow
def test_an_unattended_run_that_is_killed_still_uses_exactly_its_evaluations(run, tmp_path):
    with run.started(*make_project(tmp_path, HILL), *UNATTENDED, "-i", 40, "--agents", 2) as process:
        wait_until(lambda: run.shepherd("status")["evaluations"] >= 7)
        process.kill()
    assert run.json("resume")["evaluations"] == 40
    agents = run.json("shepherd", "status")["agents"]
    assert all(agent["evaluations"] <= {"explorer": 3, "optimizer": 5}[agent["role"]] for agent in agents)
