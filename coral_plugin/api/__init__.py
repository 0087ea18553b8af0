"""The public API: the library calls (docs/python.md), and what plugins use (docs/plugins.md)."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coral_plugin.api.core import *  # noqa: F403
    from coral_plugin.board.labelling import Labeller as Labeller
    from coral_plugin.board.standing import board_of as board_of
    from coral_plugin.board.verifiers import Case as Case
    from coral_plugin.board.verifiers import Verdict as Verdict
    from coral_plugin.board.verifiers import Verifier as Verifier
    from coral_plugin.library.calls import compare as compare
    from coral_plugin.library.calls import evolve_algorithm as evolve_algorithm
    from coral_plugin.library.calls import evolve_code as evolve_code
    from coral_plugin.library.calls import evolve_function as evolve_function
    from coral_plugin.library.calls import run_evolution as run_evolution
    from coral_plugin.library.results import EvolutionResult as EvolutionResult
    from coral_plugin.library.results import open_run as open_run

_core = importlib.import_module("coral_plugin.api.core")
_IN_FEATURES = {
    "Case": "board.verifiers",
    "Labeller": "board.labelling",
    "Verdict": "board.verifiers",
    "Verifier": "board.verifiers",
    "board_of": "board.standing",
    "EvolutionResult": "library.results",
    "compare": "library.calls",
    "evolve_algorithm": "library.calls",
    "evolve_code": "library.calls",
    "evolve_function": "library.calls",
    "open_run": "library.results",
    "run_evolution": "library.calls",
}


def _load(name: str) -> Any:
    if name in _IN_FEATURES:
        return pkgutil.resolve_name(f"coral_plugin.{_IN_FEATURES[name]}:{name}")
    return getattr(_core, name)


def __dir__() -> list[str]:
    return sorted([*_core.__all__, *_IN_FEATURES])


# Out of a type checker's sight, which would otherwise accept any name.
if not TYPE_CHECKING:
    __all__ = __dir__()
    __getattr__ = _load
