"""A run folder that a release has written opens whole in this one. Never rewrite a fixture: add one."""

import contextlib
import tarfile
from pathlib import Path

import pytest

from coral_plugin.store import schema
from coral_plugin.store.writer import RecordWriter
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


@pytest.mark.slow
def test_a_plugins_stored_fact_is_not_taken_for_a_kind_that_came_later(tmp_path):
    """Format 1 was released before corrections, so a fact called `corrected` in it is some plugin's own."""
    with tarfile.open(FIXTURES / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    run = Run(tmp_path / "run")
    with contextlib.closing(RecordWriter.create(run.folder / "private/record.sqlite")) as record:
        record.add_fact("corrected", "agent-1", 1, spelling="colour")
    with run.resumed() as process:
        run.await_seats(process, 2)
        result = run.ask("agent-1", "wait")
    assert [heartbeat["name"] for heartbeat in result["heartbeats"]] == ["reflect", "tidy"]
    with contextlib.closing(RecordWriter.create(run.folder / "private/record.sqlite")) as record:
        assert [fact.data for fact in record.facts("corrected")] == [{"spelling": "colour"}]
