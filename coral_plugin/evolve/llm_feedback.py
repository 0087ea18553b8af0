"""The question behind `use_llm_feedback`, as OpenEvolve would word it. A run stores it, so it never changes."""

from typing import Any

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line
from coral_plugin.evolve.config_file import ConfigFile
from coral_plugin.evolve.templates import template

PROGRAM_MARK = "<the candidate>"
_SYSTEM = "evaluator_system_message"


def llm_feedback_options(config: ConfigFile) -> dict[str, Any]:
    from openevolve.config import PromptConfig
    from openevolve.prompt.sampler import PromptSampler

    folder = config.templates()
    try:
        sampler = PromptSampler(
            PromptConfig(template_dir=folder and str(folder), use_template_stochasticity=False)
        )
        sampler.set_templates(_SYSTEM)
        asked = sampler.build_prompt(current_program=PROGRAM_MARK, template_key="evaluation")
    except (LookupError, ValueError, AttributeError) as error:
        raise UserError(
            f"The judge's prompt cannot be made from the templates in {folder}: {one_line(repr(error), 200)}. "
            "They must be UTF-8, and in evaluation.txt a brace that is no placeholder is doubled, as in {{ and }}."
        ) from error
    system = config.section("prompt").get(_SYSTEM, _SYSTEM)
    return {
        "system": asked["system"] if system == _SYSTEM else template(folder, system) or system,
        "prompt": asked["user"] if PROGRAM_MARK in asked["user"] else f"{asked['user']}\n\n{PROGRAM_MARK}",
        "is_own_template": template(folder, "evaluation") is not None,
        "weight": config.section("evaluator").get("llm_feedback_weight", 0.1),
    }
