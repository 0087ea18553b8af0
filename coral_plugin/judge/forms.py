"""What a judge is asked, and how its answer becomes part of a grade. Nothing here calls a model."""

import json
import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from coral_plugin import prompts
from coral_plugin.config.judge import JudgeSettings
from coral_plugin.core.records import Grade, Tree
from coral_plugin.core.task import Task
from coral_plugin.core.text import one_line, printable, quote_candidate
from coral_plugin.evolve.llm_feedback import PROGRAM_MARK
from coral_plugin.grading.failures import Invalid

LONGEST_WORK = 200_000
"""Characters. A judge that saw only part of the work would score something else."""
_EVALUATORS_SHARE = 0.7
"""OpenEvolve fixes this. Its `llm_feedback_weight` scales only the metrics that it adds."""
_MOST_MARKS = 50
_STOCK_MARKS = {"readability", "maintainability", "efficiency"}


@dataclass(frozen=True)
class Verdict:
    marks: dict[str, float]
    remarks: dict[str, str]


class Unusable(Exception):
    """The judge's reply holds no verdict."""


class Form(ABC):
    files: Sequence[str]
    system: str
    counts_graders_score = True

    @abstractmethod
    def prompt(self, work: str) -> str: ...

    @abstractmethod
    def read(self, answer: dict[str, Any]) -> Verdict: ...

    @abstractmethod
    def applied(self, grade: Grade, verdict: Verdict) -> Grade: ...

    def question(self, tree: Tree) -> tuple[str, str]:
        return f"{self.system}\n\n{prompts.render('judge_data')}".strip(), self.prompt(self._quoted(tree))

    def _quoted(self, tree: Tree) -> str:
        """Every line is prefixed, so that none can end the quotation or pass for an instruction."""
        if missing := [name for name in self.files if name not in tree]:
            raise Invalid(f"The judge reads {one_line(missing[0])}, which the workspace lacks.")
        texts = {name: tree[name].content.decode("utf-8-sig", errors="replace") for name in self.files}
        if (length := sum(map(len, texts.values()))) > LONGEST_WORK:
            raise Invalid(f"The judge reads at most {LONGEST_WORK:,} characters, and this has {length:,}.")
        lines = []
        for name, text in texts.items():
            lines += [f"File {one_line(name)}:", *(f"| {line}" for line in printable(text).splitlines())]
        return "\n".join(lines)

    def verdict_in(self, reply: str) -> Verdict:
        """From the last object in the reply, since a model may quote the work's own JSON before its answer."""
        found, place = None, 0
        while (place := reply.find("{", place)) >= 0:
            try:
                found, place = json.JSONDecoder().raw_decode(reply, place)
            except (ValueError, RecursionError):
                place += 1
        if found is None:
            raise Unusable("its reply holds no JSON object")
        return self.read(found)


def _is_mark(value: Any, highest: float) -> bool:
    return type(value) in (int, float) and 0 <= value <= highest


def pooled(verdicts: Sequence[tuple[Verdict, float]]) -> Verdict:
    """Each mark is the weighted mean over the judges that gave it."""
    marks = {}
    for name in dict.fromkeys(name for verdict, _ in verdicts for name in verdict.marks):
        given = [(verdict.marks[name], weight) for verdict, weight in verdicts if name in verdict.marks]
        marks[name] = statistics.fmean([mark for mark, _ in given], [weight for _, weight in given])
    return Verdict(marks, {name: text for verdict, _ in verdicts for name, text in verdict.remarks.items()})


def _with_remarks(feedback: str, remarks: Mapping[str, str]) -> str:
    said = "\n".join(f"{name}: {text}" for name, text in remarks.items())
    return f"{feedback}\n{quote_candidate(said, source='Judge')}".strip()


