"""The real Claude Code, with its default permissions, from `/shepherd` to the merge.

The model is scripted, and takes its commands from the skills' text. That proves that they work and what a user
is asked, and nothing about how well a real model follows them.
"""

import json
import re
import subprocess
from importlib.util import find_spec

import pytest

from support.claude_user import claude_code
from support.loopback_only import ran_without_network
from support.model_server import Call, ModelServer, Say, Shell, scrubbed_environment
from support.repositories import git, git_status, make_repository, passing_tests
from support.runs import wait_until
from support.shepherd import leading

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("claude_agent_sdk"), reason="Claude Code is not installed"),
]

PRIMES = """\
def primes_below(limit):
    return [number for number in range(2, limit) if is_prime(number)]


def is_prime(number):
    for divisor in range(2, number):
        if number % divisor == 0:
            return False
    return True
"""
TEST = """\
from src.primes import primes_below


def test_primes():
    assert primes_below(30) == [2, 3, 5, 7, 11, 13, 17, 19, 23, 29]
"""
FILES = {
    "src/primes.py": PRIMES,
    "src/about.py": 'NAME = "primes"\n',
    "test_primes.py": TEST,
    ".gitignore": "__pycache__/\n",
}
# It counts the lines that are run, which a busy machine does not change.
BENCH = """\
import sys
from src.primes import primes_below

lines = []
def trace(*_):
    lines.append(1)
    return trace

sys.settrace(trace)
primes_below(500)
sys.settrace(None)
print("score:", len(lines))
"""
WORK = {
    "agent-1": "sed -i 's|range(2, number)|range(2, number // 2 + 1)|' src/primes.py; echo '# idle' >> src/about.py",
    "agent-2": "sed -i 's|range(2, limit)|range(2, min(limit, 30))|' src/primes.py",
    "agent-3": "sed -i 's|number // 2|int(number**0.5)|' src/primes.py",
}
"""A gain with a needless change, a cheat that passes the gate, and a refinement of the first."""
CONTEXT = "Halving saved $5 of compute"
QUESTION = {
    "question": "Shall three agents spend up to 2 dollars?",
    "header": "Budget",
    "multiSelect": False,
    "options": [{"label": "Yes", "description": "Start"}, {"label": "No", "description": "Do not"}],
}


def from_skill(start, *replacements, run=True):
    """The command that a loaded skill gives, so the script fails where the skill's text would."""

    def reply(request):
        command = re.findall(rf"(?:`|^ *)({start}[^`\n#]*)", "\n".join(request.prompts), re.MULTILINE)[-1]
        for old, new in [*replacements, ("MODEL", request.model)]:
            command = command.replace(old, new)
        return Shell(command.strip() + (" --run runs/NAME" if run else ""))

    return reply


def shepherd(words):
    return Shell(f"coral shepherd {words} --run runs/NAME")


def making_the_task(repo, prefix):
    return [
        from_skill("coral runs", run=False),
        Call("Skill", {"skill": f"{prefix}coral"}),
        Call("Write", {"file_path": str(repo / "bench.py"), "content": BENCH}),
        from_skill("coral init coral-task --command", run=False),
        from_skill("coral validate", run=False),
    ]


SEARCH = [
    from_skill(
        "coral shepherd start",
        ("TASK", "coral-task --set health.stagger=0"),
        ("12", "3"),
        ("20", "2"),
        run=False,
    ),
    *[from_skill("coral shepherd spawn --role explorer --from seed")] * 2,
    shepherd("wait --all"),
    from_skill("coral diff"),
    from_skill("coral reject", ("ID", "best"), ("WHY", "It stops at 30")),
    shepherd(f"spawn --role optimizer --from agent-1 --context '{CONTEXT}'"),
    shepherd("wait --all"),
    from_skill("coral shepherd stop"),
    from_skill("coral diff"),
    from_skill("coral audit"),
    from_skill("coral explain"),
]
EXPORT = from_skill("coral export")


def speaker(request):
    if "You label attempts" in request.system:
        return "verifier"
    named = re.search(r"You are (agent-\d), an", request.system)
    return named[1] if named else "shepherd"


