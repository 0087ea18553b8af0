"""Where in the user's repository a run's files belong."""

from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Tree
from coral_plugin.core.text import one_line
from coral_plugin.export.repository import Repository
from coral_plugin.store.run import StoredRun


def seed_folder_of(run: StoredRun) -> Path | None:
    if not (recorded := run.record.get("seed_path")):
        return None
    return Path(recorded) if Path(recorded).is_dir() else Path(recorded).parent


def place_of(repository: Repository, seed: Tree, seed_folder: Path | None) -> PurePosixPath:
    """The folder that the seed came from if git tracks it, or else the one that holds a copy of the seed."""
    home = None
    if seed_folder and seed_folder.is_relative_to(repository.root):
        home = PurePosixPath(seed_folder.relative_to(repository.root))
        if any(str(home / name) in repository.blobs for name in seed):
            return home
    names = defaultdict(list)
    for name, blob in repository.ids_of(seed).items():
        if seed[name].content:
            names[blob].append(name)
    matches = Counter(
        path.removesuffix(name)
        for path, blob in repository.blobs.items()
        for name in names.get(blob, ())
        if f"/{path}".endswith(f"/{name}")
    ).most_common(2)
    if len(matches) == 2 and matches[0][1] == matches[1][1]:
        first, second = (folder or "." for folder, _ in matches)
        raise UserError(f"The seed is both in {first} and in {second}. Choose with --into FOLDER.")
    return PurePosixPath(matches[0][0]) if matches else home or PurePosixPath()


def place_named(folder: str) -> PurePosixPath:
    place = PurePosixPath(folder)
    if place.is_absolute() or {"..", ".git"} & set(place.parts):
        raise UserError(f"--into takes a folder counted from the repository's top, not {one_line(folder)}.")
    return place
