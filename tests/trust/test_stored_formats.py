"""A run folder that a release has written opens whole in this one. Never rewrite a fixture: add one."""

import tarfile
from pathlib import Path

from coral_plugin.store import schema
from support.runs import Run

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_every_format_has_a_stored_run():
    assert {path.name for path in FIXTURES.glob("format-*")} == {
        f"format-{version}.tar.gz" for version in range(1, schema.VERSION + 1)
    }


def test_format_1_reads_and_resumes(tmp_path):
    """Two seats on circle packing, killed while the fifth attempt was being graded."""
    with tarfile.open(FIXTURES / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    run = Run(tmp_path / "run")
    before = run.attempts()
    statuses = ["baseline", "improved", "crashed", "improved", "regressed", "pending"]
    assert [attempt["status"] for attempt in before] == statuses
    assert run.json("status")["state"] == "interrupted"
    assert "reach=0.36" in run.json("show", "#1", "--diff")["diff"]
    assert run.json("notes", "-r", "rings")["author"] == "agent-1"
    assert run.coral("show", "best", "--picture", tmp_path / "best.svg").returncode == 0
    assert run.coral("report", "--output", tmp_path / "report.html").returncode == 0

    with run.resumed() as process:
        run.await_seats(process, 2)
        result = run.ask("agent-1", "wait")
    assert (result["id"], result["score"]) == (before[5]["id"], before[1]["score"])
    assert [heartbeat["name"] for heartbeat in result["heartbeats"]] == ["reflect", "tidy"]
    assert run.attempts()[:5] == before[:5]
