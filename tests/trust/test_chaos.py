"""Seeded faults at any moment: kills of any process, a full disk, a freeze and a changed grader."""

import contextlib
import itertools
import random
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from coral_plugin.core.errors import UserError
from coral_plugin.store.run import StoredRun
from support.machines import SmallDisk, freeze
from support.runs import Run, make_project, wait_until
from support.sampling import sample

TIMEOUT = 4
EVALUATOR = """
import runpy, time
def evaluate(path):
    time.sleep(0.03)
    found = runpy.run_path(path)
    return {"combined_score": -abs(found["X"] - 3) - abs(found["Y"] + 1)}
"""


class Witness:
    """Remembers each attempt as it was first shown, and checks that it never changes or goes."""

    def __init__(self, run):
        self._run, self.seen = run, {}

    def look(self):
        with contextlib.suppress(UserError), StoredRun.open(self._run.folder) as stored:
            now = {attempt.seq: attempt for attempt in stored.record.attempts()}
            for seq, old in self.seen.items():
                assert now[seq].id == old.id
                if old.status != "pending":
                    assert (now[seq].status, now[seq].score, now[seq].finished) == (
                        old.status,
                        old.score,
                        old.finished,
                    )
            self.seen = now


@dataclass
class Night:
    """Each fault is over when its method returns, so that a resume meets a sound machine."""

    run: Run
    supervisor: subprocess.Popen
    rng: random.Random
    disk: SmallDisk
    evaluator: Path

    def kill(self):
        everyone, draw = self.run.processes(), self.rng.random()
        ours = [process for process in everyone if process.pid == self.supervisor.pid]
        one = self.rng.sample(everyone, min(1, len(everyone)))
        for victim in everyone if draw < 0.05 else ours if draw < 0.2 else one:
            with contextlib.suppress(psutil.NoSuchProcess):
                victim.kill()

    def fill_the_disk(self):
        self.disk.fill(leaving=self.rng.choice([0, 30_000]))
        self._let_it_last()
        self.disk.make_room()

    def freeze(self):
        freeze(self.run.processes(), TIMEOUT + 1)

    def change_the_grader(self):
        self.evaluator.write_text(EVALUATOR.replace("-abs(found", "1000 - abs(found"))
        self._let_it_last()
        self.evaluator.write_text(EVALUATOR)

    def _let_it_last(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.supervisor.wait(self.rng.uniform(0.5, 3.0))

    def suffer(self, faults, witness):
        """Takes faults from the list until this supervisor has gone."""
        while faults:
            time.sleep(self.rng.uniform(0.0, 1.0))
            witness.look()
            if self.supervisor.poll() is not None:
                break
            faults.pop()(self)
        self.supervisor.wait()


@pytest.mark.slow
@pytest.mark.own_mounts
@pytest.mark.timeout(900)
@pytest.mark.parametrize("strategy", ["coral", "board", "shepherd", "fixed", "best-of-n"])
@pytest.mark.parametrize(("kills", "others", "budget"), sample([(4, 1, 24), (40, 4, 120)], (4, 1, 24)))
def test_nothing_is_lost_doubled_or_blamed(tmp_path, strategy, kills, others, budget):
    rng, disk = random.Random(strategy), SmallDisk(tmp_path / "disk", 100)
    faults = [Night.kill] * kills + [Night.fill_the_disk, Night.freeze, Night.change_the_grader] * others
    rng.shuffle(faults)
    project = make_project(tmp_path, "X = 1.0\nY = 1.0\n", EVALUATOR)
    options = ["--strategy", strategy, "--agents", 2, "-i", budget, "--set", f"grader.timeout={TIMEOUT}"]
    for number in itertools.takewhile(lambda _: faults, itertools.count()):
        run = Run(disk.path / f"run-{number}")
        run.output.symlink_to(tmp_path / run.output.name)
        witness, life = Witness(run), run.started(*project, *options, "--seed", 1)
        for _ in range(len(faults) + 2):
            with life as supervisor:
                Night(run, supervisor, rng, disk, project[1]).suffer(faults, witness)
            if supervisor.returncode == 0:
                break
            life = run.resumed()
        check(run, witness, budget)


def check(run, witness, budget):
    witness.look()
    attempts = list(witness.seen.values())
    assert run.json("status")["state"] == "finished", run.output.read_text()
    assert [attempt.seq for attempt in attempts] == list(range(budget + 1))
    assert "pending" not in {attempt.status for attempt in attempts}
    announced = re.findall(r"^#(\d+) (\w+) .* [\w-]+: ", run.output.read_text(), re.MULTILINE)
    assert len(announced) == len(dict(announced)) > 0
    assert all(attempts[int(seq)].short_id == short_id for seq, short_id in announced)
    with StoredRun.open(run.folder) as stored:
        for attempt in attempts:
            found = {}
            exec(stored.code.read(attempt.id)["program.py"].content, found)
            assert attempt.score == pytest.approx(-abs(found["X"] - 3) - abs(found["Y"] + 1)), attempt
    subprocess.run(["git", "--git-dir", run.folder / "private/code.git", "fsck", "--no-dangling"], check=True)
    assert "Traceback" not in run.output.read_text()
    wait_until(lambda: not run.processes(), 10)
