"""`coral export`: an attempt as a new branch of the user's own repository, a patch or a pull request's text."""

import contextlib
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from coral_plugin.core.commands import ATTEMPT_HELP, Command, Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.records import Tree
from coral_plugin.core.text import counted, one_line
from coral_plugin.explain.solution import chosen_attempt, diff_from_seed
from coral_plugin.explain.wording import gain_in_words
from coral_plugin.export.description import PULL_REQUEST_ENDING
from coral_plugin.export.placing import place_named, place_of, seed_folder_of
from coral_plugin.export.repository import Repository, holding_only, opened, root_around
from coral_plugin.store.run import StoredRun
from coral_plugin.views.attempts import headline

_MOST_NAMED = 5
_MARKS_OF_AN_EXPORT = (b"\nSeed-score: ", PULL_REQUEST_ENDING.encode())


def _options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("attempt", nargs="?", default="best", metavar="ID", help=f"{ATTEMPT_HELP} (the default)")
    add(
        "--minimal",
        action="store_true",
        help="export only the changes that `coral explain` finds are needed, and grade them once more",
    )
    add("--local", action="store_true", help="for --minimal: grade here, though the run used a cluster")
    branch = parser.add_mutually_exclusive_group().add_argument
    branch("--branch", "-b", metavar="NAME", help="the new branch (default: coral/ID, or coral/ID-minimal)")
    branch("--no-branch", action="store_true", help="only write the files of --patch and --pr")
    add("--patch", metavar="FILE", help="also write the commit as a patch, for `git am` or `git apply`")
    add("--pr", metavar="FILE", help="also write the text of a pull request, as Markdown")
    add(
        "--no-benchmark",
        action="store_true",
        help="leave out a benchmark that your repository does not have yet",
    )
    add("--repo", metavar="FOLDER", help="your repository (default: the seed's, or else the one here)")
    add("--into", metavar="FOLDER", help="where in it the files go (default: where the seed is)")


def _export(options: Namespace) -> Reply:
    from coral_plugin.export.exporting import export

    _check_outputs(options)
    with StoredRun.open(options.run) as run:
        attempt = chosen_attempt(run, options.attempt)
        diff = diff_from_seed(run, attempt)
        if not diff.hunks and (options.attempt == "best" or options.minimal):
            raise CoralError(
                "Nothing improved: the best is the seed's own code, so there is nothing to export."
            )
        root = _root(options, seed_folder_of(run))
        default = f"coral/{attempt.short_id}" + ("-minimal" if options.minimal else "")
        branch = (options.branch or default) if root and not options.no_branch else None
        with _destination(root, options.into, run, diff.seed) as (repository, place):
            if branch:
                repository.check_new_branch(branch)
            done = export(
                *(run, attempt, diff, repository, place),
                is_minimal=options.minimal,
                is_local=options.local,
                with_benchmark=not options.no_benchmark,
            )
            if repository.is_empty(done.commit) or not done.contents.solution:
                raise CoralError(_why_nothing(bool(done.contents.solution), done.left_out))
            patch = repository.patch(done.commit) if options.patch else b""
            if options.patch:
                Path(options.patch).expanduser().write_bytes(patch)
            if options.pr:
                Path(options.pr).expanduser().write_text(done.description.pull_request(), "utf-8")
            if branch:
                repository.add_branch(branch, done.commit)
            benchmark = list(done.description.benchmark)
            in_the_way = [path for path in benchmark if branch and _stops_a_merge(repository, path)]
    data = {
        "branch": branch,
        "commit": done.commit if root else None,
        "repo": str(root) if root else None,
        "attempt": attempt.id,
        "files": [*done.contents.solution, *benchmark],
        "differs_from_seed": done.contents.moved,
        "replaced": done.contents.replaced,
        "uncommitted": done.contents.uncommitted,
        "benchmark": benchmark,
        "left_out": done.left_out,
        "minimal": options.minimal,
        "patch": options.patch,
        "pr": options.pr,
    } | {
        name: (done.description.gain or {}).get(name) for name in ("score", "seed_score", "gain", "interval")
    }
    return Reply("\n".join(_report(headline(attempt), data, in_the_way, has_crlf=b"\r\n" in patch)), data)


