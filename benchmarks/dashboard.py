"""Time how long a large run takes to open in Chromium, beside OpenEvolve's visualizer if its checkout is given.

python benchmarks/dashboard.py [--attempts N] [--openevolve CHECKOUT] [--keep FOLDER]

The run is made up: it has a board, failures, spend and borrowed ideas, and says nothing about any search.
"""

import argparse
import contextlib
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

from coral_plugin.board.labels import Labels
from coral_plugin.core.records import Agent, Attempt, File, Usage
from coral_plugin.core.task import GraderSpec, Task
from coral_plugin.dashboard.server import create_app
from coral_plugin.dashboard.site import Site
from coral_plugin.plugins.registry import Plugins
from coral_plugin.run.opening import sole_writer
from coral_plugin.store.layout import RunFolder
from coral_plugin.store.run import StoredRun

CORAL = Path(sys.executable).with_name("coral")
OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
)
VIEWS = ("overview", "board", "lineage", "attempt/best")
AGENTS, DIRECTIONS, ROUNDS = 8, 12, 3
PROGRAM = "".join(f"def step_{line}(x):\n    return x * {line} + 1\n\n\n" for line in range(25))
VISUALIZER = """
import json, sys, time
sys.path.insert(0, sys.argv[1])
from visualizer import load_evolution_data
began = time.process_time()
size = len(json.dumps(load_evolution_data(sys.argv[2])))
print(time.process_time() - began, size)
"""


def next_attempt(chance: random.Random, scored: list[Attempt], seq: int, count: int) -> Attempt:
    parent = max(chance.choices(scored[-60:], k=3), key=lambda attempt: attempt.score)
    direction = parent.extra.get("direction")
    if not direction or chance.random() < 0.1:
        direction = f"direction {chance.randrange(2 + (DIRECTIONS - 1) * seq // count)}"
    score = None if chance.random() < 0.08 else parent.score + chance.gauss(0, 1)
    return Attempt(
        *("", seq, f"agent-{chance.randrange(AGENTS) + 1}", f"Change {seq}, in {direction}", parent.id),
        status="crashed" if score is None else "improved" if score > parent.score else "regressed",
        score=score,
        feedback="A line of feedback from the grader.\n" * 10,
        inspired_by=(chance.choice(scored[-100:]).id,) if chance.random() < 0.05 else (),
        finished=time.time(),
        elapsed=4.0 * seq,
        extra={"direction": direction},
    )


def write_run(path: Path, count: int) -> None:
    chance, folder = random.Random(1), RunFolder(path)
    with sole_writer(folder) as (record, code), record.transaction():
        task = Task("made-up", "A made-up run.", GraderSpec("openevolve", "evaluator.py"), "program.py")
        record.put("task", task.to_json())
        settings = Plugins().settings_type(strategy="board", iterations=count, agents=AGENTS)
        record.put("settings", settings.to_json())
        trees = [code.add_tree({"program.py": File(f"{PROGRAM}X = {n}\n".encode())}) for n in range(50)]
        scored: list[Attempt] = []
        for seq in range(count + 1):
            seed = Attempt("", 0, "seed", "The seed", None, "baseline", 100.0)
            attempt, tree = next_attempt(chance, scored, seq, count) if seq else seed, trees[seq % len(trees)]
            attempt = replace(attempt, id=code.commit(tree, attempt.parent, attempt.agent, attempt.title))
            record.add_attempt(attempt, tree)
            record.finish_attempt(attempt, attempt.score)
            record.add_spend(attempt.agent, Usage("made-up", 1000, 100, cost_usd=0.01))
            if attempt.score is not None:
                scored.append(attempt)
        for number in range(AGENTS):
            record.save_agent(Agent(f"agent-{number + 1}", "api", "made-up", state="done"))
        labels = Labels(StoredRun(folder, record), record)
        labels.note(verifier="claim", model=None, done=count)
        labels.advance()
        record.put("started", time.time())
        record.put("spent", {"usd": 0.01 * count, "tokens": 1100 * count, "complete": True})
        record.put("progress", {"state": "finished", "reason": "", "elapsed": 4.0 * count, "time": 0})


