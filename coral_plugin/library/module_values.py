"""Carries what the caller has set in its own modules, as with `bench.SCALE = 10`.

A pickle only names such a module, and a grading that imported it afresh would score with its defaults.
"""

import contextlib
import functools
import io
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

_LARGEST = 1 << 24
"""Bytes. More is likely data that the import loads, and each grading would load it twice."""

Values = dict[str, dict[str, bytes]]
"""Pickles by name, for each of the caller's modules that the evaluator reaches."""


def values_used_by(
    evaluator: Callable[..., Any], own: Mapping[str, ModuleType], copied: Sequence[str]
) -> Values:
    """Only those that its code names, since the rest may be large or secret. Its pickle holds the `copied` modules."""
    reach = _Reach(own)
    _pickled(evaluator, reach.note, sys.maxsize)
    found: Values = {}
    seen: set[tuple[str, str]] = set()
    while fresh := reach.variables() - seen:
        seen |= fresh
        for home, name in sorted(fresh):
            value = vars(own[home])[name]
            pickled = _pickled(value, reach.note)
            is_defined_there = callable(value) and (_home_of(value), getattr(value, "__name__", "")) == (
                home,
                name,
            )
            if is_defined_there or isinstance(value, ModuleType) or type(value).__module__ == "_thread":
                continue
            if pickled:
                found.setdefault(home, {})[name] = pickled
            elif home not in copied:
                warnings.warn(
                    f"{home}.{name} is too large to copy, or cannot be pickled. Each grading has the value that "
                    f"importing {home} gives it, without any change that you have made since.",
                    stacklevel=1,
                )
    return {home: found.get(home, {}) for home in reach.modules()}


def _pickled(value: Any, note: Callable[[Any], None] = lambda _: None, largest: int = _LARGEST) -> bytes:
    """Empty where it fails. `note` sees each object, class and function on the way."""

    class Bounded(io.BytesIO):
        def write(self, data: Any) -> int:
            if self.tell() + memoryview(data).nbytes > largest:
                raise OverflowError
            return super().write(data)

    class Noting(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            note(part)
            return super().reducer_override(part)

    with contextlib.suppress(Exception):
        Noting(file := Bounded(), protocol=4).dump(value)
        return file.getvalue()
    return b""


def _home_of(value: Any) -> str:
    return str(getattr(value, "__module__", ""))


class _Reach:
    """The modules and the names that the code in some pickles can reach."""

    def __init__(self, own: Mapping[str, ModuleType]) -> None:
        self._own, self._read_in = own, {*own, "__main__"}
        self._homes: set[str] = set()
        self._names: set[str] = set()
        self._read: dict[int, object] = {}

    def modules(self) -> list[str]:
        # An import inside a function leaves only the module's name.
        imported = {part for name in self._names for part in name.split(".")}
        return sorted(
            home for home in self._own if home in self._homes or home.rpartition(".")[2] in imported
        )

    def variables(self) -> set[tuple[str, str]]:
        names = {name for name in self._names if not name.startswith("__")}
        return {(home, name) for home in self.modules() for name in names & vars(self._own[home]).keys()}

    def note(self, part: Any) -> None:
        if isinstance(part, ModuleType):
            self._homes.add(part.__name__)
        elif callable(part) and _home_of(part) in self._read_in and id(part) not in self._read:
            self._read[id(part)] = part
            self._homes.add(_home_of(part))
            if isinstance(part, FunctionType):
                self._names.update(_names_in(part.__code__))
            for inner in _inside(part):
                self.note(inner)


def _inside(code: Any) -> Iterator[Any]:
    """A class's bases and methods, or what a decorator has wrapped."""
    yield getattr(code, "__wrapped__", None)
    if isinstance(code, FunctionType):
        for cell in code.__closure__ or ():
            with contextlib.suppress(ValueError):
                yield cell.cell_contents
    if isinstance(code, type):
        yield from code.__bases__
        for member in vars(code).values():
            yield from (getattr(member, name, member) for name in ("__func__", "fget", "func"))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names_in(inner) if isinstance(inner, CodeType) else ()


def set_on_import(values: Values) -> None:
    """In the grading process. It comes after the finder of the modules that agents may change."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder(values))


class _Finder:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._unset: list[ModuleType] = []
        self._depth = 0

    def find_spec(self, name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._values else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader.exec_module = functools.partial(self._run, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    def _run(self, run: Callable[[ModuleType], None], module: ModuleType) -> None:
        self._depth += 1
        try:
            run(module)
            self._unset.append(module)
            # Only after the outermost import, since a registry holds classes of the modules that import it.
            while self._depth == 1 and self._unset:
                self._set(self._unset.pop())
        finally:
            self._depth -= 1

    def _set(self, module: ModuleType) -> None:
        for name, pickled in self._values.get(module.__name__, {}).items():
            # One that is unchanged keeps its identity, which a sentinel needs.
            if name not in vars(module) or _pickled(vars(module)[name]) != pickled:
                setattr(module, name, pickle.loads(pickled))
