"""What an export's commit holds."""

import shlex
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from coral_plugin.core.errors import UserError
from coral_plugin.core.frozen import Frozen, PathSet
from coral_plugin.core.records import File, Tree
from coral_plugin.core.text import one_line
from coral_plugin.export.repository import Repository
from coral_plugin.store import untrusted
from coral_plugin.store.ignored import Ignored
from coral_plugin.store.run import StoredRun


@dataclass(frozen=True)
class Contents:
    """Paths are counted from the repository's top."""

    solution: dict[str, File | None]
    """None removes a file."""
    benchmark: Tree
    """The user's own files that measure the solution, where the repository lacks them."""
    moved: list[str]
    """Where HEAD differs from the seed, so that the recorded score was not measured with it."""
    replaced: list[str]
    """Where the export overwrites what HEAD has, or undoes its removal, since the two could not be merged."""
    uncommitted: list[str]
    """Files of the solution that hold work of the user's own which no commit has."""


def commands_of(run: StoredRun) -> list[str]:
    command = run.task.grader.options.get("command")
    return [*filter(None, [command]), *run.settings["grader"].get("gates", [])]


def benchmark_files(run: StoredRun, seed: Tree) -> list[str]:
    """Files that the benchmark or a gate names, or that were frozen one by one.

    Folders do not count, since whatever lay uncommitted in them would go out too.
    """
    options = run.task.grader.options
    folders = PathSet(options.get("frozen_folders", []))
    named = {name for name in options.get("frozen", ()) if name not in folders}
    named |= {str(PurePosixPath(word)) for command in commands_of(run) for word in _words(command)}
    return sorted(name for name in seed if name in named and name != run.task.program)


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return command.split()


def ignored_files(repository: Repository, place: PurePosixPath, seed: Tree, among: Tree) -> set[str]:
    """A run follows only the `.gitignore` files within its seed, so it can hold files that git is told to ignore.

    None counts where git ignores the whole seed, since the user has asked for that to go out.
    """
    names = {str(place / name): name for name in seed | among}
    ignored = {names[path] for path in repository.kept_out(names)}
    return set() if ignored.issuperset(seed) else ignored & among.keys()


def contents_of(
    repository: Repository, place: PurePosixPath, run: StoredRun, seed: Tree, result: Tree
) -> Contents:
    """Only what the search changed, so that the user's later commits stand."""
    paths = {name: str(place / name) for name in sorted(seed.keys() | result.keys())}
    is_tracked = any(paths[name] in repository.blobs for name in seed)
    ignored = ignored_files(repository, place, seed, seed)
    program = run.task.program
    solution = {
        path: result.get(name)
        for name, path in paths.items()
        if seed.get(name) != result.get(name)
        or not (is_tracked or name in ignored)
        or (name == program and path not in repository.blobs)
    }
    _check_room(repository, solution)
    benchmark = {
        paths[name]: seed[name]
        for name in benchmark_files(run, seed)
        if paths[name] not in repository.blobs
        and paths[name] not in solution
        and name not in ignored
        and not _in_the_way(repository, paths[name])
    }
    if program in seed and program in result:
        saved = repository.as_saved(paths[program], seed[program].content)
        seed = seed | {program: File(saved, seed[program].executable)}
        if paths[program] in solution:
            saved = repository.as_saved(paths[program], result[program].content)
            solution[paths[program]] = File(saved, result[program].executable)
    if not is_tracked:
        return Contents(solution, benchmark, moved=[], replaced=[], uncommitted=[])
    began = {
        path: seed.get(name)
        for name, path in paths.items()
        if path in solution or (path not in benchmark and name not in ignored)
    }
    moved = [path for path, file in began.items() if _has_moved(repository, path, file)]
    moved += sorted(_seed_today(repository, place, run) - set(paths.values()))
    contents = Contents(solution, benchmark, moved, replaced=[], uncommitted=[])
    for path in solution:
        _keep_later_work(repository, contents, path, began[path])
    return contents


