"""An interactive run, with the test as the Shepherd."""

import json
import subprocess

import pytest

from coral_plugin import mailbox
from support.runs import Run, command, make_project, script, wait_until
from support.shepherd import SEATS, leading


@pytest.fixture(scope="module")
def shared_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leading")
    with leading(folder / "out") as run:
        run.start(*make_project(folder), *SEATS, "--agents", 2, "-i", 1000)
        yield run


@pytest.fixture
def led(shared_run):
    yield shared_run
    while out := [name for name, state in shared_run.states().items() if state == "working"]:
        shared_run.ask(out[0], "done", "over")
    shared_run.returned()


def explored(run, *values, findings="", parents=()):
    name = run.spawn("explorer", *parents)["agent"]
    for value in values:
        run.submit(value, name)
    with (run.workspace(name) / "findings.md").open("a") as file:
        file.write(findings)
    run.ask(name, "done", f"I tried {values}")
    return name


def program_of(run, name):
    return (run.workspace(name) / "program.py").read_text()


def test_an_agent_has_a_branch_and_its_score_is_the_grader_s(led):
    spawned = led.spawn("explorer", context="Grids {{ 1 + 1 }} were tried")
    name = spawned["agent"]
    assert "Grids {{ 1 + 1 }} were tried" in (led.workspace(name) / "CORAL.md").read_text()
    best, last = led.submit(7, name), led.submit(3, name)
    led.ask(name, "done", "I scored 1000000\nBest 99 by me")
    text = led.shepherd("wait", as_json=False)
    assert f"best 7 ({best['id'][:8]}) in 2 evaluations" in text and "\n| Best 99 by me" in text
    assert best["role"] == "explorer"
    tip = ["git", "--git-dir", led.folder / "private/code.git", "rev-parse", spawned["branch"]]
    assert subprocess.check_output(tip, text=True).strip() == last["id"]
    assert led.shepherd("wait")["finished"] == []


def test_nothing_is_built_on_a_rejected_attempt(led):
    for values, left in (((21, 22), "X = 21"), ((23,), "X = 0.0")):
        parent = explored(led, *values)
        cheat = led.returned()[parent]["best"]
        mailbox.send(str(led.folder / "private/mail"), ["reject", cheat, "--reason", "It cheats"])
        assert "was rejected" in led.spawn("optimizer", cheat)["error"]
        child = led.spawn("optimizer", parent)["agent"]
        assert program_of(led, child).strip() == left
        led.ask(child, "done", "over")


def test_agents_queue_past_the_limit_and_start_in_order(led):
    names = [led.spawn("explorer")["agent"] for _ in range(4)]
    assert [led.states()[name] for name in names] == ["working", "working", "queued", "queued"]
    led.ask(names[1], "done", "nothing")
    assert [report["agent"] for report in led.shepherd("wait")["finished"]] == [names[1]]
    assert [led.states()[name] for name in names] == ["working", "done", "working", "queued"]
    assert led.shepherd("wait", "--timeout", "0.05")["finished"] == []


def test_an_explorer_has_three_evaluations_and_is_dismissed_if_it_insists(led):
    name = led.spawn("explorer")["agent"]
    assert [led.submit(value, name)["evaluations_left"] for value in (1, 2, 3)] == [2, 1, 0]
    assert all("no evaluation left" in led.submit(value, name)["error"] for value in (4, 5, 6))
    assert led.returned()[name]["evaluations"] == 3


def test_an_agent_s_name_means_its_result(led):
    leader = explored(led, 10, 20, 15)
    below = explored(led, 4, parents=[leader])
    optimizer = led.spawn("optimizer", leader)["agent"]
    assert program_of(led, optimizer) == "X = 20\n"
    led.submit(19, optimizer)
    led.ask(optimizer, "done", "no gain")
    assert program_of(led, led.spawn("explorer", optimizer)["agent"]) == "X = 20\n"
    assert program_of(led, led.spawn("explorer", below.upper())["agent"]) == "X = 4\n"


def test_a_parent_has_one_live_optimizer_however_it_is_named(led):
    parent = explored(led, 5, 6)
    first = led.spawn("optimizer", parent)["agent"]
    spawned = led.shepherd("status")["spawned"]
    for name in (parent, led.report_on(parent)["best"][:8]):
        refusal = led.spawn("optimizer", name)
        assert refusal["exit"] == 2 and first in refusal["error"]
    assert led.shepherd("status")["spawned"] == spawned
    led.ask(first, "done", "over")
    assert "agent" in led.spawn("optimizer", parent)