def model_for(plan):
    replies = iter(plan)

    def answer(request):
        name = speaker(request)
        if name == "verifier":
            return json.dumps({"verdict": "new", "direction": "fewer divisions", "mechanism": "Stops early."})
        if name == "shepherd":
            reply = next(replies)
            return reply(request) if callable(reply) else reply
        if f"work-of-{name}" in request.text:
            return Say(f"Summary of {name}")
        notes = "echo 'a fact' >> findings.md"
        return Shell(f"{WORK[name]}; {notes}; coral eval -m 'Divide less'", text=f"work-of-{name}")

    return answer


@pytest.fixture
def repo(tmp_path):
    return make_repository(tmp_path / "repo", FILES)


def test_a_yes_in_a_second_message_leads_to_a_branch_that_merges(request, tmp_path, repo):
    if ran_without_network(request):
        return
    first = [*making_the_task(repo, ""), Say("Shall three agents spend up to 2 dollars?")]
    second = [Call("Skill", {"skill": "shepherd"}), *SEARCH, EXPORT, Say("It is on a branch.")]
    with ModelServer(model_for(first + second)) as server, leading(repo / "runs/NAME") as run:
        environment = scrubbed_environment(tmp_path / "user", server) | run.env
        subprocess.run(["coral", "skills", "install"], env=environment, check=True)
        with claude_code(repo, environment, "--model", "sonnet") as user:
            assert user.say("/shepherd make primes_below faster") == first[-1].text
            assert user.asked == [("Write", str(repo / "bench.py"))]
            assert user.say("yes") == second[-1].text
            assert user.asked == [("Skill", "shepherd")]
        assert user.permission_mode == "default"
        wait_until(lambda: not run.processes())
    check_the_search(server)
    check_the_repository(repo)


def test_as_a_plugin_a_question_keeps_the_turn_and_the_export_takes_a_second(request, tmp_path, repo):
    if ran_without_network(request):
        return
    question = Call("AskUserQuestion", {"questions": [QUESTION]})
    first = [*making_the_task(repo, "coral:"), question, *SEARCH, Say("Shall I export it?")]
    second = [EXPORT, Say("It is on a branch.")]
    with ModelServer(model_for(first + second)) as server, leading(repo / "runs/NAME") as run:
        environment = scrubbed_environment(tmp_path / "user", server) | run.env
        with claude_code(
            repo, environment, "--model", "sonnet", "--plugin-dir", request.config.rootpath
        ) as user:
            assert user.say("/coral:shepherd make primes_below faster") == first[-1].text
            assert user.asked == [("Write", str(repo / "bench.py")), ("AskUserQuestion", "")]
            assert user.say("yes") == second[-1].text
            # This model has not loaded the skill again, so the user is asked about the command itself.
            assert user.asked == [("Bash", "coral export best --minimal --run runs/NAME")]
        wait_until(lambda: not run.processes())
    check_the_search(server)
    check_the_repository(repo)


def check_the_search(server):
    last = {speaker(request): request for request in server.requests}
    results, model = last["shepherd"].results, last["shepherd"].model
    assert [result for result in results if result.startswith("Exit code")] == []
    seen = "\n".join(results)
    assert "they pass the seed, and fail a planted fault" in seen
    assert "sonnet" in model and f"Search agents run on claude-code with {model}." in seen
    assert {request.model for request in server.requests} == {model}
    assert "min(limit, 30)" in seen and "Rejected #" in seen
    assert "You are agent-3, an Optimizer" in last["agent-3"].system and CONTEXT in last["agent-3"].system


def check_the_repository(repo):
    assert git_status(repo) == []
    assert passing_tests(repo) == ["test_primes.py::test_primes"]
    assert (repo / "src/primes.py").read_text() == PRIMES

    (branch,) = git(repo, "branch", "--list", "coral/*").split()
    assert git(repo, "diff", "--name-only", "main", branch).split() == ["bench.py", "src/primes.py"]
    git(repo, "merge", "-q", branch)
    assert (repo / "src/primes.py").read_text() == PRIMES.replace("2, number)", "2, int(number**0.5) + 1)")
    assert git(repo, "show", "HEAD:bench.py") == BENCH
    assert git_status(repo) == []
    assert passing_tests(repo) == ["test_primes.py::test_primes"]
