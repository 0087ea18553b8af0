"""What agents share, and what `sharing` keeps apart."""

import pytest

from support.runs import Run, make_project, script

ONE, TWO = "agent-1", "agent-2"


def names(pages):
    return [page["name"] for page in pages]


def test_status_is_against_the_agents_own_best_starting_from_its_parent(team):
    assert [team.submit(value)["status"] for value in (5, 3, 5, 6)] == [
        *("improved", "regressed", "baseline", "improved")
    ]
    leader = team.ask(TWO, "checkout", "best")
    follower = team.submit(4, TWO)
    assert (follower["status"], follower["parent"]) == ("regressed", leader["id"])


def test_log_show_and_diff(team):
    first = team.submit(1, title="a Grüner idea")
    team.submit("oops", TWO, title="broken")
    team.submit(2, TWO)

    assert [attempt["score"] for attempt in team.ask(ONE, "log")] == [2, 1, 0]
    assert [attempt["score"] for attempt in team.ask(ONE, "log", "--all")] == [2, 1, 0, None]
    assert [attempt["seq"] for attempt in team.ask(ONE, "log", "--recent", "-n", 2)] == [3, 2]
    assert [attempt["seq"] for attempt in team.ask(TWO, "log", "--search", "grüner")] == [1]
    assert [attempt["seq"] for attempt in team.ask(TWO, "log", "--agent", ONE)] == [1]
    assert "-X = 0.0\n+X = 1" in team.ask(TWO, "show", first["id"][:8], "--diff")["diff"]
    assert "-X = 1\n+X = 2" in team.json("diff", 1, "best")["diff"]
    assert team.ask(TWO, "show", "ffffffff")["exit"] == 2
    assert any(
        first["id"] in path.read_text() for path in (team.workspace(TWO) / ".coral/attempts").iterdir()
    )


def test_checkout_and_revert_move_many_files(team):
    mine, theirs = team.workspace(ONE), team.workspace(TWO)
    (mine / "lib").mkdir()
    (mine / "lib/tool.sh").write_text("echo hi\n")
    (mine / "lib/tool.sh").chmod(0o755)
    (mine / ".gitignore").write_text("*.log\n")
    (mine / "noise.log").write_text("left out")
    wide = team.submit(1)

    (theirs / "draft.txt").write_text("never evaluated")
    assert "+never evaluated" in team.ask(TWO, "diff")["diff"]
    team.ask(TWO, "checkout", wide["id"])
    assert (theirs / "lib/tool.sh").stat().st_mode & 0o100
    assert not (theirs / "draft.txt").exists() and not (theirs / "noise.log").exists()
    assert (team.folder / "best/workspace/lib/tool.sh").read_text() == "echo hi\n"

    team.ask(ONE, "revert")
    assert (mine / "program.py").read_text() == "X = 0.0\n" and not (mine / "lib/tool.sh").exists()


def test_a_test_costs_no_evaluation(team):
    assert team.ask(ONE, "test")["status"] == "scored"
    (team.workspace() / "program.py").write_text("X = (")
    failed = team.as_agent(ONE, "test")
    assert failed.returncode == 1 and "SyntaxError" in failed.stdout
    assert team.json("status")["evaluations"] == 0


def test_notes_are_signed_searched_and_keep_their_history(team):
    assert team.as_agent(ONE, "notes", "add", "ideas/up", "-", stdin="Larger is better.").returncode == 0
    team.submit(1)
    team.ask(TWO, "notes", "add", "ideas/up", "Up to a point.")
    note = team.ask(TWO, "notes", "-r", "ideas/up")
    assert note["author"] == ONE and "Larger is better." in note["body"] and "Up to a point." in note["body"]
    assert names(team.ask(TWO, "notes", "-s", "LARGER")) == ["ideas/up.md"]
    assert team.ask(TWO, "notes", "-s", "smaller") == []
    assert team.ask(TWO, "notes", "add", "../outside", "text")["exit"] == 2

    (team.workspace(TWO) / ".coral/notes/ideas/up.md").unlink()
    team.submit(2)
    history = team.json("notes", "--history", "-r", "ideas/up")
    assert team.json("notes") == []
    assert "Larger is better." in history[0]["text"] and history[-1]["blob"] is None


@pytest.mark.parametrize(
    "content",
    [
        "---\nauthor: Zoë\n---\n# Radii\n",
        "\ufeff---\r\nauthor: Zoë\r\n---\r\n# Radii\r\n",
        "---\rauthor: Zoë\r---\r# Radii\r",
        "---\ncreator: 'Zoë'\ntags: [unclosed\n---\n\n# Radii",
    ],
)
def test_a_note_reads_the_same_however_it_is_saved(finished, content):
    (finished.folder / "hub/notes/my note.md").write_bytes(content.encode())
    (note,) = finished.json("notes")
    assert (note["author"], note["title"]) == ("Zoë", "Radii")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run = Run(folder / "out")
    run.complete(*make_project(folder), "-i", 0)
    return run


def test_skills_start_with_one_and_are_shared_as_files(team):
    (starter,) = team.ask(ONE, "skills")
    assert "SKILL.md" in starter["body"]
    skill = team.workspace(ONE) / ".coral/skills/polish"
    (skill / "scripts").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: polish\ndescription: Polishes radii.\n---\nRun it.\n")
    (skill / "scripts/polish.py").write_text("print(1)\n")
    found = team.ask(TWO, "skills", "-r", "polish")
    assert (found["title"], found["files"]) == ("Polishes radii.", ["scripts/polish.py"])


@pytest.mark.slow
@pytest.mark.parametrize(("agents", "form"), [(1, "working alone"), (3, "one of 3 agents")])
def test_the_instructions_are_short_and_fit_the_team(run, tmp_path, agents, form):
    project = make_project(tmp_path, config="prompt: {system_message: Make X large.}")
    with run.seated(*project, agents=agents):
        instructions = (run.workspace() / "CORAL.md").read_text()
    assert "Make X large." in instructions and form in instructions
    assert len(instructions.split()) < 450


@pytest.mark.slow
@pytest.mark.parametrize("part", ["attempts", "notes", "skills"])
def test_sharing_switches_one_part_off(run, tmp_path, part):
    agent = """
    hub = pathlib.Path.cwd().parents[1] / "hub"
    if NAME == "agent-1":
        coral("notes", "add", "idea", "secret")
        sh("sh", "-c", "mkdir .coral/skills/tool && echo secret > .coral/skills/tool/SKILL.md")
        submit(1, title="secret")
        time.sleep(600)
    submit(0)
    until(lambda: coral("wait")["evaluations_left"] == 2)
    # One grading runs at a time, so the teammate's is done once this is.
    submit(0)
    for part, command in [("attempts", "log"), ("notes", "notes"), ("skills", "skills")]:
        by_file = sh("grep", "-Rl", "secret", f".coral/{part}/", hub / part).stdout
        report(part=part, seen=["secret" in json.dumps(coral(command)), bool(by_file)])
    submit(0)
    """
    options = ["-i", 4, "--set", f"sharing.{part}=false", "--set", "health.grace=0"]
    run.complete(*make_project(tmp_path), *options, *script(tmp_path, agent, agents=2))

    seen = {entry["part"]: entry["seen"] for entry in run.reports(TWO)}
    assert seen == {name: [name != part] * 2 for name in ("attempts", "notes", "skills")}
    mention = {"attempts": "everyone's", "notes": "coral notes", "skills": "coral skills"}
    instructions = (run.workspace(TWO) / "CORAL.md").read_text()
    assert [name for name, words in mention.items() if words not in instructions] == [part]
