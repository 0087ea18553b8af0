"""What OpenEvolve is told: the user's config less what would escape the budget, and each attempt's fitness."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coral_plugin.api.core import Attempt, Plan, render
from coral_plugin.config.yaml_file import merged, read_yaml
from coral_plugin.core.scores import Goal, merit
from coral_plugin.evolve.fixed.proposals import WHOLE_PROGRAM
from coral_plugin.evolve.fixed.statement import without_commands
from coral_plugin.evolve.templates import template_folder

CONFIG_KEY = "fixed.config"
"""Where a run keeps what `read_fixed_config` gave."""
_MOST_WORKERS = 60
"""Each keeps a call open, and a mailbox serves only so many."""
_DEFAULT_ISLANDS = 5
_LONGEST_CODE = 1_000_000
_NO_SCORE_YET = -1e12
_KEPT = (
    *("language", "prompt", "database", "diff_based_evolution", "full_rewrite_probability"),
    *("max_code_length", "diff_pattern"),
)
_LEFT_OUT = ("db_path", "artifacts_base_path", "embedding_model", "island_initial_programs")
"""Keys of `database` that would reach outside the run's folder or its budget."""


def read_fixed_config(plan: Plan) -> dict[str, Any]:
    """The part of the user's config that shapes the search, with no key in it."""
    path = Path(plan.openevolve["config"]) if plan.openevolve.get("config") else None
    written = read_yaml(path, last_key_wins=True) if path else {}
    written = json.loads(json.dumps(written, default=str), object_hook=_without_empty)
    config = {key: written[key] for key in _KEPT if key in written}
    for name in _LEFT_OUT:
        config.get("database", {}).pop(name, None)
    if folder := template_folder(path, config.get("prompt", {}).pop("template_dir", None)):
        config["prompt"]["template_dir"] = str(folder)
    if workers := written.get("evaluator", {}).get("parallel_evaluations"):
        config["evaluator"] = {"parallel_evaluations": min(workers, _MOST_WORKERS)}
    return config


def first_batch(written: dict[str, Any], agents: int) -> int:
    """How many prompts OpenEvolve writes before it has any result: two for each worker, shared among islands."""
    workers = written.get("evaluator", {}).get("parallel_evaluations") or min(agents, _MOST_WORKERS)
    islands = written.get("database", {}).get("num_islands") or _DEFAULT_ISLANDS
    return islands * max(1, 2 * workers // islands)


def is_offline(plan: Plan) -> bool:
    return any(plan.runtime(profile).offline for profile in plan.profiles)


def _without_empty(section: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if value is not None}


def config_for(
    plan: Plan, written: dict[str, Any], weights: Sequence[int], evaluations: int
) -> dict[str, Any]:
    """Models are named by their number in `weights`. A resume takes another seed, so as not to ask the same again."""
    defaults = {
        "max_code_length": _LONGEST_CODE,
        "evaluator": {"parallel_evaluations": min(len(plan.profiles), _MOST_WORKERS)},
    }
    ours: dict[str, Any] = {
        "log_level": "WARNING",
        "random_seed": ((plan.settings.seed or 0) + (evaluations << 16)) % 2**32,
        "enforce_evolve_blocks": plan.task.enforce_evolve_blocks,
        "llm": {"models": [{"name": str(number), "weight": float(n)} for number, n in enumerate(weights)]},
        "prompt": {},
    }
    if plan.task.grader.kind != "openevolve":
        told = {"task": without_commands(plan.task), "rules": plan.settings.grader, "frozen": plan.frozen}
        ours["prompt"]["system_message"] = render("fixed_system", persona="", **told)
    if is_offline(plan):
        ours |= {"diff_based_evolution": True, "full_rewrite_probability": 0.0, "diff_pattern": WHOLE_PROGRAM}
        ours["prompt"]["programs_as_changes_description"] = False
    return merged(merged(defaults, written), ours)


class Merits:
    """OpenEvolve maximises a number, and gives a failure 0, which would beat every negative score."""

    def __init__(self, direction: Goal) -> None:
        self._direction = direction
        self._worst: float | None = None

    def result(self, attempt: Attempt) -> dict[str, Any]:
        """The fields of its EvaluationResult."""
        metrics = _without_empty(attempt.metrics)
        if attempt.score is not None:
            fitness = merit(attempt.score, self._direction)
            self._worst = fitness if self._worst is None else min(self._worst, fitness)
        elif self._worst is None:
            fitness = _NO_SCORE_YET
        else:
            fitness = 0.0 if self._worst > 0 else max(2 * self._worst - 1, -1e308)
        feedback = attempt.feedback if attempt.score is not None else f"{attempt.status}: {attempt.feedback}"
        return {
            "metrics": metrics | {"combined_score": fitness},
            "artifacts": {"feedback": feedback} if feedback else {},
        }
