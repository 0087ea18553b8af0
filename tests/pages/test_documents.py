"""What the page is given: rows, diffs, Markdown, transcripts and the board's frames."""

import base64
import json
import random

import pytest

from coral_plugin.board.standing import board_of
from coral_plugin.core.records import File, Usage
from coral_plugin.dashboard import changes as diffs
from coral_plugin.dashboard.files import whole_file
from coral_plugin.dashboard.markdown import rendered
from coral_plugin.dashboard.privacy import Censor
from coral_plugin.dashboard.replay import replay
from coral_plugin.dashboard.transcripts import stretch, with_heartbeats_in_place
from support.boards import WrittenRun
from support.pages import SCRIPT, document
from support.written_runs import at, written_run


def test_rows_count_gradings_as_they_ended_and_all_that_was_spent_by_then(tmp_path):
    with written_run(tmp_path) as run:
        for time, spender, cost in [
            (1, "agent-1", 0.5),
            (12, "verifier", 0.25),
            (20, "agent-2", 2.0),
            (99, "agent-1", 8.0),
        ]:
            with at(time):
                run.record.add_spend(spender, Usage(cost_usd=cost))
        for seq, parent in [(0, None), (2, 0), (1, 0)]:
            run.attempt(seq, "agent-1", parent, 1.0)
    table = document(tmp_path, "attempts")
    rows = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
    assert [(row["parent"], row["place"], row["dollars"]) for row in rows] == [
        (None, 0, 0),
        (0, 2, 0.75),
        (0, 1, 2.75),
    ]


def changed(old, new, name="a.py"):
    (file,) = diffs.changes({name: File(old)}, {name: File(new)}, Censor([]))["files"]
    return file


def test_a_hunk_inside_a_long_string_is_coloured_as_a_string():
    old = b'X = """\n' + b"if x\n" * 10 + b'return 1\n"""\n'
    file = changed(old, old.replace(b"return 1", b"return 2"))
    assert (file["added"], file["removed"]) == (1, 1)
    assert ["+", None, 12, [("s", "return 2")]] in file["lines"]


@pytest.mark.parametrize("name", ["a.py", "a.cpp", "a.md", "a.robot", "no-lexer"])
def test_a_diff_shows_the_lines_as_they_are(name):
    chance = random.Random(name)
    for _ in range(20):
        lines = ["".join(chance.choices(["\t", " ", '"', "/*", "#", "é", "x", "```"], k=4)) for _ in range(6)]
        file = changed(b"", "\r\n".join(["", *lines]).encode("utf-8-sig"), name)
        assert ["".join(text for _, text in line[3]) for line in file["lines"]] == ["", *lines]


def test_a_diff_says_what_it_leaves_out():
    assert "binary" in changed(b"", b"\0")["note"]
    assert "line ends" in changed(b"x\n", b"x\r\n")["note"]
    long = changed(b"", b"x\n" * (diffs.MOST_LINES + 7), "a.txt")
    assert (len(long["lines"]), long["note"][:12]) == (diffs.MOST_LINES, "7 more lines")


def test_markdown_is_a_tree_with_no_html_and_no_address():
    text = (
        "# T\n\n- <b>x</b> *y*\n\n[see](http://a.invalid) ![cat](http://a.invalid/c.png)\n\n|a|\n|-|\n|`1`|"
    )
    assert rendered(text) == [
        ["h1", "T"],
        ["ul", ["li", "<b>x</b> ", ["em", "y"]]],
        ["p", "see", " (http://a.invalid)", " ", "[image: cat]"],
        ["table", ["thead", ["tr", ["th", "a"]]], ["tbody", ["tr", ["td", ["code", "1"]]]]],
    ]
    assert "deep" in json.dumps(rendered("*" * 5000 + "deep" + "*" * 5000))


def test_stretches_give_each_entry_of_a_transcript_once(tmp_path):
    path, chance = tmp_path / "agent.jsonl", random.Random(1)
    lines = [json.dumps({"number": number, "text": "x" * chance.randrange(30_000)}) for number in range(100)]
    path.write_text("\n".join(lines) + '\n{"cut short')
    stretches = [stretch(path)]
    while stretches[0]["earlier"]:
        stretches.insert(0, stretch(path, stretches[0]["earlier"]))
    assert len(stretches) > 3
    assert [entry["number"] for each in stretches for entry in each["entries"]] == list(range(100))


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_each_frame_is_the_board_at_that_evaluation(tmp_path, direction):
    written, chance = WrittenRun(tmp_path, direction=direction), random.Random(2)
    for _ in range(50):
        written.add(
            chance.choice("abcd"), chance.choice([None, chance.uniform(5, 15), chance.uniform(1, 20)])
        )
    found = replay(written.run, Censor([]))
    assert [frame["at"] for frame in found["frames"]] == list(range(1, 51))
    columns = ("evaluations", "best", "best_seq", "yield", "potential", "wanted")
    for frame in found["frames"]:
        board = board_of(written.run, frame["at"])
        rows = {found["directions"][index]["name"]: rest for index, *rest in frame["rows"]}
        assert rows == {row["name"]: [row[name] for name in columns] for row in board["directions"]}
        assert (frame["hhi"], frame["new"]) == (board["hhi"], board["new"])


