"""`coral eval`, `wait` and `test`."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass, field

from coral_plugin.core.commands import Command, Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.records import Attempt, File, Grade, Tree
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import one_line
from coral_plugin.grading.job import Job
from coral_plugin.plugins.strategy import Strategy
from coral_plugin.store import artifacts, untrusted
from coral_plugin.supervisor.calls import Call
from coral_plugin.supervisor.evaluations import Evaluations
from coral_plugin.supervisor.grading_queue import GradingQueue
from coral_plugin.supervisor.messages import RESULT, Messages
from coral_plugin.supervisor.news import news_for
from coral_plugin.supervisor.workspaces import Workspaces
from coral_plugin.views.attempts import headline, outcome

_BUILD_OUTPUT = re.compile(r"(?:^|/)(?:build|target|dist|CMakeFiles)/|\.(?:o|so|class)$")
_RESTORED = "Your edits outside the EVOLVE-BLOCK markers were undone."


def _eval_options(parser: ArgumentParser) -> None:
    parser.add_argument("-m", "--message", required=True, metavar="TEXT", help="what you changed, and why")
    parser.add_argument(
        "--inspired-by",
        action="extend",
        nargs="+",
        default=[],
        metavar="ID",
        help="attempts whose ideas you used",
    )


def _test_options(parser: ArgumentParser) -> None:
    parser.add_argument("--trace", metavar="FILE", help="save a trace, where the task makes one")


@dataclass(kw_only=True, eq=False)
class Submissions:
    evaluations: Evaluations
    queue: GradingQueue
    messages: Messages
    workspaces: Workspaces
    strategy: Callable[[], Strategy]
    _testing: set[str] = field(default_factory=set, init=False)

    def commands(self) -> list[Command]:
        return [
            Command(
                "eval",
                "Submit your workspace and get its score. Costs one evaluation.",
                "action",
                self._eval,
                _eval_options,
            ),
            Command("wait", "Wait for the result of your last attempt.", "action", self._wait),
            Command(
                "test",
                "Run the task's public check on your workspace. Free.",
                "action",
                self._test,
                _test_options,
            ),
        ]

    def _eval(self, call: Call, options: Namespace) -> None:
        run, agent = call.run, call.agent
        request = f"{agent.name}/{call.request}"
        if repeated := run.stored.record.by_request(request):
            return self._answer_when_graded(call, repeated)
        if not options.message.strip():
            raise UserError("Say what you changed: `coral eval -m TEXT`.")
        latest = run.stored.record.latest(agent.name)
        unread = latest and (
            latest.status == "pending" or any(m.name == RESULT for m in self.messages.waiting(agent.name))
        )
        if not unread:
            run.budget.require_evaluation()
        tree, restored = _within_evolve_blocks(call, self.workspaces.read(agent.name))
        # The agent's shell gave up on the last call, and it is trying again: that costs nothing.
        if latest and unread and tree == run.stored.code.read(latest.id):
            return self._answer_when_graded(call, latest)
        if latest and latest.status == "pending":
            raise CoralError(f"Your attempt {latest.short_id} is still being graded. Run `coral wait` first.")
        sources = [
            call.viewer.attempt(name).id for names in options.inspired_by for name in names.split(",") if name
        ]
        sources += list(agent.references)
        extra = self.strategy().submitting(agent, options)
        tools = self.workspaces.tools(agent.name)
        remarks = [_RESTORED if restored else "", _build_output_warning(call, tree)]
        attempt = self.evaluations.submit(
            agent.name,
            tree,
            options.message,
            request=request,
            inspired_by=list(dict.fromkeys(sources)),
            extra=extra,
        )
        artifacts.keep(run.stored.folder, attempt.seq, artifacts.TOOLS, tools)
        return self._answer_when_graded(call, attempt, " ".join(filter(None, remarks)))

    def _answer_when_graded(self, call: Call, attempt: Attempt, remark: str = "") -> None:
        """Answer with the result, or before the sender's shell loses patience with word that it is pending."""
        run = call.run
        run.when_graded(attempt, lambda graded: self._answer_with_result(call, graded, remark))
        if call.wait and not call.answered:
            text = f"{headline(attempt)}\nIt is still being graded. Run `coral wait` for the result."
            run.later(call.wait, lambda: call.answer(Reply(text, attempt.to_json() | {"heartbeats": []})))

    def _answer_with_result(self, call: Call, attempt: Attempt, remark: str) -> None:
        if call.answered:
            return
        run, agent = call.run, call.agent
        messages = self.messages.waiting(agent.name)
        heartbeats = [
            {"name": message.name, "prompt": message.prompt} for message in messages if message.name != RESULT
        ]
        left = 0 if run.ending else self.strategy().evaluations_left(agent)
        standing = [f"Your best: {format_score(agent.best)}."]
        if (
            call.viewer.access.attempts
            and (leader := call.viewer.attempt("best")).agent != agent.name
            and leader.seq
        ):
            standing.append(
                f"The run's best: {format_score(leader.score)} ({leader.short_id}, {leader.agent})."
            )
        standing.append(
            f"Evaluations left: {left}."
            if left
            else "No evaluations are left: write any last note, then stop."
        )
        advice = self.strategy().after_evaluation(agent, attempt)
        news = news_for(call.viewer, self.evaluations.record) if left and len(run.agents()) > 1 else ""
        repeat = _repeat_notice(call, attempt)
        lines = [headline(attempt), remark, repeat, outcome(attempt), " ".join(standing), news, advice]
        lines += dict.fromkeys(f"\n[{beat['name']}] {beat['prompt']}" for beat in heartbeats)
        data = attempt.to_json() | {
            "heartbeats": heartbeats,
            "evaluations_left": left,
            "head": agent.head,
            "advice": advice,
            "news": news,
            "repeat": repeat,
        }
        call.answer(Reply("\n".join(filter(None, lines)), data))
        self.messages.carried(agent.name, call.request, messages)

    def _wait(self, call: Call, _: Namespace) -> None:
        if (latest := call.run.stored.record.latest(call.agent.name)) is None:
            raise UserError("You have submitted nothing yet. Run `coral eval -m TEXT`.")
        self._answer_when_graded(call, latest)

    def _test(self, call: Call, options: Namespace) -> None:
        run, name = call.run, call.agent.name
        if run.ending:
            run.budget.require_evaluation()
        if name in self._testing:
            raise CoralError("Your last `coral test` is still running. Wait for it to end.")
        job = Job(self.workspaces.read(name), "test", frozenset(["trace"] if options.trace else []))
        self._testing.add(name)

        def tested(grade: Grade) -> None:
            self._testing.discard(name)
            call.answer(describe_grade(grade, options.trace, "Local check"))

        self.queue.run(job, tested)


