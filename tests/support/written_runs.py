"""Writes a run's record directly, so that its figures can be worked out on paper."""

import contextlib
import hashlib
from unittest import mock

from coral_plugin.core.records import Agent, Attempt
from coral_plugin.core.scores import merit
from coral_plugin.core.task import GraderSpec, Task
from coral_plugin.plugins.registry import Plugins
from coral_plugin.store.layout import RunFolder
from coral_plugin.store.writer import RecordWriter


def at(time):
    return mock.patch("time.time", return_value=time)


def id_of(seq):
    return hashlib.sha1(b"%d" % seq).hexdigest()


class WrittenRun:
    """Attempt N is submitted at time 10 N and graded at 10 N + 5, which is also the run's working time."""

    def __init__(self, record, folder, direction):
        self.record, self.folder, self._direction = record, folder, direction

    def agent(self, name, shows_tools=True, model="m"):
        self.record.save_agent(Agent(name, "api", model, shows_tools=shows_tools))

    def attempt(self, seq, agent, parent, score, status="baseline", title="try", feedback="", **extra):
        ended = 10 * seq + 5 if seq else 0
        attempt = Attempt(
            *(id_of(seq), seq, agent, title, None if parent is None else id_of(parent), status, score),
            feedback=feedback,
            submitted=10 * seq,
            finished=ended,
            elapsed=ended,
            extra=extra,
        )
        self.record.add_attempt(attempt, "tree")
        self.record.finish_attempt(attempt, None if score is None else merit(score, self._direction))


@contextlib.contextmanager
def written_run(path, direction="maximize", state="finished", grader="digest", **settings):
    folder = RunFolder(path)
    folder.transcript("any").parent.mkdir(parents=True)
    with contextlib.closing(RecordWriter.create(folder.record)) as record, record.transaction():
        record.put("task", Task("toy", "", GraderSpec("openevolve", "e.py"), direction=direction).to_json())
        record.put("settings", Plugins().settings_type(**settings).to_json())
        record.put("grader_digest", grader)
        yield WrittenRun(record, folder, direction)
        costs = [usage.cost_usd for _, _, usage in record.spend()]
        tokens = sum(usage.tokens for _, _, usage in record.spend())
        record.put(
            "spent", {"usd": sum(filter(None, costs)), "tokens": tokens, "complete": None not in costs}
        )
        elapsed = 10 * record.finished_count() + 5
        record.put("progress", {"state": state, "reason": "a reason", "elapsed": elapsed, "time": 0})
