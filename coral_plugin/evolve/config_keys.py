"""What becomes of each key of an OpenEvolve config. `make docs` writes it into docs/config.md."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from coral_plugin.core.text import one_line

Reach = Literal["always", "loop", "population", "never"]
"""`loop` keys shape OpenEvolve's own loop. `population` keys shape that loop and the plugin `fixed-operators`."""


@dataclass(frozen=True)
class Fate:
    reach: Reach
    words: str
    """What it does, or why it does nothing."""
    keys: tuple[str, ...]


def _fate(reach: Reach, words: str, keys: str) -> Fate:
    return Fate(reach, words, tuple(keys.split()))


FATES = (
    _fate("always", "The number of evaluations, unless `iterations` is given.", "max_iterations"),
    _fate("always", "The run's `seed`. With null, no seed is sent to the model.", "random_seed"),
    _fate("always", "When checkpoints are written.", "checkpoint_interval checkpoint_on_improvement"),
    _fate("always", "Recorded in checkpoints and in `best/`.", "language"),
    _fate("always", "For `private/supervisor.log`.", "log_level logger_prefix"),
    _fate("always", "Edits outside the markers are undone, and the agent is told.", "enforce_evolve_blocks"),
    _fate(
        "always",
        "The run stops early, as in OpenEvolve.",
        "early_stopping_patience convergence_threshold early_stopping_metric",
    ),
    _fate(
        "always",
        "The agents' models. Several share the seats by weight.",
        "llm.models llm.name llm.weight llm.primary_model llm.primary_model_weight llm.secondary_model "
        "llm.secondary_model_weight",
    ),
    _fate(
        "always",
        "How a model is reached. With no key, `OPENAI_API_KEY` is used, but a key alone never selects a model.",
        "llm.provider llm.api_base llm.api_key llm.timeout",
    ),
    _fate(
        "always",
        "Sent with each request of an `api` agent.",
        "llm.temperature llm.top_p llm.max_tokens llm.reasoning_effort",
    ),
    _fate("always", "What one evaluation may cost.", "llm.max_budget_usd"),
    _fate("always", "No model is called. People take the seats with `coral join`.", "llm.manual_mode"),
    _fate(
        "always",
        "The task's description, as text or as a template's name.",
        "prompt.system_message prompt.template_dir",
    ),
    _fate(
        "always",
        "Each is graded, the best becomes the seed, and agents can read the others.",
        "database.island_initial_programs",
    ),
    _fate(
        "always",
        "The size and the islands of checkpoints, and of OpenEvolve's population where that is used.",
        "database.population_size database.archive_size database.num_islands",
    ),
    _fate("always", "These metrics are left out of a mean score.", "database.feature_dimensions"),
    _fate("always", "A hard limit, for each stage of a cascade.", "evaluator.timeout"),
    _fate(
        "always",
        "As in OpenEvolve. Artifacts become feedback.",
        "evaluator.cascade_evaluation evaluator.cascade_thresholds evaluator.evaluator_args "
        "evaluator.enable_artifacts",
    ),
    _fate("always", "Gradings at once. The default is 1.", "evaluator.parallel_evaluations"),
    _fate("always", "Enforced, as `limits.memory_mb`.", "evaluator.memory_limit_mb"),
    _fate(
        "always",
        "A model judges each program.",
        "evaluator.use_llm_feedback evaluator.llm_feedback_weight llm.evaluator_models "
        "prompt.evaluator_system_message",
    ),
    _fate(
        "population",
        "they shape OpenEvolve's population, which only --strategy fixed and --plugin fixed-operators keep",
        "database.elite_selection_ratio database.exploration_ratio database.exploitation_ratio "
        "database.feature_bins database.migration_interval database.migration_rate",
    ),
    _fate(
        "loop",
        "they shape OpenEvolve's own loop, which only --strategy fixed runs",
        "diff_based_evolution full_rewrite_probability max_code_length diff_pattern "
        "prompt.island_system_messages prompt.programs_as_changes_description "
        "prompt.system_message_changes_description prompt.initial_changes_description prompt.num_top_programs "
        "prompt.num_diverse_programs prompt.use_template_stochasticity prompt.template_variations "
        "prompt.include_artifacts prompt.max_artifact_bytes prompt.artifact_security_filter "
        "prompt.suggest_simplification_after_chars prompt.include_changes_under_chars "
        "prompt.concise_implementation_max_lines prompt.comprehensive_implementation_min_lines "
        "prompt.diff_summary_max_line_len prompt.diff_summary_max_lines prompt.code_length_threshold "
        "database.diversity_reference_size database.max_snapshot_artifacts",
    ),
    _fate(
        "never",
        "the run folder keeps every attempt, transcript, artifact and log",
        "log_dir database.db_path database.in_memory database.log_prompts database.artifacts_base_path "
        "database.artifact_size_threshold database.cleanup_old_artifacts database.artifact_retention_days "
        "evolution_trace.enabled evolution_trace.format evolution_trace.include_code "
        "evolution_trace.include_prompts evolution_trace.include_failures evolution_trace.output_path "
        "evolution_trace.buffer_size evolution_trace.compress",
    ),
    _fate(
        "never",
        "a failed request is tried again by its cause, within `health.outage`",
        "llm.retries llm.retry_delay",
    ),
    _fate(
        "never",
        "each grading is a fresh process, and a failure is its result",
        "evaluator.max_retries max_tasks_per_child",
    ),
    _fate("never", "every seed is drawn from the run's `seed`", "llm.random_seed database.random_seed"),
    _fate(
        "never",
        "requests for embeddings would escape the budget, and --plugin novelty needs none",
        "database.embedding_model database.embedding_api_base database.similarity_threshold database.novelty_llm",
    ),
    _fate("never", "a model is reached through a runtime", "llm.init_client llm._manual_queue_dir"),
    _fate("never", "there is no runtime for Copilot", "llm.max_ai_credits llm.allow_all_tools"),
    _fate("never", "the task's description is prompt.system_message", "llm.system_message"),
    _fate("never", "the program keeps its own name", "file_suffix"),
    _fate(
        "never",
        "OpenEvolve does not implement them either",
        "prompt.use_meta_prompting prompt.meta_prompt_weight database.diversity_metric evaluator.cpu_limit "
        "evaluator.distributed evaluator.max_artifact_storage",
    ),
)
_FATE_OF = {key: fate for fate in FATES for key in fate.keys}
_SECTIONS = ("llm", "prompt", "database", "evaluator", "evolution_trace")
MODEL_LISTS = ("models", "evaluator_models")
_ONLY_IN_A_LIST = ("llm.name", "llm.weight")
_EVALUATORS_OWN = (
    *("evaluator.timeout", "evaluator.cascade_evaluation", "evaluator.cascade_thresholds"),
    *("evaluator.evaluator_args", "evaluator.enable_artifacts", "evaluator.memory_limit_mb"),
    *("evaluator.use_llm_feedback", "evaluator.llm_feedback_weight", "enforce_evolve_blocks"),
    *("prompt.system_message", "prompt.evaluator_system_message"),
)


