"""An explanation as Markdown. What agents and candidates wrote stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from coral_plugin.core.scores import format_score
from coral_plugin.core.text import counted, one_line
from coral_plugin.explain.wording import Data, by_weight, effect_in_words, listed, verdict

_MARKUP = re.compile(r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])")
_LONGEST_TEXT = 400


def plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, _LONGEST_TEXT))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def code(text: str) -> str:
    """In a code span a hosting site also makes no link of `#12` and notifies no `@name`."""
    text = one_line(text, _LONGEST_TEXT)
    fence, pad = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def cell(text: str) -> str:
    """A code span for a table."""
    return code(text).replace("|", "\\|")


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def as_markdown(data: Data) -> str:
    blocks = [f"# What mattered in attempt #{data['seq']} of {plain(data['task'])}", " ".join(verdict(data))]
    if data["changes"]:
        blocks += [*_changes(data), *_files(data), *_needed_in_full(data)]
    story = data["story"]
    blocks += [*_steps(data), *_dropped(story), *_ruled_out(story)]
    return "\n\n".join(blocks) + "\n"


def _changes(data: Data) -> Iterator[str]:
    yield "## Changes"
    method = "in turns with the whole program, and intervals are 95%" if data["noisy"] else "once"
    yield (
        "An effect is the score with all changes, less the score without this one. "
        f"Each was graded {method}. That took {counted(data['gradings'], 'grading')} in all."
    )
    yield table(
        ["Change", "Where", "Effect", "Needed", "Brought by"],
        (
            [
                str(change["number"]),
                cell(change["where"]),
                effect_in_words(change),
                "yes" if change["needed"] else "no",
                f"#{change['seq']} {plain(change['agent'])}: {plain(change['title'])}",
            ]
            for change in by_weight(data["changes"])
        ),
    )


def _files(data: Data) -> Iterator[str]:
    if len(data["files"]) > 1:
        yield "## Files"
        rows = ([cell(file["file"]), effect_in_words(file)] for file in by_weight(data["files"]))
        yield table(["File", "Effect of all its changes"], rows)


def _needed_in_full(data: Data) -> Iterator[str]:
    if data["minimal"]["changes"]:
        yield "## The changes that are needed"
    for change in filter(lambda change: change["needed"], by_weight(data["changes"])):
        yield f"### Change {change['number']}: {effect_in_words(change)}"
        earlier = "".join(f", with lines from #{seq}" for seq in change["also_from"][:1])
        yield f"From #{change['seq']} by {plain(change['agent'])}{earlier}: {plain(change['title'])}"
        if change["insight"]:
            yield f"Its author's insight: {plain(change['insight'])}"
        if change["breaks"]:
            yield f"Without it: {plain(change['breaks'])}"
        fence = _fence(change["diff"], 3)
        yield f"{fence}diff\n{change['diff']}\n{fence}"


def _result(card: Data) -> str:
    return card["status"] if card["score"] is None else format_score(card["score"])


def _said(card: Data) -> str:
    parts = [card["direction"] and f"{card['direction']}:", card["title"]]
    return plain(" ".join(filter(None, parts))) + (f" ({plain(card['insight'])})" if card["insight"] else "")


def _steps(data: Data) -> Iterator[str]:
    def survivors(seq: int) -> str:
        needed = [change for change in data["changes"] if change["needed"]]
        return listed([change["number"] for change in needed if seq in (change["seq"], *change["also_from"])])

    yield "## The winning line"
    yield table(
        ["Attempt", "Agent", "Recorded score", "What it tried", "Needed changes"],
        (
            [f"#{step['seq']}", plain(step["agent"]), _result(step), _said(step), survivors(step["seq"])]
            for step in data["story"]["steps"]
        ),
    )


def _dropped(story: Data) -> Iterator[str]:
    if story["dropped"]:
        yield "## Tried and dropped"
        yield table(
            ["Best attempt", "Agent", "Recorded score", "Attempts", "What it tried"],
            (
                [
                    f"#{best['seq']}",
                    plain(best["agent"]),
                    _result(best),
                    str(best["attempts"]),
                    _said(best) + (". The winning line drew on it." if best["borrowed_from"] else ""),
                ]
                for best in story["dropped"]
            ),
        )
    if story["more_dropped"]:
        yield f"`coral log --all` has {story['more_dropped']:,} more."


def _ruled_out(story: Data) -> Iterator[str]:
    if story["ruled_out"]:
        yield "## What agents ruled out"
        yield "These are their own words, which were not checked."
        yield "\n".join(
            f"- {plain(', '.join(filter(None, [entry['agent'], entry['source']])))}: {plain(entry['text'])}"
            for entry in story["ruled_out"]
        )
    if story["more_ruled_out"]:
        yield f"There are {story['more_ruled_out']:,} more such lines."