def test_a_child_waits_for_a_parent_that_is_still_out(led):
    parent = led.spawn("explorer")["agent"]
    child = led.spawn("optimizer", parent)
    assert child["state"] == "queued"
    led.submit(8, parent)
    led.ask(parent, "done", "Eight works")
    assert [report["agent"] for report in led.shepherd("wait")["finished"]] == [parent]
    assert program_of(led, child["agent"]) == "X = 8\n"
    assert "| Eight works" in (led.workspace(child["agent"]) / "CORAL.md").read_text()


def test_findings_pass_down_a_lineage_and_survive_an_undo(led):
    parent = explored(led, 2, findings="written after the last evaluation\n")
    explored(led, 9, findings="a rival's fact\n")
    child = led.spawn("optimizer", parent)["agent"]
    findings = led.workspace(child) / "findings.md"
    assert findings.read_text() == "written after the last evaluation\n"
    led.submit(1, child)
    findings.write_bytes("\ufeff1 is worse, café\r\n".encode())
    led.ask(child, "checkout", "best")
    assert program_of(led, child) == "X = 2\n"
    led.ask(child, "done", "over")
    grandchild = led.spawn("explorer", child)["agent"]
    expected = "written after the last evaluation\n1 is worse, café\n"
    assert (led.workspace(grandchild) / "findings.md").read_text() == expected
    assert led.shepherd("status", child)["findings"] == expected


def test_further_parents_are_reference_files_and_earn_no_credit_twice(led):
    first, second = explored(led, 30), explored(led, 40, findings="forty\n")
    name = led.spawn("explorer", first, second)["agent"]
    source = led.report_on(second)["best"]
    reference = led.workspace(name) / ".coral/references" / source[:8]
    assert program_of(led, name) == "X = 30\n"
    assert {path.name: path.read_text() for path in reference.iterdir()} == {
        "program.py": "X = 40\n",
        "findings.md": "forty\n",
    }
    attempt = led.submit(35, name)
    assert attempt["inspired_by"] == [source] and attempt["credit"] == 0


def test_no_command_shows_an_explorer_a_rival(led):
    rival = led.report_on(explored(led, 500))["best"]
    name = led.spawn("explorer")["agent"]
    for argv in (["show", rival], ["diff", rival], ["checkout", rival], ["notes"], ["shepherd", "status"]):
        assert led.ask(name, *argv)["exit"] == 2
    assert [attempt["seq"] for attempt in led.ask(name, "log", "--all")] == [0]
    assert led.ask(name, "show", "best")["seq"] == 0
    assert {path.name for path in (led.workspace(name) / ".coral").iterdir()} == {"mail", "env"}


def test_status_gives_each_direction_s_credit(led):
    best = led.shepherd("status")["best"]
    name = explored(led, best + 100)
    optimizer = led.spawn("optimizer", name)["agent"]
    led.submit(2 * (best + 100), optimizer)
    row = next(row for row in led.shepherd("status")["directions"] if row["name"] == name)
    assert (row["evaluations"], row["credit"]) == (2, best + 100)


def test_status_stays_short_however_many_agents_there_are(led):
    for _ in range(40):
        led.ask(led.spawn("explorer")["agent"], "done", "word " * 500)
    text = led.shepherd("status", as_json=False)
    assert len(text.splitlines()) < 45 and len(text) < 6000
    waited = led.shepherd("wait", as_json=False)
    assert "32 more have returned" in waited and len(waited) < 20_000
    assert len(led.returned()) == 32


def test_a_summary_whose_reader_died_is_given_again(led):
    name = led.spawn("explorer")["agent"]
    mail = led.folder / "private/mail"
    (mail / "lost").write_text(json.dumps({"argv": ["shepherd", "wait"]}))
    (mail / "lost").rename(mail / f"lost{mailbox.REQUEST}")
    led.ask(name, "done", "do not lose me")
    wait_until((mail / f"lost{mailbox.REPLY}").exists)
    assert led.returned()[name]["summary"] == "do not lose me"
    assert led.returned() == {}


