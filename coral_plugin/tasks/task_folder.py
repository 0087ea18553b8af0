"""Reads a task folder: `task.yaml`, a seed and a grader."""

import hashlib
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coral_plugin.config.relative_paths import anchored
from coral_plugin.config.settings import checked_without_plugins
from coral_plugin.core.errors import UserError
from coral_plugin.core.frozen import is_pattern
from coral_plugin.core.task import GraderSpec, Task
from coral_plugin.core.text import one_line
from coral_plugin.grading.setup_folder import cache_folder, is_clutter, paths_named, setup_for
from coral_plugin.tasks.main_program import main_program
from coral_plugin.tasks.project import Project, copies_of, with_absolute_paths
from coral_plugin.tasks.task_file import Grader, TaskFile, read_task_file
from coral_plugin.tasks.wanted_agents import TaskFolder, settings_of

_IMPORTS_CORAL = re.compile(rb"(^|\xbf)[ \t]*(from|import)[ \t]+coral\b|\bTaskGrader\):", re.M)


def load_task_folder(folder: Path, *, built_in: bool = False) -> Project:
    """`folder` may also be the YAML file itself, which can then have any name."""
    source = folder.parent.resolve() / folder.name if folder.is_file() else folder.resolve() / "task.yaml"
    written, unused = read_task_file(source)
    checked_without_plugins(anchored(written.coral, source.parent), str(source), "coral")
    about, seed = written.task, _seed(written, source)
    spec = _with_setup(_spec(written.grader, source, seed), written, source.parent, seed)
    program = about.program or main_program(seed, written.grader.args, about.description)
    if program in spec.options.get("frozen", ()):
        if about.program:
            raise UserError(
                f"{source}: {program} is both task.program and in grader.frozen. Take it out of one."
            )
        program = ""
    settings, wanted, more = settings_of(written, source)
    if written.workspace.repo_path and seed.name != _resolved(written.workspace.repo_path, source).name:
        more.append("workspace.repo_path")
    task = Task(
        name=about.name or source.parent.name,
        description=about.description.strip(),
        tips=about.tips.strip(),
        program=program,
        direction=written.grader.direction,
        references=about.references,
        grader=replace(spec, built_in=built_in),
    )
    warnings = (
        (f"{source}: not acted on: {one_line(', '.join(unused + more), 400)}.",) if unused or more else ()
    )
    return TaskFolder(
        *(task, seed, settings, warnings, tuple(about.references_need)),
        with_data=about.with_data.strip(),
        without_data=about.without_data.strip(),
        opens_data=written.grader.open_data,
        wanted=wanted,
    )


def _resolved(path: str, source: Path) -> Path:
    return (source.parent / Path(path).expanduser()).resolve()


def _seed(written: TaskFile, source: Path) -> Path:
    """MIT CORAL's `repo_path` is relative to wherever it was started, so `seed/` comes first."""
    folder, given = source.parent, written.workspace.repo_path
    if (folder / "seed").is_dir():
        return (folder / "seed").resolve()
    if given:
        for path in (_resolved(given, source), folder / Path(given).name):
            if path.is_dir():
                return path
        raise UserError(
            f"{source}: workspace.repo_path {given} is not a folder. Mend it, or add a seed folder."
        )
    raise UserError(f"{folder} has no seed. Add a folder `seed` with the code that agents start from.")


