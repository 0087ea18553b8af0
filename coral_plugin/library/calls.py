"""`run_evolution` and its three shorthands, with OpenEvolve's arguments, and `compare`."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.library import made_evaluators
from coral_plugin.library.arguments import output_folder, run_folders, settings_as_options
from coral_plugin.library.config_object import has_description
from coral_plugin.library.display import display_for
from coral_plugin.library.project_files import written_project
from coral_plugin.library.results import Comparison, EvolutionResult, result_of
from coral_plugin.library.source import source_of
from coral_plugin.library.supervising import carry_out
from coral_plugin.store.layout import DEFAULT_OUTPUT

if TYPE_CHECKING:
    from openevolve.config import Config

Place = str | os.PathLike[str]


def run_evolution(
    initial_program: Place | list[str],
    evaluator: Place | Callable[..., Any],
    config: "Place | Config | dict[str, Any] | None" = None,
    iterations: int | None = None,
    output_dir: Place | None = None,
    cleanup: bool = True,
    target_score: float | None = None,
    checkpoint_path: Place | None = None,
    island_selector: object = None,
    population_strategy: object = None,
    *,
    description: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> EvolutionResult:
    """Improve a program, given as a path, as text or as lines. Any setting under `coral:` may be a keyword.

    The run's folder is always kept, whatever `cleanup` says, since it has been paid for. An interrupt stops the
    run and returns the best so far.
    """
    for name, given in (("island_selector", island_selector), ("population_strategy", population_strategy)):
        if given is not None:
            warnings.warn(f"{name} is not acted on, since agents choose what to build on.", stacklevel=2)
    if output_dir is None and not cleanup and not Path(DEFAULT_OUTPUT).exists():
        output_dir = DEFAULT_OUTPUT
    settings |= {"iterations": iterations, "target_score": target_score, "checkpoint": checkpoint_path}
    options = settings_as_options(settings)
    with (
        output_folder(output_dir) as output,
        written_project(output, initial_program, evaluator, config, description) as project,
    ):
        argv = [*options, *project.options, f"--output={output}"]
        ending = carry_out("run", argv, project, display_for(output, progress))
    if ending["state"] == "failed":
        raise CoralError(
            f"The run failed: {ending['reason'].rstrip('.')}. Nothing is lost: open_run({str(output)!r}) reads it, "
            "and `coral resume` continues it."
        )
    return result_of(output)


def evolve_function(
    func: Callable[..., Any], test_cases: Sequence[tuple[Any, Any]], iterations: int = 100, **kwargs: Any
) -> EvolutionResult:
    """Improve a function of one argument. Its score is the share of `(input, expected)` pairs that it gets right."""
    program = source_of(func)
    made_evaluators.check_takes_one_argument(func)
    evaluator = made_evaluators.for_test_cases(func.__name__, test_cases)
    wish = f"Make `{func.__name__}` return the right result for every input. The score is the share of tests passed."
    return run_evolution(program, evaluator, iterations=iterations, **_described(wish, kwargs))


def evolve_algorithm(
    algorithm_class: type, benchmark: Callable[[Any], Any], iterations: int = 100, **kwargs: Any
) -> EvolutionResult:
    """Improve a class. `benchmark` gets an instance, and returns a score or a dict of metrics."""
    program = source_of(algorithm_class)
    evaluator = made_evaluators.for_benchmark(algorithm_class.__name__, benchmark)
    wish = f"Improve the class `{algorithm_class.__name__}`. A benchmark makes one with no arguments, and scores it."
    return run_evolution(program, evaluator, iterations=iterations, **_described(wish, kwargs))


def evolve_code(
    initial_code: str, evaluator: Callable[[str], Any], iterations: int = 100, **kwargs: Any
) -> EvolutionResult:
    """Improve a program's text. `evaluator` gets a candidate's path, and returns a dict of metrics."""
    return run_evolution(initial_code, evaluator, iterations=iterations, **kwargs)


def _described(wish: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """Only where neither the caller nor the config describes the task."""
    return keywords if has_description(keywords.get("config")) else {"description": wish} | keywords


def compare(
    initial_program: Place | list[str] | None = None,
    evaluator: Place | Callable[..., Any] | None = None,
    config: "Place | Config | dict[str, Any] | None" = None,
    iterations: int | None = None,
    output_dir: Place | None = None,
    *,
    strategies: Sequence[str] | None = None,
    seeds: int | None = None,
    runs: Sequence[Place | EvolutionResult] = (),
    target: float | None = None,
    description: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """`coral compare`: run strategies on one problem and budget, or report on `runs` that exist."""
    arms = strategies if strategies is None or isinstance(strategies, str) else ",".join(strategies)
    own = {"strategies": arms, "seeds": seeds, "target": target}
    argv = [f"--{name}={value}" for name, value in own.items() if value is not None]
    argv += settings_as_options(settings | {"iterations": iterations})
    if runs and (initial_program, evaluator, config) != (None, None, None):
        raise UserError("Give either runs that exist, or a program and an evaluator.")
    if runs:
        argv += [f"--output={os.fspath(output_dir)}"] if output_dir else []
        places = run_folders("runs", runs)
        found = carry_out("compare", [*argv, "--", *places], None, display_for(None, progress))
        return Comparison(found["data"], found["text"], str(output_dir) if output_dir else None)
    with (
        output_folder(output_dir) as output,
        written_project(output, initial_program, evaluator, config, description) as project,
    ):
        argv += [*project.options, f"--output={output}"]
        found = carry_out("compare", argv, project, display_for(None, progress))
    return Comparison(found["data"], found["text"], str(output))