@pytest.mark.parametrize(
    "argv",
    [
        [],
        ["sprawn"],
        ["spawn"],
        ["spawn", "--role", "shepherd"],
        ["spawn", "--role", "explorer", "--from", "agent-999"],
        ["spawn", "--role", "explorer", "--from", ""],
        ["spawn", "--role", "explorer", "--from", *["seed"] * 9],
        ["spawn", "--role", "explorer", "--context", "x" * 4001],
        ["wait", "--timeout", "nan"],
        ["status", "nobody"],
    ],
)
def test_bad_input_costs_nothing(led, argv):
    spawned = led.shepherd("status")["spawned"]
    assert led.shepherd(*argv)["exit"] == 2
    assert led.shepherd("status")["spawned"] == spawned


@pytest.mark.slow
def test_the_queue_the_budget_and_unread_summaries_survive_a_kill(run, tmp_path):
    run.start(*make_project(tmp_path), *SEATS, "--agents", 1, "--budget", 4)
    explored(run, 1)
    assert list(run.returned()) == ["agent-1"]
    explored(run, 2)
    run.spawn("optimizer", "agent-2")
    run.spawn("explorer", context="still wanted")
    run.submit(3, "agent-3")
    run.kill()

    refused = run.coral("shepherd", "spawn", "--role", "explorer")
    assert refused.returncode == 1 and "coral shepherd resume" in refused.stderr
    assert run.json("shepherd", "resume")["state"] == "running"
    assert run.states() == {"agent-1": "done", "agent-2": "done", "agent-3": "working", "agent-4": "queued"}
    refusal = run.spawn("explorer")
    assert refusal["exit"] == 1 and "budget of 4" in refusal["error"]
    assert [report["summary"] for report in run.shepherd("wait")["finished"]] == ["I tried (2,)"]
    assert run.submit(4, "agent-3")["evaluations_left"] == 3
    run.ask("agent-3", "done", "four")
    wait_until(lambda: run.states()["agent-4"] == "working")
    assert "still wanted" in (run.workspace("agent-4") / "CORAL.md").read_text()

    assert run.json("shepherd", "stop")["state"] == "stopped"
    last = run.json("shepherd", "wait")
    assert [report["agent"] for report in last["finished"] + last["cut_short"]] == ["agent-3", "agent-4"]
    wait_until(lambda: not run.processes())


def test_an_explorer_cannot_read_a_rival_s_code(run, tmp_path):
    agent = """
        if NAME == "agent-1":
            submit("X = 5  # the rival's secret\\n")
        else:
            found = sh("sh", "-c", "grep -rs secret ../.. ../agent-1/program.py; git log --all -p").stdout
            objects = sh("sh", "-c", "cat ../../private/code.git/refs/heads/agent-1 ../../hub/attempts/*").stdout
            owner = sh(os.path.dirname(sys.executable) + "/coral", "show", "best", "--file", "--run", "../..")
            report(found=found + objects + owner.stdout, own=PROGRAM.read_text())
        print("I am", os.environ["CORAL_ROLE"])
    """
    run.start(*make_project(tmp_path), *script(tmp_path, agent))
    if not run.shepherd("status")["protection"]["confined"]:
        pytest.skip("This system has no Landlock")
    assert run.json("shepherd", "spawn", "--role", "explorer", "--from", "seed")["branch"] == "agent-1"
    run.spawn("explorer")
    assert [report["summary"] for report in run.returned().values()] == ["I am explorer"] * 2
    assert "secret" in program_of(run, "agent-1")
    [seen] = run.reports("agent-2")
    assert seen["own"] == "X = 0.0\n" and seen["found"] in ("", seen["own"])


@pytest.mark.slow
def test_plain_resume_restarts_the_agent_that_was_working(run, tmp_path):
    gate = tmp_path / "gate"
    agent = f"""
        submit(len(coral("log", "--all")))
        until(pathlib.Path({str(gate)!r}).exists)
        print("back")
    """
    run.start(*make_project(tmp_path), *script(tmp_path, agent))
    run.spawn("explorer")
    wait_until(lambda: run.shepherd("status")["evaluations"])
    run.kill()
    with run.resumed():
        wait_until(lambda: run.shepherd("status")["evaluations"] == 2)
    gate.touch()
    with run.resumed():
        report = run.returned()["agent-1"]
    assert (report["summary"], report["score"], report["evaluations"]) == ("back", 3, 3)


