"""Carries a Python callable to the grading process, as an evaluator's file that holds its pickle."""

import base64
import functools
import glob
import inspect
import os
import pickle
import site
import sys
import sysconfig
import threading
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line
from coral_plugin.library.module_values import set_on_import, values_used_by

_EVALUATOR = '''"""An evaluator that was given to a library call."""

import sys

from coral_plugin.library.carried import unpacked

sys.path += {paths!r}
evaluate = unpacked(globals(), {pickled!r}, {values!r})
'''
_REGISTRY = threading.Lock()
"""cloudpickle has one list, for the whole process, of the modules that it pickles by value."""


def _is_installed(path: str) -> bool:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    ours = os.path.dirname(os.path.dirname(__file__))
    return path.startswith((*homes, ours + os.sep))


def own_import_paths() -> list[str]:
    """Where the caller's own modules are."""
    paths = (os.path.abspath(path) for path in sys.path if isinstance(path, str))
    return list(dict.fromkeys(path for path in paths if os.path.isdir(path) and not _is_installed(path)))


def _parts(evaluator: Any) -> list[Any]:
    """The callable, and those that it is made of."""
    if isinstance(evaluator, functools.partial):
        inner = [evaluator.func, *evaluator.args, *evaluator.keywords.values()]
        return [part for each in inner if callable(each) for part in _parts(each)]
    return [getattr(evaluator, "__func__", evaluator)]


def _own_modules(evaluator: Any) -> list[ModuleType]:
    modules = (sys.modules.get(getattr(part, "__module__", None) or "") for part in _parts(evaluator))
    return [
        module for module in modules if module and not _is_installed(getattr(module, "__file__", None) or "")
    ]


def source_files(evaluator: Any) -> list[str]:
    """They hold the evaluator and its answers, and so may the script or the notebook that made the call."""
    files = [
        getattr(module, "__file__", None)
        for module in (*_own_modules(evaluator), sys.modules.get("__main__"))
    ]
    files.append(os.environ.get("JPY_SESSION_NAME"))
    paths = (os.path.abspath(file) for file in files if file and os.path.isfile(file))
    return list(dict.fromkeys(path for path in paths if not _is_installed(path)))


def as_module(evaluator: Callable[..., Any]) -> str:
    """By value, so that it is graded with as it is now, with whatever the caller has set in its module."""
    copied = [module.__name__ for module in _own_modules(evaluator)]
    try:
        try:
            pickled = _by_value(evaluator)
        except (TypeError, pickle.PicklingError):
            # An import of its module may make again what cannot be pickled, such as a lock.
            pickled, copied = cloudpickle.dumps(evaluator), []
    except Exception as error:
        raise UserError(
            f"The evaluator cannot be sent to the grading process: {one_line(str(error), 200)}. Make locks, open "
            "files and connections inside it, or give it as a file."
        ) from error
    values = pickle.dumps(values_used_by(evaluator, _callers_modules(), copied))
    return _EVALUATOR.format(
        paths=own_import_paths(),
        pickled=base64.b64encode(pickled).decode(),
        values=base64.b64encode(values).decode(),
    )


def _callers_modules() -> dict[str, ModuleType]:
    """Not those in a folder that pip has filled, whose inner state is their own affair."""
    filled = tuple(path + os.sep for path in own_import_paths() if glob.glob("*.dist-info", root_dir=path))
    found = {}
    for name, module in list(sys.modules.items()):
        # A lazy module would be imported by a plain look at its attributes.
        file = inspect.getattr_static(module, "__file__", None)
        is_own = isinstance(file, str) and not _is_installed(file) and not file.startswith(filled)
        if is_own and module is not sys.modules["__main__"]:
            found[name] = module
    return found


def _by_value(evaluator: Callable[..., Any]) -> bytes:
    with _REGISTRY:
        known = cloudpickle.list_registry_pickle_by_value()
        modules = {module for module in _own_modules(evaluator) if module.__name__ not in known}
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(evaluator))
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def unpacked(namespace: dict[str, Any], pickled: str, values: str) -> Callable[..., Any]:
    """In the grading process. The functions that came with it get names there, which a process pool needs."""
    set_on_import(pickle.loads(base64.b64decode(values)))
    evaluator: Callable[..., Any] = pickle.loads(base64.b64decode(pickled))
    for part in filter(inspect.isfunction, _parts(evaluator)):
        if getattr(sys.modules.get(part.__module__), "__dict__", None) is part.__globals__:
            continue  # It was imported.
        home = part.__module__
        for name, value in part.__globals__.items():
            if isinstance(value, FunctionType | type) and value.__module__ == home:
                value.__module__, value.__qualname__ = namespace["__name__"], f"carried_{name}"
                namespace[value.__qualname__] = value
    return evaluator
