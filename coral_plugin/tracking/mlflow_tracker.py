"""One MLflow run for each of ours, with a step for each evaluation."""

import os
import re
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from coral_plugin.api.core import Attempt, Follower, StoredRun

_STATUS = {"finished": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
_PARAMETERS = ("strategy", "seed", "agents", "runtime", "model", "iterations", "max_cost", "max_time")
_IDENTITY = "coral.run"


class MlflowTracker(Follower):
    def __init__(self, run: StoredRun) -> None:
        self._run, self._client = run, MlflowClient()
        self._id = self._found_or_made(self._experiment())
        self._steps = {attempt.seq: step for step, attempt in enumerate(run.record.finished())}

    def _experiment(self) -> str:
        if given := os.environ.get("MLFLOW_EXPERIMENT_ID"):
            return given
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or self._run.task.name
        known = self._client.get_experiment_by_name(name)
        return str(known.experiment_id if known else self._client.create_experiment(name))

    def _found_or_made(self, experiment: str) -> str:
        """A resume goes on in the same MLflow run, even where the folder has moved."""
        run, client = self._run, self._client
        identity = f"{run.record.attempt(0).id}-{run.record.get('started')}"
        if found := client.search_runs([experiment], f"tags.`{_IDENTITY}` = '{identity}'", max_results=1):
            client.update_run(found[0].info.run_id, status="RUNNING")
            return str(found[0].info.run_id)
        tags = {_IDENTITY: identity, "coral.folder": str(run.folder.path)}
        made = client.create_run(experiment, tags=tags, run_name=run.folder.path.name).info.run_id
        values = {name: run.settings[name] for name in _PARAMETERS}
        values |= {"task": run.task.name, "direction": run.task.direction}
        client.log_batch(
            made, params=[Param(key, str(value)) for key, value in values.items() if value is not None]
        )
        return str(made)

    def graded(self, attempt: Attempt) -> None:
        record = self._run.record
        step = self._steps.setdefault(attempt.seq, len(self._steps))
        values: dict[str, Any] = {"failed": attempt.score is None}
        if attempt.score is not None:
            for name, value in sorted(attempt.metrics.items()):
                key = f"metrics/{_plain(name)}"
                while key in values:  # As for `x<1` and `x>1`.
                    key += "_"
                values[key] = value
            values["score"] = attempt.score
        if best := record.ranked(1, among_first=step):
            values["best_score"] = best[0].score
        values["grading_seconds"] = attempt.seconds
        self._log(values, attempt.finished or attempt.submitted, step)

    def ended(self, state: str, reason: str) -> None:
        run = self._run
        status, best = run.status(), run.record.best()
        totals = {"best_score": status["best"], "cost_usd": status["cost_usd"], "tokens": status["tokens"]}
        self._log(totals, run.record.get("progress")["time"], status["evaluations"])
        self._client.set_tag(self._id, "coral.reason", reason)
        # MLflow cannot take a logged value back.
        withdrawn = [step for step, each in enumerate(run.record.finished()) if each.status == "rejected"]
        self._client.set_tag(self._id, "coral.rejected_steps", " ".join(map(str, withdrawn)))
        self._client.set_terminated(self._id, _STATUS[state])
        if best:
            self._client.set_tag(self._id, "coral.best_attempt", best.id)
            self._client.log_artifacts(self._id, str(run.folder.path / "best"), "best")

    def _log(self, values: dict[str, Any], seconds: float, step: int) -> None:
        metrics = [
            Metric(name, float(value), int(seconds * 1000), step)
            for name, value in values.items()
            if isinstance(value, int | float)
        ]
        self._client.log_batch(self._id, metrics=metrics)


def _plain(name: str) -> str:
    """MLflow refuses a whole batch for one name that it could not use as a file's."""
    return re.sub(r"[^\w -]", "_", name) or "_"
