"""What a confined process may do."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

Paths = Iterable[str | os.PathLike[str]]


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class Policy:
    """A path with no rule can be read and not written. The most specific rule wins."""

    paths: tuple[tuple[str, int], ...] = ()
    network: bool = False
    memory_mb: int | None = None
    processes: int | None = None
    file_mb: int | None = None
    """The largest file that it may write."""
    enforce: bool = True
    """False switches off the rules on paths and the network. Limits still hold."""

    def hiding(self, paths: Paths) -> "Policy":
        return self._with(paths, Access.NONE)

    def reading(self, paths: Paths) -> "Policy":
        return self._with(paths, Access.READ)

    def writing(self, paths: Paths) -> "Policy":
        return self._with(paths, Access.WRITE)

    def _with(self, paths: Paths, access: Access) -> "Policy":
        return replace(
            self, paths=self.paths + tuple((os.path.realpath(path), int(access)) for path in paths)
        )

    def rules(self) -> dict[str, Access]:
        """The rules on paths that exist, parents first. A later rule on one path replaces an earlier."""
        merged = {"/": Access.READ} | {path: Access(access) for path, access in self.paths}
        return {path: merged[path] for path in sorted(merged) if os.path.exists(path)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Policy":
        return cls(**{**data, "paths": tuple(map(tuple, data["paths"]))})


def is_inside(path: str, folder: str) -> bool:
    return path != folder and path.startswith(folder.rstrip("/") + "/")


HARMLESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# `multiprocessing` keeps its locks here.
SHARED_MEMORY = "/dev/shm"
