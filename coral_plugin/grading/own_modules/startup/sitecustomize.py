"""It may run in any Python, so it imports nothing of ours."""

import json
import os
import sys
from importlib.machinery import PathFinder


class OwnModules:
    def __init__(self) -> None:
        given = os.environ.get("CORAL_OWN_MODULES", '[[], "", []]')
        self._names, self._workspace, self._homes = json.loads(given)
        self._find = PathFinder.find_spec

    def find_spec(self, name: str, *_: object) -> object:
        if name not in self._names:
            return None if "." in name else self._in_an_inner_folder(name)
        spec = self._find(name, [self._workspace])
        if spec is None and self._find(name, self._homes):
            raise ModuleNotFoundError(f"No module named {name!r} in the workspace", name=name)
        if spec and spec.submodule_search_locations is not None:
            # A package with no `__init__.py` would look along `sys.path` again whenever that changes.
            spec.submodule_search_locations = [os.path.join(self._workspace, name)]
        return spec

    def _in_an_inner_folder(self, name: str) -> object:
        """An evaluator may put a folder of helpers, such as `lib/`, on `sys.path` itself."""
        copies = [self._copy_of(entry) for entry in sys.path]
        if not any(copies) or not (spec := self._find(name, list(filter(None, copies)))):
            return None
        first = self._find(name, [copy or entry for copy, entry in zip(copies, sys.path)])  # noqa: B905
        return spec if first and first.origin and first.origin == spec.origin else None

    def _copy_of(self, entry: str) -> str:
        for home in self._homes:
            if (folder := os.path.abspath(entry)).startswith(home + os.sep):
                inner = folder[len(home) + 1 :]
                if inner.partition(os.sep)[0] in self._names:
                    return os.path.join(self._workspace, inner)
        return ""


sys.meta_path.insert(0, OwnModules())  # type: ignore[arg-type]
