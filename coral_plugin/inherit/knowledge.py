"""An earlier run's notes, skills, findings and directions, each marked as inherited."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Iterator

from coral_plugin.board.directions import Directions
from coral_plugin.board.findings import findings_on
from coral_plugin.board.history import DIRECTIONS
from coral_plugin.core.records import Attempt, File, Tree
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import clip, one_line
from coral_plugin.store import knowledge, untrusted
from coral_plugin.store.run import StoredRun
from coral_plugin.views.knowledge import signed_notes

NOTES = "notes/inherited"
FINDINGS = "findings.md"
"""What a Shepherd's search agents pass down a lineage."""
_OUR_SKILL = "write-a-skill"
_INSIGHTS_SHOWN = 6


def _files(run: StoredRun, part: str) -> Iterator[tuple[str, File]]:
    for path, _ in knowledge.files_in(run.folder.hub, part):
        with contextlib.suppress(OSError):
            yield path, untrusted.read(run.folder.hub, path, knowledge.MAX_FILE_BYTES)


def _with_fields(file: File, **changed: str) -> File:
    """All else is kept as written, since front matter may hold lists and long texts."""
    text = knowledge.text_of(file.content)
    fields, _ = knowledge.split_front_matter(text)
    ours = "".join(f"{key}: {value}\n" for key, value in changed.items())
    if fields:
        front, closing, body = text.lstrip().partition("\n")[2].partition("\n---")
        front = re.sub(rf"(?im)^({'|'.join(changed)})[ \t]*:.*\n([ \t]+.*\n)*", "", f"{front}\n")
        text = f"---\n{ours}{front}{closing.lstrip()}{body}"
    else:
        text = f"---\n{ours}---\n{text}"
    marked = File(text.encode())
    return marked if len(marked.content) <= knowledge.MAX_FILE_BYTES else file


def marked_notes(run: StoredRun, name: str) -> Tree:
    """An author is named with their run, since the new run has agents of the same names."""
    authors = {f"notes/{page.name}": page.author for page in signed_notes(run)}
    notes: Tree = {}
    older: Tree = {}
    for path, file in _files(run, "notes"):
        if path.startswith(f"{NOTES}/"):
            older[path] = file
            continue
        if path in authors:
            file = _with_fields(file, author=f"{authors[path] or 'unknown'} in {name}", inherited=name)
        notes[f"{NOTES}/{name}/{path.removeprefix('notes/')}"] = file
    return beside(notes, older)


def beside(notes: Tree, more: Tree) -> Tree:
    """Both, with none written over. Runs often share a name, such as `openevolve_output`, and so do their notes."""
    both = dict(notes)
    for path, file in more.items():
        stem, ending = posixpath.splitext(path)
        names = itertools.chain([path], (f"{stem}-{number}{ending}" for number in itertools.count(2)))
        both[next(name for name in names if both.get(name, file) == file)] = file
    return both


def marked_skills(run: StoredRun, name: str, taken: Tree) -> Tree:
    """A skill keeps its folder's name where it can, since its own text refers to that."""
    skills: dict[str, Tree] = {}
    for path, file in _files(run, "skills"):
        _, skill, *inner = path.split("/")
        if inner and skill != _OUR_SKILL:
            skills.setdefault(skill, {})["/".join(inner)] = file
    files: Tree = {}
    for skill, tree in skills.items():
        if page := tree.get("SKILL.md"):
            tree["SKILL.md"] = _marked_skill(page, name)
        is_taken = any(taken.get(f"skills/{skill}/{path}", file) != file for path, file in tree.items())
        folder = f"skills/{skill}-{name}" if is_taken else f"skills/{skill}"
        files |= {f"{folder}/{path}": file for path, file in tree.items()}
    return files


def _marked_skill(page: File, name: str) -> File:
    fields, _ = knowledge.split_front_matter(knowledge.text_of(page.content))
    return page if "inherited" in fields else _with_fields(page, inherited=name)


def findings_by_agent(run: StoredRun) -> dict[str, str]:
    """What each of a Shepherd's agents added to the findings that it was given."""
    if run.settings["strategy"] != "shepherd":
        return {}
    whole: list[str] = []
    added = {}
    for agent in run.record.agents():
        text = run.record.get(f"shepherd/findings/{agent.name}")
        # One that the run's end cut short has left only what it submitted.
        if text is None and (latest := run.record.latest(agent.name)):
            text = knowledge.text_of(run.code.read(latest.id).get(FINDINGS, File(b"")).content)
        if text:
            given = max(filter(text.startswith, whole), key=len, default="")
            added[agent.name] = text.removeprefix(given).strip()
            whole.append(text)
    return {agent: text for agent, text in added.items() if text}


def findings_in_words(run: StoredRun, name: str) -> Tree:
    if not (parts := [f"## {agent}\n\n{text}\n" for agent, text in findings_by_agent(run).items()]):
        return {}
    heading = f"---\nauthor: the search agents of {name}\ninherited: {name}\n---\n# Findings of {name}\n"
    # A character takes up to four bytes.
    text = clip("\n".join([heading, *parts]), knowledge.MAX_FILE_BYTES // 5)
    return {f"{NOTES}/{name}/{FINDINGS}": File(text.encode())}


def directions_in_words(run: StoredRun, name: str) -> Tree:
    """A note, and no entries on the new board, where credit must be earned under the new grader."""
    by_direction: dict[str, list[Attempt]] = {}
    for attempt in run.record.ranked(None, failures=True):
        if attempt.direction:
            by_direction.setdefault(attempt.direction, []).append(attempt)
    if not by_direction:
        return {}
    directions = Directions.from_json(run.record.get(DIRECTIONS))
    lines = [f"---\nauthor: the board of {name}\ninherited: {name}\n---", f"# Directions tried in {name}"]
    for direction, attempts in by_direction.items():
        best = attempts[0]
        lines.append(
            f"\n## {direction}\n\nAttempts: {len(attempts)}. Best there: {format_score(best.score)}."
        )
        insights = [attempt.insight for attempt in attempts if attempt.insight]
        findings = [finding["text"] for finding in findings_on(run, directions, direction)]
        shown = [*filter(None, [best.method]), *insights[:_INSIGHTS_SHOWN], *findings[-_INSIGHTS_SHOWN:]]
        lines += [f"- {one_line(text, 600)}" for text in dict.fromkeys(shown)]
    return {f"{NOTES}/{name}/board-directions.md": File("\n".join([*lines, ""]).encode())}
