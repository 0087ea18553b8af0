"""Sends mutated requests to a live supervisor's mailbox. Each must get an answer, and none an internal error.

python benchmarks/fuzz_mailbox.py [--seconds 600] [--seed 0]
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from overhead_systems import ours, trivial_project

from coral_plugin import mailbox

COMMANDS = [
    "eval -m title --inspired-by seed",
    "wait",
    "test --trace t",
    "log -n 3 --agent agent-1 --search grid --recent",
    "show best --diff --file program.py",
    "show #1 --picture p.svg",
    "diff seed best",
    "checkout best",
    "revert",
    "notes add folder/name text",
    "notes -r 1 --history -s text -n 2",
    "skills -r write-a-skill",
    "heartbeat set mine --every 2 --prompt words --trigger plateau --global",
    "heartbeat remove mine",
    "board --at 1",
    "board --explain way",
    "direction way",
    "tree show best",
    "tree --format dot",
    "claim --new way --method how",
    "claim way --method other",
    "insight learnt",
]
ODD_WORDS = [
    *(
        "",
        " ",
        "-",
        "--",
        "-1",
        "0",
        "9" * 30,
        "9" * 5000,
        "1e999",
        "nan",
        "²",
        "٣",
        "#",
        "#-1",
        "--json",
        "--help",
    ),
    *(
        "..",
        "../..",
        "/",
        "a/" * 200,
        "x" * 300,
        "x" * 100_000,
        "a.md/b",
        "\0",
        "\ud800",
        "\x1b[2J",
        "\n",
        "'",
        '"',
    ),
    *("%s", "{{ 1 }}", "*", "a OR b", "\\", "é", "ß" * 90, "😀" * 90, "名" * 99, "--run=x", "@file"),
]


def request(rng: random.Random) -> bytes:
    argv: list[object] = list(rng.choice(COMMANDS).split())
    for _ in range(rng.choice([0, 1, 1, 2, 4])):
        place, word = (
            rng.randrange(len(argv) + 1),
            rng.choice(ODD_WORDS if rng.random() < 0.7 else rng.choice(COMMANDS).split()),
        )
        argv[place : place + rng.choice([0, 1, 1])] = [word][: rng.choice([0, 1, 1, 1])]
    message: dict[str, object] = {"argv": argv + ["--json"] * rng.randrange(2)}
    if rng.random() < 0.1:
        message[rng.choice(["argv", "wait"])] = rng.choice(
            [None, -1, 1e-9, float("nan"), True, "x", [[]], {}, 10**400]
        )
    content = bytearray(json.dumps(message).encode())
    for _ in range(rng.randrange(1, 4) if rng.random() < 0.2 else 0):
        place = rng.randrange(len(content) + 1)
        content[place : place + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
    return bytes(content)


def answer(mail: Path, name: str, content: bytes) -> dict[str, object]:
    (mail / name).write_bytes(content)
    (mail / name).rename(mail / (name + mailbox.REQUEST))
    reply, deadline = mail / (name + mailbox.REPLY), time.monotonic() + 60
    while not reply.exists():
        if time.monotonic() > deadline:
            raise SystemExit(f"No answer to {content[:300]!r}")
        time.sleep(0.001)
    found = json.loads(reply.read_bytes())
    reply.unlink()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, statuses, faults = random.Random(options.seed), Counter(), 0
    for strategy in ("coral", "board"):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            with ours(folder, 1, [*trivial_project(folder), "--strategy", strategy]) as live:
                deadline = time.monotonic() + options.seconds / 2
                while time.monotonic() < deadline:
                    content = request(rng)
                    reply = answer(
                        live.workspaces[0] / mailbox.WORKSPACE_MAIL, str(statuses.total()), content
                    )
                    statuses[reply["status"]] += 1
                    said = f"{reply['stdout']}{reply['stderr']}"
                    if "inside the supervisor" in said or "\x1b" in said:
                        faults += 1
                        print(f"{content[:200]!r}: {said[:200]!r}", flush=True)
    print(f"{statuses.total():,} requests, by exit status {dict(statuses)}, and {faults} faults.")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
