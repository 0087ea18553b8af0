"""`coral init`: a task that runs at once."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from coral_plugin.config.section import checked
from coral_plugin.core.commands import Command, Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.frozen import Frozen, PathSet, configuration_for, is_pattern
from coral_plugin.grading.job import Job
from coral_plugin.grading.setup_folder import paths_named
from coral_plugin.tasks import git_status
from coral_plugin.tasks.grade_command import subject_of
from coral_plugin.tasks.main_program import is_source, is_support, main_program, source_files
from coral_plugin.tasks.task_file import TaskFile
from coral_plugin.tasks.validate_command import noise_in

_TEMPLATE = Path(__file__).with_name("template")
_TEMPLATE_FILES = ("task.yaml", "seed/solution.py", "eval/grader.py")
_FOR_A_REPO = (
    "repo",
    "program",
    "pattern",
    "frozen",
    "gate",
    "editable",
    "data",
    "setup",
    "direction",
    "description",
    "hide_from_git",
)
_LOOK_SECONDS = 20
_FILES_LOOKED_AT = 2000
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def _options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default="coral-task", metavar="FOLDER", help="where (default: coral-task)")
    add("--name", help="the task's name (default: the folder's)")
    add(
        "--command",
        "--benchmark",
        metavar="CMD",
        help="a shell command that prints the score, run in the repo",
    )
    add("--repo", metavar="FOLDER", help="the code to improve (default with --command: this folder)")
    add("--direction", help="maximize (default) or minimize")
    add(
        "--minimize",
        "--minimise",
        dest="direction",
        action="store_const",
        const="minimize",
        help="lower is better",
    )
    add("--program", metavar="FILE", help="the repo's main file, for the tuner and fixed search")
    add("--frozen", action="append", metavar="PATH", help="a file or folder that candidates may not change")
    add(
        "--gate", action="append", metavar="CMD", help="a command that must pass before a candidate is scored"
    )
    add(
        "--editable",
        action="append",
        metavar="PATH",
        help="what candidates may change; all else is frozen",
    )
    add(
        "--data", action="append", metavar="PATH", help="a file or folder that is read in place, never copied"
    )
    add("--pattern", metavar="REGEX", help="where the score is in the output, such as 'took (\\S+) ms'")
    add("--setup", action="append", metavar="CMD", help="a command to run once, such as a pip install")
    add("--description", metavar="TEXT", help="what agents are asked to do")
    add(
        "--hide-from-git",
        action="append",
        metavar="FILE",
        help="a new benchmark, to freeze and to keep out of `git status` until the exported branch brings it",
    )


def _init(options: Namespace) -> Reply:
    folder = Path(options.folder).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(
            f"{options.folder} exists and is not an empty folder. Name a new one: coral init FOLDER"
        )
    name = options.name or folder.name
    if options.command:
        written = _around_repo(options, folder, name)
        files = {"task.yaml": _as_yaml(written)}
        advice = _choices_made(written) + git_status.hide_until_merged(_repo(options), _new_files(options))
    elif given := [flag for flag in _FOR_A_REPO if getattr(options, flag)]:
        flag = given[0].replace("_", "-")
        raise UserError(f"--{flag} needs --command, a shell command that prints the score.")
    else:
        files = {path: (_TEMPLATE / path).read_text("utf-8") for path in _TEMPLATE_FILES}
        quoted = yaml.safe_dump(name, default_style='"', allow_unicode=True, width=1 << 20).strip()
        files["task.yaml"] = files["task.yaml"].replace("NAME", quoted)
        advice = ["It is a small worked example. Put your own problem in those three files."]
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    advice += git_status.hide_task(folder)
    if options.command and not options.setup and _is_noisy(folder):
        written["grader"]["paired"] = True
        (folder / "task.yaml").write_text(_as_yaml(written), "utf-8")
        advice.append("Two gradings of the seed gave different scores, so grader.paired is on.")
    typed = shlex.quote(options.folder)
    steps = [f"coral validate {typed}", f"openevolve run --plugin coral --task {typed}"]
    if options.command and (_repo(options) / "package.json").is_file():
        advice.append(
            "Keep --output outside the repo. Jest and its like would run a run's copies of your tests."
        )
        steps[1] += f" --output {shlex.quote(os.path.relpath(f'{_repo(options)}-runs/first'))}"
    lines = [
        f"Made {options.folder}: {', '.join(files)}.",
        *advice,
        "Next:",
        *(f"  {step}" for step in steps),
    ]
    return Reply("\n".join(lines), {"folder": str(folder), "files": list(files), "next": steps})


def _repo(options: Namespace) -> Path:
    return Path(options.repo or ".").expanduser().resolve()


def _new_files(options: Namespace) -> list[str]:
    return [_inside(_repo(options), path, "--hide-from-git") for path in options.hide_from_git or []]


def _as_yaml(written: dict[str, Any]) -> str:
    return yaml.safe_dump(written, sort_keys=False, allow_unicode=True, width=110)


def _is_noisy(folder: Path) -> bool:
    """A quick look. A benchmark that is slow or that fails is left to `coral validate`."""
    quick = [f"grader.timeout={_LOOK_SECONDS}", "grader.gates=[]"]
    try:
        subject = subject_of(Namespace(task=str(folder), program=None, config=None, set=quick))
        with subject.executor() as executor:
            first = executor.submit(Job(subject.tree)).result()
            return (
                first.score is not None and noise_in([first, executor.submit(Job(subject.tree)).result()])[1]
            )
    except CoralError:
        return False


def _around_repo(options: Namespace, folder: Path, name: str) -> dict[str, Any]:
    repo, gates = _repo(options), options.gate or []
    if not repo.is_dir():
        raise UserError(f"The repo {options.repo} is not a folder. Check the path.")
    for flag, command in [("--command", options.command), *(("--gate", gate) for gate in gates)]:
        if f"{repo}/" in f"{command}/" or f"{repo} " in command:
            raise UserError(
                f"{flag} names {repo}, so it would measure that and never a candidate. Use relative paths."
            )
    editable = [
        path if is_pattern(path) else _inside(repo, path, "--editable") for path in options.editable or []
    ]
    program = _inside(repo, options.program, "--program") if options.program else main_program(repo, {}, "")
    if not options.program and editable and (not program or program in Frozen(tuple(editable))):
        program = _only_editable_file(repo, editable)
    frozen = [_inside(repo, path, "--frozen") for path in options.frozen or []]
    if not frozen:
        guessed = _benchmark_files([options.command, *gates], repo, program)
        frozen = [name for name in guessed if not any(entry in PathSet([name]) for entry in editable)]
    frozen += [name for name in _new_files(options) if name not in PathSet(frozen)]
    if not editable:
        frozen += _configuration(repo, program)
    description = (
        f"Improve the score that `{options.command}` prints. The code must still do its job correctly."
    )
    written: dict[str, dict[str, Any]] = {
        "task": {
            "name": name,
            "description": options.description or description,
            "program": "" if program in frozen and not options.program else program,
        },
        "grader": {
            "command": options.command,
            "pattern": options.pattern,
            "gates": gates,
            "editable": editable,
            "frozen": frozen,
            "direction": options.direction or "maximize",
            "timeout": 300,
        },
        "workspace": {"repo_path": os.path.relpath(repo, folder), "setup": options.setup},
        "coral": {"data": [os.path.relpath(_data(repo, path), folder) for path in options.data or []]},
    }
    written = {
        section: {key: value for key, value in keys.items() if value} for section, keys in written.items()
    }
    written = {section: keys for section, keys in written.items() if keys}
    written["grader"]["direction"] = checked(TaskFile, written, "The options").grader.direction
    return written


def _inside(repo: Path, given: str, flag: str) -> str:
    for path in (repo / given, Path(given).expanduser()):
        if path.exists() and repo in (full := Path(os.path.abspath(path))).parents:
            return full.relative_to(repo).as_posix()
    raise UserError(f"{flag} {given} is not in {repo}. Give a path inside the repo.")


def _only_editable_file(repo: Path, editable: list[str]) -> str:
    """A package's `__init__.py` counts here, since a small library may have no other file."""
    if len(editable) != 1:
        return ""
    path = repo / editable[0]
    sources = (each for each in path.rglob("*") if is_source(each.name))
    found = [path] if path.is_file() else list(islice(sources, 2))
    return found[0].relative_to(repo).as_posix() if len(found) == 1 else ""


