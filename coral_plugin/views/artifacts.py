"""`coral show --artifacts`."""

from pathlib import Path

from coral_plugin.core.commands import Reply
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import Attempt
from coral_plugin.core.text import one_line, quote_candidate, suggestion
from coral_plugin.store import artifacts
from coral_plugin.store.run import StoredRun
from coral_plugin.store.viewer import Viewer

_SHOWN_EACH, _SHOWN_IN_ALL, _SHOWN_ALONE = 4000, 12_000, 60_000
_WITHHELD = "What its grading printed and left may show hidden data, so agents do not see it (grader.share_artifacts)."


def are_shared(run: StoredRun) -> bool:
    """Unless the task says, only for a benchmark command with nothing hidden, whose output agents read anyway."""
    grader, chosen = run.task.grader, run.settings["grader"].get("share_artifacts")
    if chosen is not None:
        return bool(chosen)
    return "command" in grader.options and not grader.options.get("has_private") and not run.settings["hide"]


def show_artifacts(viewer: Viewer, attempt: Attempt, name: str | None, save_as: str | None) -> Reply:
    folder, may_see = viewer.run.folder, not viewer.agent or are_shared(viewer.run)
    files = artifacts.by_shown_name(folder, attempt.seq, with_grading=may_see)
    if name:
        return _one(files, name, save_as, may_see)
    if save_as:
        raise UserError("Say which to save: --artifacts --file NAME --save FILE.")
    lines, listed, room = [], [], _SHOWN_IN_ALL
    for each, path in files.items():
        size, text = path.stat().st_size, _text_of(path) if room > 0 else None
        shown = quote_candidate(text or "", _SHOWN_EACH).partition("\n")[2]
        room -= len(shown)
        lines += [f"{one_line(each)} ({size:,} bytes)", shown]
        listed.append({"name": each, "bytes": size, "text": text and text[-_SHOWN_ALONE:]})
    if not may_see:
        lines.append(_WITHHELD)
    return Reply(
        "\n".join(filter(None, lines)) or "Nothing was kept.", attempt.to_json() | {"artifacts": listed}
    )


def _one(files: dict[str, Path], name: str, save_as: str | None, may_see: bool) -> Reply:
    if name not in files:
        hint = suggestion(name, list(files)[:30]) if may_see else _WITHHELD
        raise UserError(f"There is no artifact '{one_line(name)}'. {hint}")
    if save_as:
        return Reply(f"Saved {save_as}.", {"name": name}, files={save_as: files[name].read_bytes()})
    if (text := _text_of(files[name])) is None:
        raise UserError(f"{one_line(name)} is not text. Add --save FILE.")
    return Reply(quote_candidate(text, _SHOWN_ALONE), {"name": name, "text": text})


def _text_of(path: Path) -> str | None:
    content = path.read_bytes()
    return None if b"\0" in content else content.decode(errors="replace")
