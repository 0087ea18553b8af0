"""`coral report`: one file, within its limits, with no secret in it."""

import json
import shutil

import pytest

from coral_plugin.dashboard.report import _by_interest, gather
from coral_plugin.dashboard.site import Site
from coral_plugin.run.opening import sole_writer
from coral_plugin.store import artifacts
from coral_plugin.store.layout import RunFolder
from support.pages import KEY, reported
from support.runs import command


def test_it_holds_no_secret_key_or_setting(copied, tmp_path):
    with sole_writer(RunFolder(copied.folder)) as (record, _):
        hidden = [str(record.get("secret")), KEY, "from-the-environment", "sk-" + "x" * 30]
        record.put("settings", record.get("settings") | {"agent_command": "agent --password setting-only"})
        record.annotate(1, insight=" ".join(hidden))
    (copied.folder / "hub/notes/leak.md").write_text("\n\n".join(hidden))
    text = reported(copied.folder, tmp_path / "new/report.html", env={"MY_API_KEY": hidden[2]}).read_text()
    assert "[key] [key] [key] [key]" in text and "notes/leak.md" in text
    assert [each for each in [*hidden, "setting-only", str(copied.folder)] if each in text] == []
    assert "<script>console" not in text


def test_the_best_and_the_records_are_the_last_details_to_go(finished):
    def details(megabytes):
        report = gather(Site(finished.folder), megabytes)
        assert len(json.loads(report.documents["attempts", "", ""])["rows"]) == 5
        return [item for kind, _, item in report.documents if kind == "attempt"], report.left_out[
            "attempts' details"
        ]

    assert details(1) == (["3", "0", "1", "4", "2"], 0)
    assert details(0.035) == (["3", "0", "1"], 2)
    assert details(0) == (["3"], 4)


def by_interest(*attempts):
    """Each attempt is its parent and its score, and they were graded in order."""
    rows = [[seq, parent, score, seq] for seq, (parent, score) in enumerate(attempts)]
    order = _by_interest({"columns": ("seq", "parent", "score", "place"), "rows": rows}, lower_wins=False)
    return [int(seq) for seq in order]


def test_the_winning_line_comes_before_better_scores_nearest_first():
    assert by_interest((None, 5), (0, 2), (1, None), (0, 4), (2, 1), (4, 9)) == [5, 0, 4, 2, 1, 3]
    assert by_interest((None, None), (0, None)) == [0, 1]


def test_a_winning_line_may_be_longer_than_the_recursion_limit():
    chain = [(seq, 0) for seq in range(5000)]
    assert by_interest((None, 1), *chain, (5000, 2)) == [5001, 0, *range(5000, 0, -1)]


def test_long_transcripts_and_many_notes_stay_within_the_room(copied):
    with RunFolder(copied.folder).transcript("agent-1").open("a") as file:
        for number in range(3000):
            print(json.dumps({"time": 1, "kind": "said", "text": f"{number} {'words ' * 100}"}), file=file)
    for number in range(100):
        (copied.folder / f"hub/notes/{number}.md").write_text("words " * 2000)
    report = gather(Site(copied.folder), 1)
    kept = json.loads(report.documents["transcript", "", "agent-1"])
    assert report.size < 1e6 and report.left_out["notes and skills"] > 0
    assert kept["cut"] and kept["entries"][-1]["text"].startswith("2999 ")
    assert ("transcript", "", "agent-1") not in gather(Site(copied.folder), 1, transcripts=False).documents


@pytest.mark.parametrize(
    ("output", "words"), [("private/record.sqlite", "not a web page"), ("hub", "is a folder")]
)
def test_it_overwrites_only_a_page(copied, output, words):
    done = copied.coral("report", "--output", copied.folder / output)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_a_folder_without_a_run_is_refused(tmp_path):
    done = command("coral", "report", "--run", tmp_path, cwd=tmp_path)
    assert (done.returncode, "There is no run" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_damaged_run_puts_no_path_into_it(copied, tmp_path):
    broken = RunFolder(copied.folder.with_name("broken"))
    broken.private.mkdir(parents=True)
    broken.record.write_text("not a database, though long enough to be taken for one")
    shutil.rmtree(
        RunFolder(shutil.copytree(copied.folder, copied.folder.with_name("codeless"), symlinks=True)).code
    )
    report = gather(Site(copied.folder.parent), 1)
    assert [arm["name"] for arm in json.loads(report.documents["comparison", "", ""])["arms"]] == ["coral"]
    assert report.left_out["unreadable runs"] == 2
    assert [address for address, text in report.documents.items() if str(tmp_path) in text] == []


def test_it_holds_the_best_program_whatever_the_room_and_no_artifact_that_agents_may_not_see(copied):
    artifacts.keep(RunFolder(copied.folder), 3, artifacts.GRADING, {"stdout": b"hidden answers"})
    files = [
        json.loads(text)
        for (kind, _, _), text in gather(Site(copied.folder), 0).documents.items()
        if kind == "file"
    ]
    assert [file["text"] for file in files] == ["X = 3\n"]
    assert not any("hidden answers" in text for text in gather(Site(copied.folder), 1).documents.values())
