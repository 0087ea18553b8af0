"""Mends what a power cut leaves of files that are not forced to disk: their names, with nothing or only zeros in them.

The record and git's objects are forced to disk, so all the rest can be written again from those.
"""

import contextlib
from pathlib import Path

from coral_plugin.core.records import File
from coral_plugin.sandbox.scratch import remove_tree
from coral_plugin.store import untrusted
from coral_plugin.store.run import StoredRun

_LARGEST_CHECKED = 16 << 20


def mend_refs(run: StoredRun) -> None:
    """Write again each of git's refs that is missing or damaged."""
    record = run.record
    wanted = {f"attempts/{seq}": commit for seq, commit in record.ids() if seq}
    wanted |= {f"heads/{agent.name}": agent.head for agent in record.agents() if agent.head}
    wanted["heads/seed"] = record.attempt(0).id
    if hub := record.get("hub.head"):
        wanted["heads/hub"] = hub
    run.code.mend_refs(wanted)


def refill_files(run: StoredRun) -> None:
    """Only for a run that was cut off, since at any other time a file is empty because someone emptied it."""
    for agent in run.record.agents():
        listing = run.code.listing(agent.head) if agent.head else {}
        for name, (blob, executable) in listing.items():
            _refill(run, run.folder.workspace(agent.name), name, blob, executable)
    for name, last in {revision.path: revision.blob for revision in run.record.revisions()}.items():
        if last:
            _refill(run, run.folder.hub, name, last, executable=False)
    _drop_emptied_checkpoints(run)


def _drop_emptied_checkpoints(run: StoredRun) -> None:
    """Stock OpenEvolve could not resume from one. The run writes its last checkpoint when it ends."""
    first = run.record.get("openevolve").get("first_iteration", 0)
    ours = range(first + 1, first + run.record.finished_count() + 1)
    for folder in run.folder.path.glob("checkpoints/checkpoint_*"):
        number = folder.name.removeprefix("checkpoint_")
        files = [*folder.glob("*.json"), *folder.glob("programs/*.json")]
        if number.isdecimal() and int(number) in ours and any(map(_starts_blank, files)):
            remove_tree(folder)


def _starts_blank(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1) in (b"", b"\0")


def _refill(run: StoredRun, root: Path, name: str, blob: str, executable: bool) -> None:
    with contextlib.suppress(OSError):
        found = untrusted.read(root, name, _LARGEST_CHECKED)
        # Some file systems, such as XFS, can keep a file's length without its content.
        if not found.content.strip(b"\0"):
            untrusted.write(root, name, File(run.code.blob(blob), executable or found.executable))
