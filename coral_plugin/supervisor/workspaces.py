"""Each agent's folder, and the world that its processes see."""

import contextlib
import os
import shlex
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

import coral_plugin
from coral_plugin.core.errors import UserError
from coral_plugin.core.frozen import differing
from coral_plugin.core.records import Agent, Attempt, File, Tree
from coral_plugin.core.text import one_line
from coral_plugin.grading.import_folders import helper_folders, package_folders
from coral_plugin.grading.leases import divided_cores, usable_cores
from coral_plugin.plugins.plan import Plan
from coral_plugin.plugins.strategy import Strategy
from coral_plugin.sandbox import environment
from coral_plugin.sandbox.environment import VISIBLE_GPUS
from coral_plugin.sandbox.hidden_copies import Trail
from coral_plugin.sandbox.policy import Policy
from coral_plugin.sandbox.scratch import remove_tree, scratch_root
from coral_plugin.store import untrusted, workspace
from coral_plugin.store.ignored import INSTRUCTIONS
from coral_plugin.store.run import StoredRun
from coral_plugin.supervisor.mailboxes import Mailboxes
from coral_plugin.supervisor.roster import Roster

GUEST_ENVIRONMENT = ".coral/env"
TOOLS = ".coral/tools"
_TOOLS_MB = 2
_CLIENT = (
    "import sys; sys.path.append(sys.argv.pop(1)); from coral_plugin.client import main; sys.exit(main())"
)


