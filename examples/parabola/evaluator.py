"""An ordinary OpenEvolve evaluator."""

import math
import runpy


def evaluate(program_path):
    approximate = runpy.run_path(program_path)["approximate"]
    points = [math.pi * step / 200 for step in range(201)]
    worst = max(abs(approximate(x) - math.sin(x)) for x in points)
    return {"combined_score": 1 / (1 + 10 * worst), "worst_error": worst}