def test_the_main_program_comes_first_and_no_large_file_hides_a_small_one():
    new = {"a.txt": File(b"x\n" * 9000), "main.py": File(b"X = 1\n"), "z.txt": File(b"z\n" * 5)}
    found = diffs.changes({}, new, Censor([]), "main.py")
    assert [(file["name"], len(file["lines"])) for file in found["files"]] == [
        ("main.py", 1),
        ("a.txt", diffs.MOST_LINES - 5),
        ("z.txt", 5),
    ]
    assert found["is_cut"]


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbfa\r\n\x0cb", b"caf\xe9\n", b"\0\xff", b"", b"x" * 600_000], ids=len
)
def test_a_download_is_the_file_byte_for_byte(content):
    file = json.loads(json.dumps(whole_file("a.py", content, Censor([]))))
    assert (file["text"].encode() if "text" in file else base64.b64decode(file["base64"])) == content


def test_a_key_is_blanked_in_a_download_too_and_the_page_says_so():
    file = whole_file("a.bin", b"\xff a-long-secret", Censor(["a-long-secret"]))
    assert base64.b64decode(file["base64"]) == b"\xff [key]" and "blanked" in file["note"]


def test_names_are_not_taken_for_keys_nor_keys_for_names():
    censor, chance = Censor([]), random.Random(3)
    for name in ("sk-learn-style-boosting", "sk-learn-GradientBoosting-v2", "ghs_" + "long_name_" * 4):
        assert censor(f"try {name}.") == f"try {name}."
    for _ in range(2000):
        start, size = chance.choice([("sk-", 16), ("sk-proj-", 90), ("sk-ant-api03-", 70)])
        noise = chance.randbytes(size)
        for body in (base64.urlsafe_b64encode(noise).decode().rstrip("="), noise.hex()):
            assert censor(start + body) == "[key]"


def test_a_broken_list_keeps_its_numbers():
    lists = [node for node in rendered("1. a\n```\nx\n```\n2. b\n\nwords\n\n3. c\n4. d") if node[0] == "ol"]
    assert lists == [
        ["ol", ["li", "a"]],
        ["ol", ["start:2"], ["li", "b"]],
        ["ol", ["start:3"], ["li", "c"], ["li", "d"]],
    ]


def test_a_filter_reads_the_whole_transcript(tmp_path):
    path = tmp_path / "agent.jsonl"
    talk = json.dumps({"kind": "said", "text": '"kind": "heartbeat" ' * 500})
    lines = [
        line for number in range(4) for line in (json.dumps({"kind": "heartbeat", "n": number}), *[talk] * 30)
    ]
    path.write_text("\n".join(lines) + "\n")
    assert stretch(path)["earlier"] > 0
    found = stretch(path, kind="heartbeat")
    assert ([entry["n"] for entry in found["entries"]], found["earlier"]) == ([0, 1, 2, 3], 0)


def test_a_heartbeat_that_was_stored_late_is_put_after_its_attempt():
    stored = [("attempt", 1), ("said", None), ("heartbeat", 1), ("heartbeat", None), ("attempt", 2)]
    entries = [{"kind": kind, "attempt": seq, "offset": place} for place, (kind, seq) in enumerate(stored)]
    assert [entry["offset"] for entry in with_heartbeats_in_place(entries)] == [0, 2, 1, 3, 4]


def test_an_attempt_is_found_by_any_name_that_commands_take(finished):
    best = document(finished.folder, "attempt", item="3")
    for name in ("best", "#3", best["id"], best["id"][:8]):
        assert document(finished.folder, "attempt", item=name) == best
    assert document(finished.folder, "attempt", item="seed")["seq"] == 0


def test_a_failure_has_its_cause_and_feedback_is_searched(finished):
    assert document(finished.folder, "causes")["causes"]["2"].endswith(f"ValueError: {SCRIPT}")
    assert document(finished.folder, "mentions", item="VALUEERROR nowhere")["words"] == [
        ["valueerror", [2]],
        ["nowhere", []],
    ]


@pytest.mark.parametrize("name", ["coloured.py", "plain.unknown"])
@pytest.mark.parametrize(
    ("content", "count"), [(b"", 0), (b"X = 1", 1), (b"X = 1\n", 1), (b"X = 1\r\n\r\n", 2)]
)
def test_a_whole_file_has_its_own_number_of_lines(name, content, count):
    assert len(whole_file(name, content, Censor([]))["lines"]) == count


def test_markdown_loses_no_words():
    ragged = "| norm | gain |\n|---|---|\n| |x| | 12% |"
    assert rendered(f"Before\r\n\r\n{ragged}\n\nAfter") == [["p", "Before"], ["pre", ragged], ["p", "After"]]
    assert rendered(ragged.replace("|x|", r"\|x\|"))[0][0] == "table"
    assert rendered("[1]: paper.pdf") == [["p", "[1]: paper.pdf"]]
