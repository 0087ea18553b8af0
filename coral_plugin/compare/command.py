"""`coral compare`."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from coral_plugin.cli.progress import PlainLines, watcher_for
from coral_plugin.cli.run_options import add_run_options, request_from
from coral_plugin.compare.arms import PRESETS, ArmsFile, listed_arms, listed_tasks, read_arms_file
from coral_plugin.compare.files import write_files, write_overall_files
from coral_plugin.compare.folder import has_plan, run_name
from coral_plugin.compare.load import found_arms, named_folder
from coral_plugin.compare.outlook import describe_outlook, outlook_of, status_of
from coral_plugin.compare.overall import comparison_over_tasks
from coral_plugin.compare.result import compared, comparison_of
from coral_plugin.compare.run import Comparison, make_run, new_comparison, stored_comparison
from coral_plugin.compare.several_tasks import Comparisons, has_tasks, new_comparisons, stored_comparisons
from coral_plugin.compare.stats_command import score
from coral_plugin.compare.tables import describe_comparison, describe_overall
from coral_plugin.config.settings import checked_without_plugins
from coral_plugin.config.yaml_file import merged
from coral_plugin.core.commands import Command, Reply, whole_number
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Attempt
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import one_line
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.registry import Plugins
from coral_plugin.run.planning import Request
from coral_plugin.store.run import StoredRun
from coral_plugin.supervisor.lifecycle import Observer
from coral_plugin.views.status import budget_line

DEFAULT_ARMS, DEFAULT_SEEDS, MOST_SEEDS = "fixed,coral", 5, 1000
_INTERRUPTED = 130
_USAGE = """\
coral compare (PROGRAM EVALUATOR | --task T,U) [--strategies A,B] [--seeds N] --output FOLDER [OPTIONS]
       coral compare ARMS.yaml --output FOLDER [OPTIONS]
       coral compare --output FOLDER       continue a comparison
       coral compare [NAME=]FOLDER...      report on runs that exist"""


def _options(parser: ArgumentParser) -> None:
    parser.usage, parser.epilog = (
        _USAGE,
        "--iterations, --max-cost and --max-time are the budget of each run.",
    )
    add = parser.add_argument
    add(
        "--strategies",
        metavar="A,B",
        help=f"strategies or presets ({', '.join(PRESETS)}); default {DEFAULT_ARMS}",
    )
    add("--arms", metavar="FILE", help="a YAML file of arms")
    add("--seeds", type=whole_number, metavar="N", help=f"runs of each arm (default {DEFAULT_SEEDS})")
    add("--target", type=score, metavar="SCORE", help="measure the way to this score, without stopping there")
    add(
        "--dry-run",
        action="store_true",
        help="check every arm and show the worst-case spend, but run nothing",
    )
    add_run_options(parser)
    files = parser.add_argument_group("output", conflict_handler="resolve")
    files.add_argument(
        "--output",
        "-o",
        metavar="FOLDER",
        help="the comparison's folder, or for runs that exist where its files go",
    )
    tasks = parser.add_argument_group("several tasks", conflict_handler="resolve")
    tasks.add_argument(
        "--task",
        action="append",
        dest="tasks",
        default=[],
        metavar="A,B",
        help="one or more tasks, in place of PROGRAM and EVALUATOR; it may be repeated",
    )
    parser.set_defaults(task=None)
    add("more", nargs="*", metavar="FOLDER", help="run folders to compare")


def _compare(options: Namespace) -> Reply:
    words = [word for word in (options.program, options.evaluator, *options.more, options.run) if word]
    if options.run or options.more or (words and named_folder(words[0])[1].is_dir()):
        return _report_on(words, options)
    if not options.output:
        raise UserError(
            "Give --output FOLDER for the comparison, or folders of runs. See `coral compare --help`."
        )
    folder = Path(options.output).expanduser().resolve()
    comparisons = _comparisons(folder, options)
    watcher = _Notices(sys.stderr if options.json else sys.stdout)
    outlook = outlook_of(comparisons.each)
    if options.dry_run:
        return Reply(describe_outlook(comparisons.each, outlook), outlook)
    with comparisons.stored():
        watcher.told(describe_outlook(comparisons.each, outlook))
        whole = _make_runs(comparisons.each, watcher)
        reply = _reply(comparison_over_tasks(folder) if comparisons.inner else comparison_of(folder), folder)
    status = int(any(arm["failed"] for arm in reply.data["arms"])) if whole else _INTERRUPTED
    hint = f"Go on: coral compare --output {shlex.quote(str(folder))}" if status else ""
    return Reply(f"\n{reply.text}\n{hint}", reply.data, status)


def _asks_for_runs(options: Namespace) -> bool:
    request = replace(request_from(options), program=None, evaluator=None, output=None)
    return (
        bool(options.tasks)
        or request != Request()
        or any(value is not None for value in (options.strategies, options.arms, options.seeds))
    )


def _report_on(places: list[str], options: Namespace) -> Reply:
    if options.target_score is not None:
        raise UserError(
            "Runs that exist cannot be stopped at a score. Measure the way to it with --target SCORE."
        )
    if _asks_for_runs(options):
        raise UserError(
            "Folders of runs are compared as they are, so only --target, --output and --json apply. "
            "To run a task's folder, give it with --task."
        )
    output = Path(options.output).expanduser() if options.output else None
    if len(places) == 1 and has_tasks(folder := named_folder(places[0])[1]):
        _refuse_one_target(options.target)
        return _reply(comparison_over_tasks(folder), output)
    return _reply(compared(found_arms(places, options.target)), output)


def _reply(result: dict[str, Any], output: Path | None) -> Reply:
    several = "tasks" in result
    text = describe_overall(result) if several else describe_comparison(result)
    if output:
        names = write_overall_files(result, output) if several else write_files(result, output)
        text += f"\n\nIn {output}: {', '.join(names)}"
    return Reply(text, result)


def _refuse_one_target(*targets: float | None) -> None:
    if any(target is not None for target in targets):
        raise UserError(
            "Tasks have unlike scores. Give each its own `target`, under `tasks` in a file of arms."
        )


def _continued(folder: Path, target: float | None) -> Comparisons:
    if has_tasks(folder):
        _refuse_one_target(target)
        return stored_comparisons(folder)
    if not has_plan(folder):
        raise UserError(f"{folder} holds no comparison to continue. Give PROGRAM EVALUATOR, or --task NAME.")
    return Comparisons(folder, [stored_comparison(folder, target)])


def _comparisons(folder: Path, options: Namespace) -> Comparisons:
    if not options.program and not _asks_for_runs(options):
        return _continued(folder, options.target)
    request, path = request_from(options), options.arms
    if not path and not options.evaluator and Path(options.program or "").suffix.lower() in (".yaml", ".yml"):
        request, path = replace(request, program=None), options.program
    file = read_arms_file(Path(path).expanduser()) if path else ArmsFile()
    paths: dict[str, Any] = {key: value for key, value in file.paths.items() if not getattr(request, key)}
    tasks = listed_tasks(options.tasks) or ([] if request.program else file.tasks)
    if tasks or request.program:
        paths = {key: value for key, value in paths.items() if key == "config"}
    overrides = merged(file.settings, request.overrides)
    if "strategy" in overrides or (path and options.strategies):
        raise UserError("Name the arms in one place: --strategies A,B, or the `arms` of a file.")
    arms = file.arms or listed_arms(DEFAULT_ARMS if options.strategies is None else options.strategies)
    count = (file.seeds or DEFAULT_SEEDS) if options.seeds is None else options.seeds
    if not 0 < count <= MOST_SEEDS:
        raise UserError(
            f"--seeds is the number of runs for each arm, from 1 to {MOST_SEEDS:,}, not {count:,}."
        )
    first = checked_without_plugins(overrides, "The options").seed
    seeds = range(1, count + 1) if first is None else range(first, first + count)
    target = file.target if options.target is None else options.target
    request = replace(request, overrides=overrides, **paths)
    if len(tasks) > 1 or has_tasks(folder):
        _refuse_one_target(target, overrides.get("target_score"))
        return new_comparisons(folder, request, tasks, arms, seeds)
    if tasks:
        request = replace(request, task=tasks[0].task, overrides=merged(overrides, tasks[0].settings()))
        target = tasks[0].target if target is None else target
    return Comparisons(folder, [new_comparison(folder, request, arms, seeds, target)])


def _make_runs(comparisons: Sequence[Comparison], watcher: "_Notices") -> bool:
    """Seed by seed, so that an interrupted comparison has as much of every task. False if it was stopped."""
    runs = [(comparison, arm, seed) for comparison in comparisons for arm, seed in comparison.plan.schedule()]
    for number, (comparison, arm, seed) in enumerate(sorted(runs, key=lambda run: run[2]), 1):
        folder = comparison.folder / run_name(arm, seed)
        if (status_of(folder) or {}).get("state") == "finished":
            continue
        try:
            ending = make_run(comparison, arm, seed, watcher.for_run())
        except KeyboardInterrupt:
            return False
        outcome = f"{ending.state}: {one_line(ending.reason, 400)}"
        if ending.state == "finished" and (status := status_of(folder)):
            outcome = f"best {format_score(status['best'])}; {budget_line(status)}"
        task = f"{comparison.folder.name}, " if len(comparisons) > 1 else ""
        watcher.told(f"[{number}/{len(runs)}] {task}{arm.name}, seed {seed}: {outcome}")
        if ending.state == "stopped":
            return False
    return True


class _Notices(PlainLines):
    """Says each thing once, and leaves out single attempts."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        # The comparison's own notes say when no model was used.
        self._said = {runtime.offline for runtime in Plugins().runtimes().values()}

    def for_run(self) -> Observer:
        return watcher_for(self._stream) if self._stream.isatty() else self

    def started(self, plan: Plan, run: StoredRun) -> None: ...

    def graded(self, attempt: Attempt, is_best: bool) -> None: ...

    def told(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            super().told(text)


COMMAND = Command(
    "compare", "Compare strategies on one problem and budget, with error bars.", "local", _compare, _options
)
