"""Which models the search agents use, so that nobody pays for one unawares."""

from typing import Any

from coral_plugin.api import Run, StoredRun, one_line

Json = dict[str, Any]
_KEY = "shepherd.models"


def remember_models(run: Run) -> None:
    """At each start and resume, since a program's default can change in between."""
    models = []
    for profile in dict.fromkeys(run.plan.profiles):
        runtime = run.plan.runtime(profile)
        is_default = runtime.uses_model and not profile.model.name
        entry = {"runtime": profile.runtime, "model": runtime.chosen_model(profile), "is_default": is_default}
        if entry not in models:
            models.append(entry)
    run.state.put(_KEY, models)


def models_of(run: StoredRun) -> list[Json]:
    """Empty for a run of an earlier release that has not been resumed."""
    return list(run.record.get(_KEY, []))


def in_words(models: list[Json]) -> list[str]:
    if not models:
        return []
    mend = " --model chooses another." if any(entry["is_default"] for entry in models) else ""
    return [f"Search agents run on {' and '.join(map(_one, models))}.{mend}"]


def _one(entry: Json) -> str:
    runtime, name = entry["runtime"], one_line(entry["model"] or "", 80)
    if entry["is_default"]:
        return f"{runtime} with its default model, {name}" if name else f"{runtime} with its default model"
    return f"{runtime} with {name}" if name else str(runtime)