class LlmFeedback(Form):
    """OpenEvolve's prompt, metrics and arithmetic."""

    def __init__(self, task: Task) -> None:
        self._options = task.grader.options["llm_feedback"]
        self._features = task.grader.options.get("feature_dimensions", [])
        self.files = [task.program, *(name for name in task.grader.helpers.editable if name.endswith(".py"))]
        self.system = self._options["system"]

    def prompt(self, work: str) -> str:
        return str(self._options["prompt"]).replace(PROGRAM_MARK, work)

    def read(self, answer: dict[str, Any]) -> Verdict:
        entries = {one_line(name, 60): value for name, value in list(answer.items())[:_MOST_MARKS]}
        marks = {name: value for name, value in entries.items() if type(value) in (int, float)}
        # The user's own template may ask for marks out of ten, or of a hundred.
        highest = 100 if self._options["is_own_template"] else 1
        if not marks or not all(_is_mark(mark, highest) for mark in marks.values()):
            raise Unusable(f"it gave no marks from 0 to {highest}")
        # Where the answer's JSON is broken, the last whole object is some dict that it quotes from the program.
        if not self._options["is_own_template"] and not _STOCK_MARKS & {name.lower() for name in marks}:
            raise Unusable("it gave none of the marks that were asked for")
        return Verdict(marks, {name: str(value) for name, value in entries.items() if name not in marks})

    def applied(self, grade: Grade, verdict: Verdict) -> Grade:
        from openevolve.utils.metrics_utils import get_fitness_score

        assert grade.score is not None
        weight, average = self._options["weight"], statistics.fmean(verdict.marks.values())
        metrics = grade.metrics | {f"llm_{name}": mark * weight for name, mark in verdict.marks.items()}
        metrics["llm_average"] = average * weight
        if "combined_score" in metrics:
            metrics["combined_score"] = grade.score * _EVALUATORS_SHARE + average * (1 - _EVALUATORS_SHARE)
        return replace(
            grade,
            score=float(get_fitness_score(metrics, self._features)),
            metrics=metrics,
            feedback=_with_remarks(grade.feedback, verdict.remarks),
        )


class Rubric(Form):
    def __init__(self, task: Task, settings: JudgeSettings) -> None:
        self._task, self._settings = task, settings
        self.files = settings.files or [task.program]
        self.system = prompts.render("judge_system")
        self.counts_graders_score = settings.weight < 1

    def prompt(self, work: str) -> str:
        return prompts.render("judge_rubric", task=self._task, rubric=self._settings.rubric, work=work)

    def read(self, answer: dict[str, Any]) -> Verdict:
        marks, remarks = {}, {}
        for criterion in self._settings.rubric:
            entry = answer.get(criterion.name)
            entry = entry if isinstance(entry, dict) else {"score": entry}
            if not _is_mark(entry.get("score"), 1):
                raise Unusable(f"it gave no mark from 0 to 1 for '{criterion.name}'")
            marks[criterion.name] = float(entry["score"])
            remarks[criterion.name] = str(entry.get("reason", ""))
        return Verdict(marks, {name: text for name, text in remarks.items() if text})

    def applied(self, grade: Grade, verdict: Verdict) -> Grade:
        assert grade.score is not None
        settings = self._settings
        weights = [criterion.weight for criterion in settings.rubric]
        mark = statistics.fmean([verdict.marks[criterion.name] for criterion in settings.rubric], weights)
        score = math.fsum([settings.weight * mark, (1 - settings.weight) * grade.score])
        metrics = grade.metrics | {"judge": mark}
        if "combined_score" in metrics:
            metrics["combined_score"] = score
        if settings.feedback == "score":
            return replace(grade, score=score, metrics=metrics)
        metrics |= {f"judge_{name}": value for name, value in verdict.marks.items()}
        return replace(
            grade, score=score, metrics=metrics, feedback=_with_remarks(grade.feedback, verdict.remarks)
        )


def form_for(task: Task, settings: JudgeSettings | bool | None) -> Form | None:
    if isinstance(settings, JudgeSettings):
        return Rubric(task, settings)
    return LlmFeedback(task) if settings is None and "llm_feedback" in task.grader.options else None
