"""The options of `openevolve run --plugin coral`, which other commands share."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from coral_plugin.config.settings import parse_assignments
from coral_plugin.config.yaml_file import merged
from coral_plugin.core.errors import UserError
from coral_plugin.evolve.config_file import ModelFlags
from coral_plugin.run.planning import Request

_SETTINGS = (
    "strategy",
    "agents",
    "runtime",
    "model",
    "agent_command",
    "iterations",
    "target_score",
    "max_cost",
)
_MORE_SETTINGS = ("max_time", "seed", "cluster")


def add_adjustable_options(parser: ArgumentParser) -> None:
    """Those that may also change on a resume."""
    add = parser.add_argument
    add("--agents", metavar="N", help="how many agents (default 4)")
    add(
        "--runtime",
        help="api, claude-code, codex, opencode, acp, command, external, tuner, or task for what task.yaml names",
    )
    add("--model", help="the agents' model (default: from the config)")
    add("--agent-command", metavar="CMD", help="the program for --runtime command or acp")
    add("--target-score", "-t", metavar="SCORE", help="stop at this score")
    add("--max-cost", metavar="USD", help="stop when the whole run has spent this")
    add("--max-time", metavar="TIME", help="stop after this long in all, such as 90s, 30m or 8h")
    add("--cluster", metavar="ADDRESS", help="grade on this Dask scheduler")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting under `coral:`")


def add_run_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("program", nargs="?", metavar="PROGRAM", help="the initial program")
    add("evaluator", nargs="?", metavar="EVALUATOR", help="the file with evaluate()")
    add("--task", metavar="NAME_OR_FOLDER", help="a task, in place of PROGRAM and EVALUATOR")
    add(
        "--plugin",
        action="append",
        default=[],
        metavar="NAME",
        help="coral, then any that replace an operator",
    )
    add("--config", "-c", metavar="FILE", help="an OpenEvolve config, with an optional `coral:` section")
    add(
        "--output",
        "-o",
        metavar="FOLDER",
        help="the run folder (default: openevolve_output beside the program)",
    )
    add("--iterations", "-i", metavar="N", help="evaluations after the seed's (default 100)")
    add("--strategy", help="coral (default), board, shepherd, fixed or best-of-n")
    add("--seed", metavar="N", help="for the run's own random choices")
    add_adjustable_options(parser)
    add(
        "--from",
        action="append",
        default=[],
        dest="from_runs",
        metavar="RUN",
        help="start from an earlier run's best workspace, notes and skills; it may be repeated",
    )
    add("--checkpoint", metavar="FOLDER", help="start from an OpenEvolve checkpoint")
    add("--api-base", metavar="URL", help="the model's endpoint")
    add("--primary-model", metavar="NAME", help="replaces the config's models")
    add("--secondary-model", metavar="NAME", help="a second model, for a smaller share of the agents")
    add("--evaluator-args", metavar="JSON", help="keyword arguments for evaluate()")
    levels = ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]
    add("--log-level", "-l", type=str.upper, choices=levels, help="for private/supervisor.log")
    add("--logger-prefix", metavar="TEXT", help="put before logger names there")


def overrides_from(options: Namespace) -> dict[str, Any]:
    flags = {
        name: value
        for name in _SETTINGS + _MORE_SETTINGS
        if (value := getattr(options, name, None)) is not None
    }
    if others := [name for name in getattr(options, "plugin", []) if name != "coral"]:
        flags["plugins"] = others
    if text := getattr(options, "evaluator_args", None):
        flags["grader"] = {"args": _json_object(text)}
    return merged(parse_assignments(options.set), flags)


def _json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise UserError(f"--evaluator-args is not JSON: {error}.") from error
    if not isinstance(value, dict):
        raise UserError('--evaluator-args must be a JSON object, such as {"weight": 2}.')
    return value


def request_from(options: Namespace) -> Request:
    return Request(
        program=options.program,
        evaluator=options.evaluator,
        task=options.task,
        config=options.config,
        output=options.output,
        checkpoint=options.checkpoint,
        model_flags=ModelFlags(options.api_base, options.primary_model, options.secondary_model),
        overrides=overrides_from(options),
        log_level=options.log_level,
        logger_prefix=options.logger_prefix,
        from_runs=tuple(options.from_runs),
        hidden=tuple(getattr(options, "hidden", ())),
    )
