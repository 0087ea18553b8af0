"""Which files of a submission count. All others are graded as the seed has them."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pathspec import GitIgnoreSpec

from coral_plugin.core.records import Tree
from coral_plugin.core.task import GraderSpec

_WILDCARD = re.compile(r"[*?\[]")

CONFIGURATION: dict[tuple[str, ...], tuple[str, ...]] = {
    (".py",): (
        *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py"),
        *("pyproject.toml", "setup.cfg", "setup.py", "sitecustomize*", "usercustomize*", "*.dist-info"),
        # A module of these names would be run in the test runner's place.
        *("pytest.py", "pytest/", "unittest.py", "unittest/", "*.egg-info"),
    ),
    (".c", ".cc", ".cpp", ".cu"): ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build"),
    (".rs",): ("Cargo.toml", "build.rs", ".cargo/", "rust-toolchain*"),
    (".go",): ("go.mod", "go.work", "*_test.go"),
    (".js", ".mjs", ".ts"): ("package.json", ".npmrc", "tsconfig*.json", "*.config.*", ".mocharc*"),
    (".java", ".kt"): ("pom.xml", "build.gradle*", "settings.gradle*", ".mvn/"),
}
"""The names of test and build configuration, at any depth, by the endings of the source files that use it."""


def is_pattern(entry: str) -> bool:
    return bool(_WILDCARD.search(entry))


class PathSet:
    """Files and folders counted from the top of a tree, and patterns with `*` and `**` as in `.gitignore`."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._prefixes = tuple("" if entry == "." else f"{entry.rstrip('/')}/" for entry in entries)
        self._patterns = GitIgnoreSpec.from_lines(f"/{entry}" for entry in entries if is_pattern(entry))

    def __contains__(self, name: str) -> bool:
        return f"{name}/".startswith(self._prefixes) or self._patterns.match_file(name)


def configuration_for(endings: Collection[str]) -> list[str]:
    """Patterns for the configuration of a repository whose source files have these endings."""
    used = [names for own, names in CONFIGURATION.items() if any(ending in endings for ending in own)]
    return [f"**/{name}" for names in used for name in names]


_ALL_CONFIGURATION = configuration_for([ending for endings in CONFIGURATION for ending in endings])


@functools.cache
def any_configuration() -> PathSet:
    return PathSet(_ALL_CONFIGURATION)


@dataclass(frozen=True)
class Frozen:
    editable: tuple[str, ...] = ()
    """If there are any, everything else is frozen."""
    listed: tuple[str, ...] = ()
    """Frozen even inside what is editable."""
    helpers: tuple[str, ...] = ()
    """An OpenEvolve project's other modules, which are frozen but for `opened`."""
    opened: tuple[str, ...] = ()

    @classmethod
    def of(cls, grader: GraderSpec, rules: Mapping[str, Any]) -> "Frozen":
        """`rules` is the `grader` section of the settings."""
        folders = grader.options.get("frozen_folders", [])
        inside = PathSet(folders)
        files = [name for name in grader.options.get("frozen", ()) if name not in inside]
        listed = (*folders, *files, *grader.options.get("frozen_patterns", ()))
        helpers = grader.helpers
        return cls(tuple(rules.get("editable", ())), listed, tuple(helpers.fixed), tuple(helpers.editable))

    def in_words(self) -> str:
        """What is listed, with the many names of configuration files said in a few words."""
        named = [entry for entry in self.listed if entry not in _ALL_CONFIGURATION]
        return ", ".join(named + (["test and build configuration"] if len(named) < len(self.listed) else []))

    def __bool__(self) -> bool:
        return bool(self.editable or self.listed or self.helpers)

    def __contains__(self, name: str) -> bool:
        editable, listed, helpers, opened = self._sets
        if name in helpers and name not in opened:
            return True
        return name in listed or (bool(self.editable) and name not in editable)

    @functools.cached_property
    def _sets(self) -> list[PathSet]:
        return [PathSet(entries) for entries in (self.editable, self.listed, self.helpers, self.opened)]

    def as_graded(self, tree: Tree, seed: Tree) -> Tree:
        """The submission, with each frozen path as the seed has it: put back, or left out."""
        changed = [name for name in differing(tree, seed) if name in self]
        if not changed:
            return tree
        graded = dict(tree)
        for name in changed:
            graded.pop(name, None)
        restored = {name: seed[name] for name in changed if name in seed}
        # A new file may stand where a frozen file's folder was.
        for name in restored:
            while name := name.rpartition("/")[0]:
                graded.pop(name, None)
        in_the_way = PathSet(list(restored)) if restored else ()
        return {name: file for name, file in graded.items() if name not in in_the_way} | restored


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return sorted(name for name in one.keys() | other.keys() if _differs(one.get(name), other.get(name)))


def _differs(one: object, other: object) -> bool:
    return one is not other and one != other