@contextlib.contextmanager
def served(run: Path) -> Iterator[str]:
    command = [CORAL, "ui", "--run", run, "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def cpu_of_children() -> dict[int, float]:
    used = {}
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            used[child.pid] = sum(child.cpu_times()[:2])
    return used


def opening(page: Page, url: str) -> tuple[float, float]:
    """Seconds from asking to the first painted frame with the view in it: by the clock, and of all CPUs."""
    before, began = cpu_of_children(), time.perf_counter()
    page.goto(url)
    page.wait_for_selector("main[aria-busy=false] .card:not([hidden])")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    seconds = time.perf_counter() - began
    cpu = sum(used - before.get(pid, 0) for pid, used in cpu_of_children().items())
    page.goto("about:blank")
    return seconds, cpu


def time_views(run: Path, report: Path) -> None:
    print(f"{'median of ' + str(ROUNDS):<14}{'coral ui, cold':>24}{'report':>24}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page()
        # Not counted: a browser goes on starting for a while after its first tab opens.
        opening(page, report.as_uri())
        for view in VIEWS:
            live, saved = [], []
            for _ in range(ROUNDS):
                with served(run) as url:
                    live.append(opening(page, f"{url}#/{view}"))
                saved.append(opening(page, f"{report.as_uri()}#/{view}"))
            cells = (
                "{:.2f} s, {:.2f} s CPU".format(*map(statistics.median, zip(*times, strict=True)))
                for times in (live, saved)
            )
            print(f"{view:<14}{''.join(cell.rjust(24) for cell in cells)}", flush=True)


def write_checkpoint(run: Path, checkpoint: Path) -> None:
    """The same attempts, as OpenEvolve stores programs."""
    (checkpoint / "programs").mkdir(parents=True)
    with StoredRun.open(run) as stored:
        attempts = list(stored.record.attempts())
    for attempt in attempts:
        program = {"id": attempt.id, "code": PROGRAM, "parent_id": attempt.parent, "generation": attempt.seq}
        program |= {"metrics": {"combined_score": attempt.score}, "metadata": {}}
        (checkpoint / "programs" / f"{attempt.id}.json").write_text(json.dumps(program))
    metadata = {"islands": [[attempt.id for attempt in attempts]], "archive": []}
    (checkpoint / "metadata.json").write_text(json.dumps(metadata))


def beside_visualizer(run: Path, checkout: Path, scratch: Path) -> None:
    """Only the servers: the visualizer's page needs a CDN."""
    write_checkpoint(run, scratch / "checkpoint")
    command = [sys.executable, "-B", "-c", VISUALIZER, checkout / "scripts", scratch / "checkpoint"]
    theirs, their_bytes = map(float, subprocess.check_output(command, cwd=scratch).split())
    client, began = create_app(Site(run)).test_client(), time.process_time()
    size = sum(len(client.get(f"/data/{kind}").data) for kind in ("outline", "summary", "task", "attempts"))
    ours = time.process_time() - began
    print(f"Data of the first view: {ours:.2f} s CPU, {size / 1e6:.1f} MB.")
    print(
        f"OpenEvolve's visualizer: {theirs:.2f} s CPU, {their_bytes / 1e6:.1f} MB. Ratio {ours / theirs:.2f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--attempts", type=int, default=10_000)
    parser.add_argument("--openevolve", type=Path, metavar="CHECKOUT")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="write the run here, or use the one there"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run, report = (options.keep or Path(scratch, "run")).resolve(), Path(scratch, "report.html")
        if not run.exists():
            write_run(run, options.attempts)
        began = time.perf_counter()
        subprocess.run([CORAL, "report", "--run", run, "--output", report], check=True)
        print(f"That took {time.perf_counter() - began:.1f} s. Load average {psutil.getloadavg()[0]:.1f}.")
        time_views(run, report)
        if options.openevolve:
            beside_visualizer(run, options.openevolve.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