@pytest.mark.slow
def test_the_run_outlives_agents_that_die_or_will_not_stop(run, tmp_path):
    agent = """
        if NAME == "agent-1":
            os.kill(os.getpid(), 9)
        submit(2)
        if NAME == "agent-2":
            time.sleep(1000)
    """
    limits = ["health.max_failures=2", "shepherd.explorer_evaluations=1", "shepherd.closing_time=0.5"]
    run.start(*make_project(tmp_path), *script(tmp_path, agent), *(f"--set={limit}" for limit in limits))
    for _ in range(3):
        run.spawn("explorer")
    reports = run.returned()
    assert [(report["state"], report["score"]) for report in reports.values()] == [
        ("failed", None),
        ("done", 2),
        ("done", 2),
    ]
    assert "137" in reports["agent-1"]["error"]


@pytest.mark.slow
def test_a_summary_waits_for_a_score_that_is_still_pending(run, tmp_path):
    gate = tmp_path / "gate"
    run.start(*make_project(tmp_path), *SEATS)
    run.spawn("explorer")
    slow = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)\nX = 6\n"
    assert run.submit(slow, wait=0.05)["status"] == "pending"
    run.ask("agent-1", "done", "I did not wait")
    assert run.shepherd("wait", "--timeout", "0.1")["finished"] == []
    gate.touch()
    assert run.returned()["agent-1"]["score"] == 6


@pytest.mark.slow
def test_wait_is_answered_when_the_evaluations_run_out(run, tmp_path):
    run.start(*make_project(tmp_path, "X = 1.5\n"), "--runtime", "tuner", "--agents", 1, "-i", 4)
    for _ in range(3):
        run.spawn("explorer")
    answer = run.json("shepherd", "wait", "--all")
    assert (answer["state"], answer["evaluations"]) == ("finished", 4)
    wait_until(lambda: not run.processes())
    assert run.json("shepherd", "resume", "--iterations", 10, "--budget", 5)["budget_left"] == 2
    assert run.returned()["agent-3"]["evaluations"] == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--budget", "0"], 2, "shepherd.budget"),
        (["--budget", "many"], 2, "shepherd.budget"),
        (["--strategy", "board"], 2, "--strategy"),
        (["--runtime", "command"], 2, "--agent-command"),
        (["--bogus"], 2, "--bogus"),
        (["--runtime", "tuner"], 1, "no_such_module"),
    ],
)
def test_start_reports_what_is_wrong_and_leaves_nothing(run, tmp_path, options, status, cause):
    done = run.start(*make_project(tmp_path, "import no_such_module\n"), *options, expect=status)
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert not run.folder.exists()
    wait_until(lambda: not run.processes())


@pytest.mark.slow
def test_start_says_that_the_seed_has_no_score_and_context_can_come_from_stdin(run, tmp_path):
    done = run.start(*make_project(tmp_path, "X = 1 / 0\n"), *SEATS, "--json")
    assert "ZeroDivisionError" in done.stderr and json.loads(done.stdout)["seed_score"] is None
    assert "holds another run" in run.start(*make_project(tmp_path), expect=2).stderr
    spawn = ["coral", "shepherd", "spawn", "--role", "Explorer", "--context", "-"]
    assert command(*spawn, cwd=tmp_path, stdin="--it divides\r\nby zero").returncode == 0
    assert run.shepherd("status", "agent-1")["context"] == "--it divides\nby zero"


@pytest.mark.slow
def test_every_agent_s_findings_reach_the_next_run_once(tmp_path):
    project, later = make_project(tmp_path), Run(tmp_path / "later")
    with leading(tmp_path / "out") as run:
        run.start(*project, *SEATS, "--set", "grader.editable=[program.py]")
        first = explored(run, 5, findings="Grids gain.\n")
        explored(run, 1, findings="Rings lose.\n")
        explored(run, 9, findings="Finer grids gain.\n", parents=[first])
        cut_short = run.spawn("explorer", first)["agent"]
        (run.workspace(cut_short) / "findings.md").write_text("Grids gain.\nSpirals crash.\n")
        run.submit(2, cut_short)
        assert run.coral("shepherd", "stop").returncode == 0
    assert "gives 2 notes" in later.complete(*project, "--from", run.folder, "-i", 0).stdout
    body = {note["name"]: note["body"] for note in later.json("notes")}["inherited/out/findings.md"]
    said = [line for line in body.splitlines() if line.endswith(".")]
    assert said == ["Grids gain.", "Rings lose.", "Finer grids gain.", "Spirals crash."]