def notices(written: Mapping[str, Any], reaches: set[Reach], *, has_evaluator: bool) -> list[str]:
    """One line for each reason, which names every key that it holds for. `reaches` are those that this run has."""
    left_out: dict[str, list[str]] = {}
    for shown, key in dict(_keys_in(written)).items():
        if (fate := _FATE_OF.get(key)) is None:
            reason = "OpenEvolve has no such key"
        elif shown in _ONLY_IN_A_LIST:
            reason = "they belong in an entry of llm.models"
        elif key in _EVALUATORS_OWN and not has_evaluator:
            reason = "a task folder says this itself"
        elif fate.reach not in reaches:
            reason = fate.words
        else:
            continue
        left_out.setdefault(reason, []).append(one_line(shown, 80))
    return [f"Not acted on, since {reason}: {', '.join(keys)}." for reason, keys in left_out.items()]


def _keys_in(written: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each as the user would look for it, and as the table has it."""
    for name, value in written.items():
        if name not in _SECTIONS:
            yield str(name), str(name)
            continue
        for inner, setting in (value or {}).items():
            yield f"{name}.{inner}", f"{name}.{inner}"
            if name == "llm" and inner in MODEL_LISTS:
                yield from ((f"llm.{inner}.{key}", f"llm.{key}") for entry in setting for key in entry)