def _seed_today(repository: Repository, place: PurePosixPath, run: StoredRun) -> set[str]:
    """The paths of HEAD that a new run's seed would hold. Empty unless the seed is this very folder."""
    folder, grader = repository.root / place, run.task.grader
    if grader.kind == "openevolve" or run.record.get("seed_path") != str(folder):
        return set()
    private = [Path(path) for path in (*grader.hidden, grader.working_folder)]
    left_out = {*grader.data, *(str(path.relative_to(folder)) for path in private if folder in path.parents)}
    names = (name for name, _ in untrusted.walk(folder, Ignored(folder, run.task.program, left_out)))
    return {path for name in names if repository.is_plain_file(path := str(place / name))}


def _in_the_way(repository: Repository, path: str) -> list[str]:
    """What git would drop from HEAD, without a word, to make room for a file at this path."""
    if above := repository.entry_above(path):
        return [above]
    if path in repository.blobs:
        return [path] if repository.is_submodule(path) else []
    return [other for other in repository.blobs if other.startswith(f"{path}/")]


def _check_room(repository: Repository, solution: dict[str, File | None]) -> None:
    for path, file in solution.items():
        for other in _in_the_way(repository, path):
            if repository.is_submodule(other):
                raise UserError(
                    f"It changes {one_line(path)}, but {one_line(other)} is a submodule, which a commit here cannot "
                    "change. --minimal leaves that out if it is not needed, and `coral diff` shows it."
                )
            if file and other not in solution:
                raise UserError(
                    f"Its file {one_line(path)} would take the place of your {one_line(other)}, so nothing was "
                    "exported. Rename yours and commit that, or choose another folder with --into."
                )


def _has_moved(repository: Repository, path: str, seed: File | None) -> bool:
    """A commit does not hold what is in a submodule or behind a link, so there the work tree tells."""
    is_link = path in repository.blobs and not repository.is_plain_file(path)
    if seed and (is_link or repository.entry_above(path)):
        file = repository.root / path
        return not file.is_file() or file.read_bytes() != seed.content
    return not repository.holds(path, seed)


def _keep_later_work(repository: Repository, contents: Contents, path: str, seed: File | None) -> None:
    """Merges only where HEAD's file descends from the seed's. A seed's uncommitted edits must go out too."""
    result, is_plain = contents.solution[path], repository.is_plain_file(path)
    if seed and result and is_plain and seed.executable == result.executable:
        result = contents.solution[path] = File(result.content, repository.is_executable(path))
    if path not in contents.moved:
        if result and path in repository.blobs and not is_plain:
            contents.replaced.append(path)
        return
    is_later = bool(seed and repository.once_held(path, seed))
    if seed and result and is_later and is_plain and (merged := repository.merged(path, seed, result)):
        contents.solution[path] = merged
        return
    if (is_later or path in repository.blobs) and not repository.holds(path, result):
        contents.replaced.append(path)
    if seed and result and not is_later:
        contents.uncommitted.append(path)


def before_and_after(
    repository: Repository, place: PurePosixPath, contents: Contents, seed: Tree, frozen: Frozen
) -> tuple[Tree, Tree]:
    """The seed's files as HEAD has them, and as the export's commit will.

    A frozen file that was never committed as the run had it stays so, since the score may not be measurable without.
    """

    def name_of(path: str) -> str:
        return str(PurePosixPath(path).relative_to(place))

    before = dict(seed)
    for path in contents.moved:
        name = name_of(path)
        if name in frozen and name in seed and not repository.once_held(path, seed[name]):
            continue
        if repository.is_plain_file(path):
            before[name] = repository.checked_out(path)
        elif path not in repository.blobs and not _is_outside_git(repository, path):
            before.pop(name, None)
    after = before | {name_of(path): file for path, file in contents.solution.items()}
    return before, {name: file for name, file in after.items() if file}


def _is_outside_git(repository: Repository, path: str) -> bool:
    """It lies in a submodule or behind a link, or git ignores it, so a commit says nothing of it."""
    return bool(repository.entry_above(path)) or repository.ignores(path)
