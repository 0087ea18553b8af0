"""Time the packing checkers: polyominoes beside the official checker, circles beside all-pairs NumPy.

python benchmarks/packing.py [--checker BINARY --inputs FOLDER [--solver BINARY]]
"""

import argparse
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np

from coral_kernels import circles, polyomino

ROUNDS = 15


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build_seed(scratch: Path) -> Path:
    source = files("coral_graders.polyominoes") / "seed" / "solution.cpp"
    subprocess.run(["g++", "-O2", "-std=c++17", str(source), "-o", scratch / "seed"], check=True)
    return scratch / "seed"


def official_check(checker: Path, instance: Path, answer: Path) -> tuple[int, int]:
    """The checker wants a third file, the jury's answer, which it never reads."""
    verdict = subprocess.run([checker, instance, answer, answer], capture_output=True, text=True).stderr
    found = re.search(r"cells=(\d+).*area=(\d+)", verdict)
    if not found:
        raise SystemExit(f"The official checker refused the answer to {instance.name}: {verdict}")
    return int(found[1]), int(found[2])


def time_polyominoes(checker: Path, inputs: list[Path], solver: Path, scratch: Path) -> None:
    pairs = [(path, scratch / f"{path.stem}.out") for path in inputs]
    for instance, answer in pairs:
        solved = subprocess.run([solver], input=instance.read_bytes(), capture_output=True, check=True)
        answer.write_bytes(solved.stdout)
    texts = [(instance.read_bytes(), answer.read_bytes()) for instance, answer in pairs]
    results = [polyomino.check(*pair) for pair in texts]
    ours, theirs = [], []
    for _ in range(ROUNDS):
        started = children_cpu_seconds()
        verdicts = [official_check(checker, *pair) for pair in pairs]
        theirs.append(children_cpu_seconds() - started)
        ours.append(cpu_seconds(lambda: [polyomino.check(*pair) for pair in texts]))
        if verdicts != results:
            raise SystemExit("The two checkers disagree.")
    our_time, their_time = statistics.median(ours), statistics.median(theirs)
    coverage = 100 * statistics.fmean(cells / area for cells, area in results)
    print(f"Polyominoes: {len(pairs)} answers that score {coverage:.2f}; the checkers agree on all")
    print(f"  official {their_time * 1e3:.1f} ms, ours {our_time * 1e3:.2f} ms: {their_time / our_time:.0f}x")


def even_circles(count: int) -> tuple[np.ndarray, np.ndarray]:
    side = round(count**0.5)
    return (np.indices((side, side)).reshape(2, -1).T + 0.5) / side, np.full(side * side, 0.5 / side)


def uneven_circles(count: int) -> tuple[np.ndarray, np.ndarray]:
    """One circle that touches all four walls, and ten ever smaller clusters in a corner."""
    centers, radii = even_circles(count // 10)
    scales = 0.07 * 0.4 ** np.arange(10)
    return (
        np.vstack([[[0.5, 0.5]], *((centers + 1) * scale for scale in scales)]),
        np.concatenate([[0.5], *(radii * scale for scale in scales)]),
    )


def heaped_circles(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Specks on one spot: every pair overlaps, within the tolerance."""
    return np.full((count, 2), 0.5), np.full(count, 4e-7)


def all_pairs(centers: np.ndarray, radii: np.ndarray) -> float:
    x, y = centers.T.copy()
    return max(
        (radii[i] + radii[:i] - np.sqrt((x[i] - x[:i]) ** 2 + (y[i] - y[:i]) ** 2)).max()
        for i in range(1, len(radii))
    )


def time_circles() -> None:
    print("Circles: layout, count, ours, time per circle, against all-pairs NumPy")
    for layout in (even_circles, uneven_circles, heaped_circles):
        for count in (100, 1000, 10_000):
            centers, radii = layout(count)
            ours = statistics.median(
                cpu_seconds(partial(circles.check, centers, radii)) for _ in range(ROUNDS)
            )
            plain = cpu_seconds(partial(all_pairs, centers, radii))
            print(
                f"  {layout.__name__:15} {len(radii):6} {ours * 1e3:7.2f} ms"
                f" {ours / len(radii) * 1e6:5.2f} us {plain / ours:5.0f}x"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checker", type=Path, help="Frontier-CS problem 0's checker, built with -O2")
    parser.add_argument("--inputs", type=Path, help="the folder of its *.in files")
    parser.add_argument(
        "--solver", type=Path, help="the program whose answers are checked (default: the seed)"
    )
    args = parser.parse_args()
    if args.checker or args.inputs:
        inputs = sorted(args.inputs.glob("*.in")) if args.inputs else []
        if not (args.checker and inputs):
            parser.error("give both --checker and an --inputs folder that holds *.in files")
        with tempfile.TemporaryDirectory() as scratch:
            solver = args.solver.resolve() if args.solver else build_seed(Path(scratch))
            time_polyominoes(args.checker.resolve(), inputs, solver, Path(scratch))
    time_circles()


if __name__ == "__main__":
    main()
