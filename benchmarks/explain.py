"""How many gradings `coral explain` takes, and how often it is right, on programs whose answer is known.

    python benchmarks/explain.py

Each program has 30 changes in random places. Three add 5, 3 and 2 to a score of 100, and a fourth is a helper that
the first of those calls. The search is the command's own, and the programs are graded in this process.
"""

import argparse
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.planted import GAINS, InProcess, diff_of, experiment, intervals_that_hold, planted

NOISES = (0.0, 0.2, 0.5, 1.0, 2.0)


def row(noise: float, trials: int) -> str:
    counts, kept_all, exact, extra, gains, covered = [], 0, 0, [], [], []
    for seed in range(trials):
        program, grader = planted(seed), InProcess(noise, seed)
        results = experiment(diff_of(program.seed, program.result), grader)
        kept = results.kept
        covered += intervals_that_hold(program, results)
        counts.append(grader.count)
        kept_all += program.needed <= kept
        exact += program.needed == kept
        extra.append(len(kept - program.needed))
        gains.append(sum(gain for place, gain in program.gains.items() if place in kept) / sum(GAINS))
    gradings = f"{statistics.median(counts):.0f} ({min(counts)} to {max(counts)})"
    held = f"{statistics.fmean(covered):.1%}" if covered else "-"
    means = f"{statistics.fmean(extra):.2f} | {statistics.fmean(gains):.1%}"
    return f"| {noise:g} | {kept_all} | {exact} | {means} | {held} | {gradings} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=200, help="for each level of noise")
    trials = parser.parse_args().trials
    print(
        "| Noise | Kept all four | Kept only those | Idle changes kept | Gain kept | Intervals that hold | Gradings |"
    )
    print("|---|---|---|---|---|---|---|")
    for noise in NOISES:
        print(row(noise, trials), flush=True)


if __name__ == "__main__":
    main()