def _spec(grader: Grader, source: Path, seed: Path) -> GraderSpec:
    folder, file = source.parent, source.parent / "eval/grader.py"
    private = [_existing(path, source) for path in grader.private]
    spec = GraderSpec(
        kind="task-grader",
        path=str(file),
        timeout=grader.timeout or None,
        args=grader.args,
        hidden=[copy for path in (folder / "eval", *private) for copy in copies_of(path)],
        public=[str(public) for public in [folder / "public"] if public.is_dir()],
        working_folder=str(folder),
        deterministic=grader.deterministic,
        workers=grader.parallel.max_workers,
    )
    if grader.command and grader.entrypoint:
        raise UserError(f"{source}: grader.command and grader.entrypoint are both given. Keep one.")
    if not grader.command and (grader.frozen or grader.pattern):
        raise UserError(f"{source}: grader.frozen and grader.pattern need a grader.command. Add it.")
    options = {"seed": str(seed), "read_only": [str(path) for path in (folder, seed, *private)]}
    if grader.command:
        patterns = [name for name in grader.frozen if is_pattern(name) and not (seed / name).exists()]
        paths = [name for name in grader.frozen if name not in patterns]
        own: dict[str, Any] = {
            "command": grader.command,
            "pattern": grader.pattern,
            "frozen": _frozen(paths, source, seed),
            "frozen_folders": [Path(name).as_posix() for name in paths if (seed / name).is_dir()],
        }
        if private or (folder / "eval").is_dir():
            own["has_private"] = True
        if patterns:
            own["frozen_patterns"] = patterns
        return replace(spec, path=str(source), options=options | own, workers=spec.workers or 1)
    if grader.entrypoint:
        file, root, packages = _entrypoint(grader, source)
        options |= {"entrypoint": grader.entrypoint, "import_root": str(root)}
        spec = replace(spec, path=str(file), hidden=spec.hidden + [c for p in packages for c in copies_of(p)])
    elif grader.judge and not file.is_file():
        only_judged = {"only_judged": True}
        return replace(
            spec,
            kind="run-then-check",
            path=str(source),
            options=only_judged,
            hidden=[*spec.hidden, *copies_of(source)],
        )
    elif not file.is_file():
        raise UserError(
            f"{folder} has no eval/grader.py. Add it, or give grader.command, grader.entrypoint or "
            f"grader.judge in {source.name}."
        )
    elif not _IMPORTS_CORAL.search(file.read_bytes()):
        args = with_absolute_paths(grader.args, folder, f"{source}: grader.args")
        data = [value for key, value in args.items() if value != grader.args[key]]
        return replace(spec, kind="run-then-check", args=args, hidden=spec.hidden + data)
    copied = [str(path) for path in (folder / "eval", *private) if path.exists()]
    return replace(spec, options=options | {"private": copied}, workers=spec.workers or 1)


def _existing(path: str, source: Path) -> Path:
    if not (found := _resolved(path, source)).exists():
        raise UserError(
            f"{source}: grader.private names {path}, which does not exist. Add it or take it out."
        )
    return found


def _frozen(names: list[str], source: Path, seed: Path) -> dict[str, str]:
    """Each frozen file with its digest, so that a resumed run notices a changed benchmark."""
    digests = {}
    for name in names:
        path = seed / name
        if Path(name).is_absolute() or ".." in Path(name).parts or not path.exists():
            raise UserError(f"{source}: grader.frozen names {name}, which is not in {seed}. Mend the path.")
        for file in [path, *sorted(path.rglob("*"))]:
            inner = file.relative_to(seed)
            if file.is_file() and not any(is_clutter(seed / part) for part in inner.parents[:-1]):
                digests[inner.as_posix()] = hashlib.sha256(file.read_bytes()).hexdigest()
    return digests


def _entrypoint(grader: Grader, source: Path) -> tuple[Path, Path, list[Path]]:
    """The file that holds the class, the folder that it is imported from, and what to hide from agents."""
    folder, parts = source.parent, grader.entrypoint.partition(":")[0].split(".")
    for package in (*paths_named(grader.setup, folder), folder / "grader", folder / "eval", folder):
        for root in (package / "src", package):
            module = root.joinpath(*parts)
            for file in (module.with_suffix(".py"), module / "__init__.py"):
                if file.is_file():
                    top = root / file.relative_to(root).parts[0]
                    return file, root, [top if folder.is_relative_to(package) else package]
    return source, folder, []  # It comes from an index, or is installed already.


def _with_setup(spec: GraderSpec, written: TaskFile, folder: Path, seed: Path) -> GraderSpec:
    commands, setups, public, after = written.workspace.setup, {}, spec.public, ""
    # MIT CORAL runs a candidate through `uv run`, which installs its project's dependencies unasked.
    if not commands and "private" in spec.options and (seed / "pyproject.toml").is_file():
        commands = ["uv sync"]
    if commands:
        left_out = [*spec.hidden, *([str(folder)] if folder != seed else [])]
        setup = setup_for("workspace.setup", commands, seed, [seed], left_out)
        setups["workspace"], public, after = asdict(setup), [*public, str(setup.packages)], setup.home
    if written.grader.setup:
        inputs = [Path(path) for path in spec.hidden]
        setups["grader"] = asdict(setup_for("grader.setup", written.grader.setup, folder, inputs, [], after))
    if not setups:
        return spec
    read_only = [*spec.options.get("read_only", []), *spec.hidden, str(cache_folder())]
    return replace(
        spec,
        options=spec.options | {"setup": setups, "read_only": read_only},
        public=public,
        hidden=[*spec.hidden, str(cache_folder() / "grader")],
    )