def _repeat_notice(call: Call, attempt: Attempt) -> str:
    record = call.run.stored.record
    first = record.first_with_tree(record.tree_of(attempt.seq))
    if first == attempt.seq or attempt.extra.get("cached"):
        return ""
    try:
        earlier = f", as {headline(call.viewer.attempt(f'#{first}'))}"
    except CoralError:
        earlier = ""  # It is not this agent's to see.
    return (
        f"The same files were submitted before{earlier}. A repeat costs an evaluation, so change something."
    )


def _build_output_warning(call: Call, tree: Tree) -> str:
    """Only of what is new since its parent, so it is said once."""
    suspects = [name for name in tree if _BUILD_OUTPUT.search(name)]
    before = call.run.stored.code.listing(call.agent.head) if suspects and call.agent.head else {}
    if not (new := [name for name in suspects if name not in before]):
        return ""
    more = f" and {len(new) - 1:,} more" if len(new) > 1 else ""
    return f"You submitted what looks like build output: {one_line(new[0])}{more}. List it in .gitignore."


def _within_evolve_blocks(call: Call, tree: Tree) -> tuple[Tree, bool]:
    run, name = call.run, call.run.task.program
    if not run.task.enforce_evolve_blocks or name not in tree:
        return tree, False
    from openevolve.utils.code_utils import enforce_evolve_blocks

    seed, proposed = (
        files[name].content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        for files in (run.stored.code.read(run.stored.record.attempt(0).id), tree)
    )
    try:
        allowed: str = enforce_evolve_blocks(seed, proposed)
    except ValueError as error:
        raise UserError(f"{error}. Put the markers back; `coral diff seed` shows what changed.") from error
    if allowed == proposed:
        return tree, False
    file = File(allowed.encode(errors="surrogateescape"), tree[name].executable)
    untrusted.write(run.stored.folder.workspace(call.agent.name), name, file)
    return tree | {name: file}, allowed.rstrip() != proposed.rstrip()


def describe_grade(grade: Grade, trace: str | None, label: str) -> Reply:
    passed = grade.status == "scored"
    result = "passed" if grade.score is None else format_score(grade.score)
    verdict = f"{label}: {result if passed else grade.status}"
    details = outcome(Attempt("", 0, "", "", None, "pending", metrics=grade.metrics, feedback=grade.feedback))
    files = {trace: grade.files["trace"]} if trace and "trace" in grade.files else {}
    saved = trace and (f"Saved {trace}." if files else "No trace was made.")
    data = {name: getattr(grade, name) for name in ("status", "score", "metrics", "feedback", "seconds")}
    return Reply("\n".join(filter(None, [verdict, details, saved])), data, 0 if passed else 1, files)