def _data(repo: Path, given: str) -> Path:
    for path in (repo / given, Path(given).expanduser()):
        if path.exists():
            return path.absolute()
    raise UserError(f"--data {given} does not exist. Check the path.")


def _configuration(repo: Path, program: str) -> list[str]:
    endings = {Path(name).suffix for name in islice(source_files(repo), _FILES_LOOKED_AT)}
    return [pattern for pattern in configuration_for(endings) if program not in PathSet([pattern])]


def _benchmark_files(commands: list[str], repo: Path, program: str) -> list[str]:
    """What the commands name, or what lies at the top, that is named like a benchmark and is not the program."""
    named = [path for path in paths_named(commands, repo) if repo in path.parents]
    names = [path.relative_to(repo).as_posix() for path in (*named, *sorted(repo.glob("[!.]*")))]
    found = [name for name in names if is_support(name) and not f"{program}/".startswith(f"{name}/")]
    # A compiled benchmark is an output, which must be built anew from each candidate.
    found = [
        name for name in found if not _is_binary(repo / name) and not (repo / name / "task.yaml").exists()
    ]
    if any("make" in command.split() for command in commands):
        found += [name for name in _MAKEFILES if (repo / name).is_file()]
    return list(dict.fromkeys(found))


def _is_binary(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" in file.read(4096)


def _choices_made(written: dict[str, Any]) -> list[str]:
    grader, program = written["grader"], written["task"].get("program")
    return [
        "Higher scores are better. If lower are, set grader.direction to minimize."
        if grader["direction"] == "maximize"
        else "Lower scores are better.",
        f"The main program is {program}."
        if program
        else "No one file stands out as the program. The tuner and fixed search need task.program.",
        _what_is_frozen(Frozen(tuple(grader.get("editable", ())), tuple(grader.get("frozen", ())))),
        *(
            []
            if "gates" in grader
            else ["Nothing checks that the code still works. Add your tests under grader.gates."]
        ),
        "The repo is read when a run starts, and never written.",
    ]


def _what_is_frozen(frozen: Frozen) -> str:
    if frozen.editable:
        return f"Candidates can change only {', '.join(frozen.editable)}."
    if all(map(is_pattern, frozen.listed)):
        return "Candidates can change the benchmark itself. List its files under grader.frozen."
    return f"Candidates cannot change {frozen.in_words()}."


COMMAND = Command(
    "init",
    "Make a task: an example to edit, or one around your repo.",
    "local",
    _init,
    _options,
    takes_run=False,
)
