"""Each candidate here stops by itself soon after its limit, so a limit that failed could do no harm."""

import json
import os

import pytest

from coral_plugin import mailbox
from support.runs import Run, make_project, wait_until


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    run = Run(folder / "out")
    config = "coral: {limits: {memory_mb: 200, processes: 40, workspace_files: 50}}"
    with run.seated(*make_project(folder, config=config), agents=2):
        yield run


@pytest.mark.parametrize(
    ("program", "setting"),
    [
        ("for _ in range(200): print('x' * 2**20)", "limits.output_mb"),
        ("import time\nheld = b'x' * (400 * 2**20)\ntime.sleep(30)", "limits.memory_mb"),
        ("held = b'x' * (230 * 2**20)\ndel held", "limits.memory_mb"),
        ("import os\nos.system('for i in $(seq 300); do sleep 30 & done; wait')", "limits.processes"),
    ],
)
def test_a_greedy_candidate_is_refused_and_harms_nobody(team, program, setting):
    before = len(team.processes())
    result = team.submit(f"{program}\nX = 1\n")
    assert (result["status"], result["score"]) == ("invalid", None)
    assert setting in result["feedback"]
    assert team.submit(2, "agent-2")["score"] == 2
    wait_until(lambda: len(team.processes()) <= before)


def test_long_feedback_is_clipped(team):
    assert len(team.submit("raise ValueError('x' * 10**6)")["feedback"]) < 12_100


def test_a_huge_or_crowded_workspace_costs_no_evaluation(team):
    before = team.json("status")["evaluations"]
    huge = team.workspace() / "huge.bin"
    huge.touch()
    os.truncate(huge, 50 << 30)
    assert "the largest is huge.bin" in team.submit(1)["error"]
    (team.workspace() / ".gitignore").write_text("*.bin\n")
    for number in range(60):
        (team.workspace() / f"{number}.txt").touch()
    assert "limits.workspace_files" in team.submit(1)["error"]
    assert team.json("status")["evaluations"] == before
    (team.workspace() / ".gitignore").write_text("*.bin\n*.txt\n")
    os.mkfifo(team.workspace() / "pipe")
    assert team.submit(3)["score"] == 3
    huge.unlink()


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("huge", lambda path: (path.touch(), os.truncate(path, 1 << 30))),
        ("garbage", lambda path: path.write_bytes(b"\xff{")),
        ("deep", lambda path: path.write_text("[" * 500_000)),
        ("shape", lambda path: path.write_text('{"argv": [["log"]]}')),
        ("link", lambda path: path.symlink_to("../../program.py")),
        ("pipe", os.mkfifo),
        ("folder", os.mkdir),
    ],
)
def test_a_bad_request_is_refused(team, name, make):
    mail = team.workspace() / mailbox.WORKSPACE_MAIL
    make(mail / name)
    (mail / name).rename(mail / f"{name}.request")
    wait_until((mail / f"{name}.reply").exists)
    assert json.loads((mail / f"{name}.reply").read_text())["status"] == 2
    assert team.ask("agent-1", "show", "seed")["seq"] == 0


def test_deep_folders_and_long_paths_do_not_end_the_run(team):
    deep = "import os\nos.chdir(os.path.dirname(__file__))\nfor _ in range(1100): os.mkdir('d'); os.chdir('d')\nX = 4"
    assert team.submit(deep, "agent-2")["score"] == 4
    long = team.workspace("agent-2").joinpath(*["n" * 200] * 5)
    long.mkdir(parents=True)
    (long / "file").touch()
    assert "longer than" in team.submit(5, "agent-2")["error"]
    (long / "file").unlink()
