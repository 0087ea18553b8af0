"""An export in words: the commit's message and a pull request's text, both about the whole change."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from coral_plugin.core.records import Attempt
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import counted, one_line
from coral_plugin.explain.markdown import cell, code, plain, table
from coral_plugin.explain.wording import (
    Data,
    better_way,
    by_weight,
    effect_in_words,
    gain_in_words,
    share_of_gain,
)

_WIDTH = 72
_MOST_LISTED = 12
PULL_REQUEST_ENDING = "An automated search with openevolve-coral found this"
_ATTEMPT_NUMBER = re.compile(r"(?:\b(attempt) )?(?:#|\bGH-)(\d+)", re.IGNORECASE)
_MENTION = re.compile(r"(?<![\w`])@[\w-]+(?:[./][\w-]+)*")
_SKIP_CHECKS = re.compile(r"\[((?:skip|no)[ _-]\w+|\w+[ _-]skip)\]", re.IGNORECASE)
_LINKED_BY_A_SITE = re.compile(r"[@#]|://|www\.")


@dataclass(frozen=True, kw_only=True)
class Description:
    task: str
    goal: str
    line: Sequence[Attempt]
    """From the seed to the attempt."""
    gain: Data | None
    """None where the attempt has no score."""
    method: str
    """How the gain was measured, to start a sentence."""
    command: str | None
    gates: Sequence[str]
    explanation: Data | None
    is_minimal: bool
    inherits: bool
    """The run began with an earlier one's changes, which the export holds too."""
    files: Sequence[str]
    scratch: Sequence[str]
    """Files that no export holds."""
    benchmark: Sequence[str]

    @property
    def attempt(self) -> Attempt:
        return self.line[-1]

    @property
    def _is_gain_partial(self) -> bool:
        """Only `coral explain` grades the project's own files in a run that did not begin with them."""
        return self.inherits and not self.explanation

    def subject(self) -> str:
        """An attempt's title tells only of its last step, so it serves only where that is the whole change."""
        if len(self.line) <= 2 and not self.is_minimal and not self.inherits:
            return one_line(_title(self.attempt.title), _WIDTH)
        if self.gain is None or not self.gain["improves"] or self._is_gain_partial:
            return one_line(f"Change {self._main_place()}, as attempt {self.attempt.short_id} does", _WIDTH)
        amount = share_of_gain(self.gain)
        verb = "Raise" if self.goal == "maximize" else "Lower"
        short = f"{verb} the {one_line(self.task, 30)} score {amount}"
        full = f"{short} in {self._main_place()}"
        return one_line(full if len(full) <= _WIDTH else short, _WIDTH)

    def _main_place(self) -> str:
        """One file of several is named only if it was measured to matter most."""
        files = [name for change in self._mattered() for name in change["files"]]
        if not files:
            return self.files[0] if len(self.files) == 1 else counted(len(self.files), "file")
        others = len(set(files)) - 1
        return files[0] + (f" and {counted(others, 'other file')}" if others > 0 else "")

    def _mattered(self) -> list[Data]:
        changes = self.explanation["changes"] if self.explanation else []
        return by_weight([change for change in changes if change["needed"]])

    def _result(self) -> str:
        if self.gain is None:
            return f"This attempt has no score: its status is {self.attempt.status}."
        whose = "the parent commit" if self.is_minimal else "the seed"
        rest = " That seed already held earlier changes, which are included." if self._is_gain_partial else ""
        return f"{self.method}, it scores {gain_in_words(self.gain, whose)}. {better_way(self.goal)}{rest}"

    def _left_over(self) -> Iterator[str]:
        if not self.explanation:
            return
        idle = sum(
            not change["needed"] and (self.is_minimal or not set(change["files"]) <= set(self.scratch))
            for change in self.explanation["changes"]
        )
        if idle:
            fate = "left out" if self.is_minimal else "included"
            others = (
                "1 other change was not needed, and is"
                if idle == 1
                else f"{idle} other changes were not needed, and are"
            )
            yield f"{others} {fate}."
        if not self.explanation["complete"]:
            yield "The search for the needed changes was cut short, so fewer may be enough."

    def _steps(self) -> list[Attempt]:
        return list(self.line[1:][-_MOST_LISTED:])

    def message(self) -> str:
        blocks = [self.subject(), _wrapped(self._result())]
        if self.command:
            blocks.append(_listing("The score is what this prints:", [self.command]))
        if self.gates and self.gain:
            blocks.append(_listing("It passes these gates:", self.gates))
        if changes := self._mattered():
            entries = [
                f"[{change['number']}] {change['where']}: {effect_in_words(change)}. "
                f"From {_title(_origin(change))}"
                for change in changes
            ]
            blocks.append(_listing(f"What mattered, with each change's {self._effect_heading()}:", entries))
        elif len(self.line) > 2:
            steps = [f"{_title(step.title)} ({_outcome(step)})" for step in self._steps()]
            blocks.append(_listing(self._steps_heading(), steps))
        blocks += map(_wrapped, self._left_over())
        if self.benchmark:
            blocks.append(_listing("It also adds the benchmark's files:", self.benchmark))
        return "\n\n".join([*blocks, self._trailers()])

    def _effect_heading(self) -> str:
        is_noisy = self.explanation and self.explanation["noisy"]
        return "effect on the score (95% interval)" if is_noisy else "effect on the score"

    def _steps_heading(self) -> str:
        is_cut = len(self.line) - 1 > _MOST_LISTED
        return f"The last {_MOST_LISTED} of its {len(self.line) - 1} steps:" if is_cut else "Its steps:"

    def _trailers(self) -> str:
        attempt = self.attempt
        score, seed = attempt.score, self.line[0].score
        if self.gain and self.is_minimal:
            score, seed = self.gain["score"], self.gain["seed_score"]
        return (
            f"Task: {one_line(self.task)}\nAttempt: {attempt.id}\nStatus: {attempt.status}\n"
            f"Score: {format_score(score)}\nSeed-score: {format_score(seed)}\n"
        )

    def pull_request(self) -> str:
        subject = self.subject()
        heading = code(subject) if _LINKED_BY_A_SITE.search(subject) else plain(subject)
        blocks = [f"# {heading}", self._result()]
        if changes := self._mattered():
            rows = (
                [str(change["number"]), cell(change["where"]), effect_in_words(change), cell(_origin(change))]
                for change in changes
            )
            blocks += [
                "## What mattered",
                "Each effect was measured by grading the program without that change.",
            ]
            blocks.append(table(["Change", "Where", self._effect_heading().capitalize(), "From"], rows))
        elif len(self.line) > 1:
            blocks += [
                self._steps_heading(),
                _bullets(f"{code(step.title)} ({_outcome(step)})" for step in self._steps()),
            ]
        blocks += self._left_over()
        checks = [f"The score is what {code(self.command)} prints."] if self.command else []
        checks += [f"{code(gate)} passes." for gate in self.gates if self.gain]
        checks += [f"{code(name)} is added as part of the benchmark." for name in self.benchmark]
        if not self.gates:
            checks.append("The run had no gates, so nothing but the grader has checked this code.")
        blocks += ["## How it was checked", _bullets(checks)]
        blocks.append(f"{PULL_REQUEST_ENDING}, as attempt {code(self.attempt.short_id)}.")
        return "\n\n".join(blocks) + "\n"


def _title(text: str) -> str:
    """An agent's words, such that a hosting site closes no issue, notifies nobody and skips no checks for them."""
    text = _ATTEMPT_NUMBER.sub(lambda found: f"{found[1] or 'attempt'} {found[2]}", one_line(text, 1000))
    return _SKIP_CHECKS.sub(r"(\1)", _MENTION.sub(r"`\g<0>`", text))


def _origin(change: Data) -> str:
    return f'{change["agent"]}\'s "{one_line(change["title"], 100)}"'


def _outcome(step: Attempt) -> str:
    return step.status if step.score is None else format_score(step.score)


def _bullets(entries: Iterable[str]) -> str:
    return "\n".join(f"- {entry}" for entry in entries)


def _wrapped(text: str, first: str = "", later: str = "") -> str:
    """Later lines of an entry are indented, so that no title can pass for a trailer or the start of a patch."""
    return textwrap.fill(
        one_line(text, 1000),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _listing(heading: str, entries: Sequence[str]) -> str:
    more = [f"and {len(entries) - _MOST_LISTED} more"] if len(entries) > _MOST_LISTED else []
    return "\n".join([heading, *(_wrapped(entry, "- ", "  ") for entry in (*entries[:_MOST_LISTED], *more))])