class Workspaces:
    def __init__(
        self,
        plan: Plan,
        stored: StoredRun,
        roster: Roster,
        mailboxes: Mailboxes,
        strategy: Callable[[], Strategy],
    ) -> None:
        self._plan, self._folder, self._code, self._redact = plan, stored.folder, stored.code, plan.redactor()
        self._roster, self._mailboxes, self._strategy = roster, mailboxes, strategy
        self._trail = Trail()
        self._data = plan.task.grader.data
        self._indexes: dict[str, workspace.Index] = {}
        # A socket's path must be short, and a run folder's may not be. So TMPDIR is reached through a link.
        self._shortcut = scratch_root() / f"run-{zlib.crc32(os.fsencode(self._folder.path)):08x}"
        self._bin = self._folder.private / "bin"
        # Without `site`, an agent's `coral` starts in little more than the time of a bare interpreter.
        command = [sys.executable, "-I", "-S", "-c", _CLIENT, str(Path(coral_plugin.__file__).parents[1])]
        untrusted.write(
            self._folder.private,
            "bin/coral",
            File(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'.encode(), True),
        )

    def furnish(self, agent: Agent) -> None:
        """Write the instructions, the links to the hub and the mailbox, whatever the agent has done to them."""
        root = self._folder.workspace(agent.name)
        root.chmod(0o755)
        untrusted.write(root, INSTRUCTIONS, File(self._strategy().instructions(agent).encode() + b"\n"))
        for part, shared in self._hub_parts(agent).items():
            if shared:
                untrusted.link(root, f".coral/{part}", f"../../../hub/{part}")
            else:
                untrusted.remove(root, f".coral/{part}")
        for name, part in self.inherited().items():
            untrusted.link(root, f".coral/{name}", f"../../../hub/{part}")
        for name, path in self._data.items():
            untrusted.link(root, name, path)
        self._folder.temporary(agent.name).mkdir(parents=True, exist_ok=True)
        self.keep_shortcut()
        if agent.runtime == "external":
            exports = "".join(
                f"export {name}={shlex.quote(value)}\n" for name, value in self.for_guest(agent).items()
            )
            untrusted.write(root, GUEST_ENVIRONMENT, File(os.fsencode(exports)))
        self._mailboxes.open(agent.name)

    def keep_shortcut(self) -> None:
        """A cleaner of the system's temporary folder may remove it at any time."""
        if not (link := self._shortcut / "tmp").is_symlink():
            (scratch_root() / self._shortcut.name).mkdir(exist_ok=True)
            link.symlink_to(self._folder.temporary("any").parent)

    def close(self) -> None:
        remove_tree(self._shortcut)

    def forget(self, name: str) -> None:
        """The agent has left, so its files need not stay in memory."""
        self._indexes.pop(name, None)

    def _hub_parts(self, agent: Agent) -> dict[str, bool]:
        access = self._strategy().access(agent)
        return {"attempts": access.attempt_files, "notes": access.notes, "skills": access.skills}

    def inherited(self) -> dict[str, str]:
        """What the run began with, by its name in `.coral/`. It is from no teammate, so no strategy withholds it."""
        sharing = self._plan.settings.sharing
        parts = {"inherited": "inherited"} if sharing.attempts else {}
        parts |= {"inherited-notes": "notes/inherited"} if sharing.notes else {}
        hub = self._folder.hub
        # Agents write in the notes, and a link there would open its target to them.
        return {
            name: part
            for name, part in parts.items()
            if os.path.isdir(hub / part) and not os.path.islink(hub / part)
        }

    def read(self, agent: str) -> Tree:
        limits = self._plan.settings.limits
        root = self._folder.workspace(agent)
        return workspace.snapshot(
            root,
            self._plan.task.program,
            max_mb=limits.workspace_mb,
            max_files=limits.workspace_files,
            left_out=self._data,
            index=self._indexes.setdefault(agent, {}),
            admit=self._admit,
        )

    def _admit(self, name: str, file: File) -> File:
        if self._redact.found_in(file.content):
            raise UserError(f"{one_line(name)} holds a key from the environment. Take it out first.")
        return self._code.shared(file)

    def tools(self, agent: str) -> dict[str, bytes]:
        """What the agent attaches to each attempt, which is neither graded nor exported."""
        try:
            handle = untrusted.open_folder(root := self._folder.workspace(agent), TOOLS)
        except OSError:
            return {}
        os.close(handle)
        tools: dict[str, bytes] = {}
        room = _TOOLS_MB << 20

        def is_skipped(path: str, is_folder: bool) -> bool:
            return not f"{TOOLS}/".startswith(f"{path}/"[: len(TOOLS) + 1]) or path.endswith("__pycache__")

        for path, found in untrusted.walk(root, is_skipped):
            if (room := room - max(found.st_size, 1024)) < 0:
                raise UserError(f"{TOOLS} may hold {_TOOLS_MB} MB. Move the rest to $TMPDIR.")
            if (content := self.get(agent, path, found.st_size)) is not None:
                tools[path.removeprefix(f"{TOOLS}/")] = self._redact.in_bytes(content)
        return tools

    def get(self, name: str, path: str, limit: int = 1 << 20) -> bytes | None:
        """One file of a workspace, or None if it is missing, too large or not a plain file."""
        with contextlib.suppress(OSError):
            return untrusted.read(self._folder.workspace(name), path, limit).content
        return None

    def put(self, name: str, path: str, content: bytes) -> None:
        untrusted.write(self._folder.workspace(name), path, File(content))

    def has_edits(self, name: str) -> bool:
        """A workspace that cannot be submitted as it is has some."""
        head = self._roster.agent(name).head
        try:
            return bool(head and differing(self.read(name), self._code.read(head)))
        except UserError:
            return True

    def save_edits(self, name: str) -> str | None:
        """The commit that keeps what the agent has not submitted, if there is any."""
        if head := self._roster.agent(name).head:
            with contextlib.suppress(UserError):
                if differing(edited := self.read(name), self._code.read(head)):
                    saved = self._code.commit(
                        self._code.add_tree(edited), head, name, "Edits never evaluated\n"
                    )
                    self._code.point(f"discarded/{saved}", saved)
                    return saved
        return None

    def checkout(self, name: str, attempt: Attempt) -> str | None:
        """Make `attempt` the agent's head. Returns the commit that keeps any edits that this overwrote."""
        root, saved = self._folder.workspace(name), self.save_edits(name)
        kept = {
            path: File(found)
            for path in self._strategy().kept_files
            if (found := self.get(name, path)) is not None
        }
        tree = self._code.read(attempt.id) | kept
        workspace.restore(root, self._plan.task.program, tree, self._data, self._indexes.get(name))
        self._roster.update(name, head=attempt.id)
        return saved

    def policy(self, agent: Agent, scratch: Path | None = None) -> Policy:
        """`scratch` lasts for one turn, and is its runtime's."""
        settings = self._plan.settings
        hub, parts = self._folder.hub, self._hub_parts(agent)
        policy = Policy(
            network=settings.research or settings.allow.network,
            memory_mb=settings.limits.memory_mb,
            processes=settings.limits.processes,
            file_mb=settings.limits.file_mb,
            enforce=settings.sandbox != "off",
            shell=True,
            gpus=not settings.gpus,
            cores=divided_cores(settings, usable_cores())[1],
        )
        grader = self._plan.task.grader
        as_named = [grader.path] if os.path.realpath(grader.path) in grader.hidden else []
        return self._trail.following(
            policy.hiding([*grader.hidden, *as_named, *self._plan.hidden, *settings.hide])
            .reading([*grader.public, *settings.allow.read])
            .writing(settings.allow.write)
            .reading(self._data.values())
            .hiding([self._folder.path, scratch_root()])
            .reading([self._bin, self._shortcut, *([hub / "attempts"] if parts["attempts"] else [])])
            .reading(
                hub / part for part in self.inherited().values() if not (parts["notes"] and "notes" in part)
            )
            .writing([hub / part for part in ("notes", "skills") if parts[part]])
            .writing([self._folder.workspace(agent.name), self._folder.temporary(agent.name)])
            .writing([self._folder.home(agent.name), scratch] if scratch else [])
        )

    def for_guest(self, agent: Agent) -> dict[str, str]:
        """What someone who has joined must add to their own environment, to have what a launched agent has."""
        ours = self.environment(agent)
        given = {name: ours[name] for name in ("PYTHONPATH", "CORAL_TASK_DATA", VISIBLE_GPUS) if name in ours}
        return given | {
            "PATH": ours["PATH"],
            "TMPDIR": ours["TMPDIR"],
            "CORAL_PROGRAM": ours["CORAL_PROGRAM"],
        }

    def environment(self, agent: Agent) -> dict[str, str]:
        grader, temporary = self._plan.task.grader, self._shortcut / "tmp" / agent.name
        env = environment.without_secrets(also=self._plan.keys)
        env |= {name: os.environ[name] for name in self._plan.settings.allow.agent_env if name in os.environ}
        root = self._folder.workspace(agent.name)
        env.pop("CORAL_WAIT", None)
        # The workspace comes first, or the seed beside an evaluator would shadow the agent's own program.
        own = package_folders(root) or [str(root)]
        imports = [*own, *helper_folders(grader, root), env.get("PYTHONPATH", "")]
        if self._plan.settings.gpus:
            env[VISIBLE_GPUS] = ""
        if data := grader.options.get("open_data"):
            env["CORAL_TASK_DATA"] = data
        path = environment.path_with_ours(os.environ, first=grader.built_in)
        return env | {
            "PATH": os.pathsep.join([str(self._bin), path]),
            "PYTHONPATH": os.pathsep.join(filter(None, imports)),
            "PWD": str(root),
            "TMPDIR": str(temporary),
            "XDG_CACHE_HOME": str(temporary / "cache"),
            "MPLCONFIGDIR": str(temporary / "matplotlib"),
            "GIT_CEILING_DIRECTORIES": str(root.parent),
            "CORAL_AGENT": agent.name,
            "CORAL_WORKSPACE": str(root),
            "CORAL_PROGRAM": self._plan.task.program,
            "CORAL_DIRECTION": self._plan.task.direction,
            "CORAL_STRATEGY": self._plan.settings.strategy,
            "CORAL_ROLE": agent.role,
        }
