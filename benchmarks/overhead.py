"""What a run costs beyond its grader, beside MIT CORAL and stock OpenEvolve in the same run.

    python benchmarks/overhead.py MIT_CORAL_CHECKOUT MIT_CORAL_COMMAND

The checkout gives the kernel that both grade, and the command is its installed `coral`. No model is involved.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from overhead_systems import BIN, Live, environment, mit_coral, ours, trivial_project, waited_for_cpu

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.model_server import KEY, ModelServer

KERNEL = "kernel_builder.py"


def row(name: str, theirs: float, mine: float, unit: str, more_is_better: bool = False) -> None:
    ratio = mine / theirs if more_is_better else theirs / mine
    print(f"| {name} | {theirs:.3g} {unit} | {mine:.3g} {unit} | {ratio:.1f}× |", flush=True)


def throughput(live: Live, seconds: float) -> float:
    def work(seat: int) -> int:
        done = 0
        while time.monotonic() < deadline:
            live.evaluate(seat)
            done += 1
        return done

    live.evaluate()
    started = time.monotonic()
    deadline = started + seconds
    with ThreadPoolExecutor(len(live.workspaces)) as threads:
        total = sum(threads.map(work, range(len(live.workspaces))))
    return total / (time.monotonic() - started)


def idle_share(live: Live, seconds: float) -> float:
    time.sleep(5)
    before = live.cpu()
    time.sleep(seconds)
    return max(live.cpu() - before, 0.01) / seconds * 100


def measure(live: Live, seconds: float) -> dict[str, float]:
    if len(live.workspaces) > 4:
        return {"rate": throughput(live, seconds), "idle": idle_share(live, seconds)}
    figures = {"eval": live.cost(live.evaluate, 30), "log": live.cost(lambda: live.command("log"), 30)}
    best = next(word for word in live.command("log").split() if len(word) == 8 and _is_hex(word))
    return figures | {
        "show": live.cost(lambda: live.command("show", best), 30),
        "rate": throughput(live, seconds),
    }


def _is_hex(word: str) -> bool:
    return all(character in "0123456789abcdef" for character in word)


def board_cost(folder: Path) -> float:
    with ours(folder, 4, [*trivial_project(folder), "--strategy", "board"]) as live:
        for round_ in range(30):
            claim = ["--new", f"way-{round_ // 10}"] if round_ % 10 == 0 else [f"way-{round_ // 10}"]
            live.command("claim", *claim, "--method", f"method number {round_}")
            live.evaluate()
            live.command("insight", "It rose.")
        return live.cost(lambda: live.command("board"), 30)


def kernel_costs(scratch: Path, checkout: Path, coral: Path) -> tuple[float, float]:
    shutil.copytree(checkout / "examples/kernel_builder", scratch / "their-kernel")
    with mit_coral(scratch / "their-kernel", 1, coral, KERNEL) as live:
        theirs, their_words = live.cost(live.evaluate, 5), live.evaluate()
    with ours(scratch / "our-kernel", 1, ["--task", "vliw_kernel"], "initial_program.py") as live:
        shutil.copy(checkout / "examples/kernel_builder/seed" / KERNEL, live.workspaces[0] / live.program)
        mine, cycles = live.cost(live.evaluate, 20), live.evaluate().split()[3]
    if cycles not in their_words.replace(",", ""):
        raise SystemExit(f"The two graders disagree: {cycles} against\n{their_words}")
    return theirs, mine


def stock_cost(folder: Path, iterations: int = 300) -> float:
    """CPU seconds for each iteration of stock OpenEvolve, less its start. The scripted model's are not counted."""
    project, used = trivial_project(folder), []
    (folder / "config.yaml").write_text("diff_based_evolution: false\nlog_level: ERROR\n")
    with ModelServer(lambda request: f"```python\nX = {time.time()}\n```") as server:
        for count in (1, iterations + 1):
            argv = [
                BIN / "openevolve",
                "run",
                *project,
                "-c",
                "config.yaml",
                "-i",
                count,
                "-o",
                f"out-{count}",
            ]
            argv += ["--api-base", server.api_base, "--primary-model", "scripted"]
            before, env = waited_for_cpu(), environment(folder) | {"OPENAI_API_KEY": KEY}
            subprocess.run(list(map(str, argv)), cwd=folder, env=env, check=True, capture_output=True)
            used.append(waited_for_cpu() - before)
    return (used[1] - used[0]) / iterations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("coral", type=Path)
    parser.add_argument("--seconds", type=float, default=15, help="for each rate, and for idling")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, theirs, mine = Path(name), {}, {}
        for agents in (4, 16):
            with mit_coral(scratch / f"theirs-{agents}", agents, options.coral.absolute()) as live:
                theirs[agents] = measure(live, options.seconds)
            with ours(scratch / f"ours-{agents}", agents) as live:
                mine[agents] = measure(live, options.seconds)
        print("| | Peer | Ours | Ratio |\n|---|---|---|---|")
        for command in ("eval", "log", "show"):
            row(f"`coral {command}`, CPU", theirs[4][command] * 1000, mine[4][command] * 1000, "ms")
        row(
            "`coral board` against its `log`, CPU",
            theirs[4]["log"] * 1000,
            board_cost(scratch / "board") * 1000,
            "ms",
        )
        for agents in (4, 16):
            row(
                f"Evaluations with {agents} agents",
                theirs[agents]["rate"],
                mine[agents]["rate"],
                "a second",
                True,
            )
        row("Idle with 16 agents, all processes", theirs[16]["idle"], mine[16]["idle"], "% of a core")
        row(
            "One kernel evaluation, CPU",
            *kernel_costs(scratch, options.checkout, options.coral.absolute()),
            "s",
        )
        row(
            "Stock OpenEvolve's iteration, CPU",
            stock_cost(scratch / "stock") * 1000,
            mine[4]["eval"] * 1000,
            "ms",
        )


if __name__ == "__main__":
    main()
