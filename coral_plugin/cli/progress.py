"""Shows a run as it goes: a live panel on a terminal, and plain lines anywhere else."""

import time
from typing import TextIO, cast

from coral_plugin.cli.outlet import Outlet
from coral_plugin.core.records import Attempt
from coral_plugin.core.text import one_line, printable, table
from coral_plugin.plugins.plan import Plan
from coral_plugin.store.run import StoredRun
from coral_plugin.supervisor.lifecycle import Observer
from coral_plugin.views.attempts import headline
from coral_plugin.views.status import agent_rows, best_line, budget_line

_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 40


def watcher_for(stream: TextIO) -> Observer:
    return LivePanel(stream) if stream.isatty() else PlainLines(stream)


class PlainLines(Observer):
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._outlet = stream, Outlet(stream)

    def started(self, plan: Plan, run: StoredRun) -> None:
        self._run = run
        seed = run.record.attempt(0)
        self.told(f"{run.task.name}: {plan.settings.strategy} strategy, in {run.folder.path}")
        self.told(f"{headline(seed)} (the seed)")
        if seed.score is None:
            self.told(f"The seed has no score, so agents must mend it first: {one_line(seed.feedback, 400)}")
        if any(profile.runtime == "external" for profile in plan.profiles):
            self.told(f"Take a seat with: coral join --run {run.folder.path}")

    def graded(self, attempt: Attempt, is_best: bool) -> None:
        self.told(
            f"{headline(attempt)}{' (new best)' * is_best} {attempt.agent}: {one_line(attempt.title, 70)}"
        )

    def told(self, text: str) -> None:
        self._write(printable(text))

    def _write(self, text: str) -> None:
        self._outlet.write(f"{text}\n")


class LivePanel(PlainLines):
    def __init__(self, stream: TextIO) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(stream)
        console = Console(file=cast(TextIO, self._outlet), markup=False, highlight=False, emoji=False)
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
        self._drawn = 0.0

    def started(self, plan: Plan, run: StoredRun) -> None:
        super().started(plan, run)
        self._live.start()

    def graded(self, attempt: Attempt, is_best: bool) -> None:
        if is_best:
            super().graded(attempt, is_best)
        if time.monotonic() - self._drawn > _REDRAW_SECONDS:
            self.tick()

    def _write(self, text: str) -> None:
        self._live.console.print(text, soft_wrap=True)

    def tick(self) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        if self._outlet.is_stalled:
            return
        status = self._run.status()
        heading, *rows = table(agent_rows(status)).splitlines()
        bar = ProgressBar(max(1, status["budget"]["iterations"]), status["evaluations"], width=_BAR_WIDTH)
        lines = [(f"  {budget_line(status)}", ""), (best_line(status), "bold"), (heading, "dim")]
        lines += [(row, "") for row in rows[-max(1, self._live.console.height - 8) :]]
        texts = (Text(line, style, no_wrap=True, overflow="ellipsis") for line, style in lines)
        self._live.update(Group(Text(), bar, *texts), refresh=True)
        self._drawn = time.monotonic()

    def closed(self) -> None:
        if self._live.is_started:
            try:
                self.tick()
            finally:
                self._live.stop()