def _check_outputs(options: Namespace) -> None:
    """Before any grading, which may take long."""
    if options.no_branch and not (options.patch or options.pr):
        raise UserError("--no-branch leaves nothing to make. Add --patch FILE or --pr FILE.")
    paths = [Path(given).expanduser().resolve() for given in (options.patch, options.pr) if given]
    if len(set(paths)) < len(paths):
        raise UserError("--patch and --pr name the same file. Give each its own.")
    for path in paths:
        if path.is_dir() or not path.parent.is_dir():
            raise UserError(f"{path} cannot be written. Name a file in a folder that exists.")
        held = path.read_bytes() if path.is_file() else b""
        if held and not any(mark in held for mark in _MARKS_OF_AN_EXPORT):
            raise UserError(f"{path} exists, and no export wrote it. Name another file, or remove it first.")


def _root(options: Namespace, seed_folder: Path | None) -> Path | None:
    """None where there is no repository, and a patch or a text will do."""
    given = options.repo
    for folder in [Path(given).expanduser()] if given else filter(None, [seed_folder, Path.cwd()]):
        if root := root_around(folder):
            return root
    if (options.patch or options.pr) and not given and not options.branch:
        return None
    raise UserError(
        f"{given or Path.cwd()} is not in a git repository. Name yours with --repo FOLDER, "
        "or write a patch with --patch FILE."
    )


@contextlib.contextmanager
def _destination(
    root: Path | None, into: str | None, run: StoredRun, seed: Tree
) -> Iterator[tuple[Repository, PurePosixPath]]:
    place = place_named(into or ".")
    if root is None:
        with holding_only({str(place / name): file for name, file in seed.items()}) as repository:
            yield repository, place
    else:
        with opened(root) as repository:
            yield repository, place if into else place_of(repository, seed, seed_folder_of(run))


def _why_nothing(has_changes: bool, left_out: Sequence[str]) -> str:
    if has_changes:
        return "Your last commit has these changes already, so there is nothing to export."
    rest = f", but for scratch files: {_named(left_out)}" if left_out else ""
    return f"Nothing improved: this is the seed's own code{rest}. There is nothing to export."


def _stops_a_merge(repository: Repository, path: str) -> bool:
    """Git will not merge over a file that it does not know, even an equal one."""
    return (repository.root / path).exists() and not repository.ignores(path)


def _named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    return one_line(", ".join(paths[:_MOST_NAMED])) + more


def _report(
    attempt: str, data: dict[str, Any], in_the_way: Sequence[str], *, has_crlf: bool
) -> Iterator[str]:
    if data["branch"]:
        what = f"What is needed of {attempt}" if data["minimal"] else attempt
        yield f"{what} is now the branch {data['branch']} of {data['repo']}. Your files are as they were."
    if data["minimal"]:
        size = counted(len(data["files"]) - len(data["benchmark"]), "file")
        yield f"It changes {size}. Graded as exported, it scores {gain_in_words(data, 'your code')}."
    if data["patch"]:
        advice = " It has CRLF lines, so `git am` needs --keep-cr." if has_crlf else ""
        yield f"The patch is {data['patch']}.{advice}"
    if data["pr"]:
        yield f"The pull request's text is {data['pr']}."
    if data["left_out"]:
        yield f"Left out as scratch files, agents' own tests or files that git ignores: {_named(data['left_out'])}."
    if data["benchmark"]:
        yield f"It adds the benchmark, which you had not committed: {_named(data['benchmark'])}."
    if in_the_way:
        yield f"Before you merge it, run `git add {shlex.join(in_the_way)}` at the repository's top."
    if moved := data["differs_from_seed"]:
        yield f"Your last commit differs from the run's seed in {_named(moved)}, so read the diff and test it."
    if replaced := data["replaced"]:
        yield f"Your version of {_named(replaced)} could not be merged, and the export replaces it with the run's."
    if uncommitted := data["uncommitted"]:
        yield f"It includes your own uncommitted work in {_named(uncommitted)}, so read that before you share it."


COMMAND = Command(
    "export", "Put an attempt in your own repository, as a new branch or a patch.", "local", _export, _options
)
