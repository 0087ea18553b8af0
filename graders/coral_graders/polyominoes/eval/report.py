"""Turn checked answers into a score and feedback."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from coral_graders.polyominoes.eval.instances import Instance
from coral_plugin.grader import Picture, Score

SIZE_BANDS = ((1, 99), (100, 299), (300, 999), (1000, 2999), (3000, 10_000))


@dataclass(frozen=True)
class Result:
    instance: Instance
    coverage: float
    """The percentage of the box that is covered."""
    cpu_seconds: float
    picture: Picture | None = None


def summarise(results: Sequence[Result], program: str, picture: Picture | None) -> Score:
    score = fmean(result.coverage for result in results)
    slowest = max(result.cpu_seconds for result in results)
    metrics = {"combined_score": score, "instances": len(results), "slowest_seconds": slowest}
    lines = [f"{program} covers {score:.2f}% on average. By number of pieces:"]
    for low, high in SIZE_BANDS:
        band = [result for result in results if low <= result.instance.pieces <= high]
        if band:
            coverages = [result.coverage for result in band]
            metrics[f"coverage_{low}_{high}"] = fmean(coverages)
            lines.append(
                f"  {low} to {high}: {fmean(coverages):.2f}% over {len(band)}, worst {min(coverages):.2f}%,"
                f" slowest {max(result.cpu_seconds for result in band):.2f} s"
            )
    return Score(score, metrics, "\n".join(lines), picture)
