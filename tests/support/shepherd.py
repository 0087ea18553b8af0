"""A Shepherd run that the test leads."""

import contextlib
import json

import psutil

from coral_plugin import mailbox
from support.runs import Run, command, wait_until

SEATS = ("--runtime", "external")
"""The test is each search agent too, through `submit` and `ask`."""


class Led(Run):
    def start(self, *arguments, expect=0):
        done = command("coral", "shepherd", "start", *arguments, "--output", self.folder, env=self.env)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def shepherd(self, *argv, as_json=True):
        """Through the mailbox, which saves starting a process. Gives the answer, or the refusal."""
        words = ["shepherd", *map(str, argv), *["--json"] * as_json]
        reply = mailbox.send(str(self.folder / "private/mail"), words)
        if reply["status"]:
            return {"error": reply["stderr"], "exit": reply["status"]}
        return json.loads(reply["stdout"]) if as_json else reply["stdout"]

    def spawn(self, role, *parents, context=""):
        sources = [word for parent in parents or ["seed"] for word in ("--from", parent)]
        return self.shepherd("spawn", "--role", role, *sources, "--context", context)

    def returned(self):
        """Every unread summary, once no agent is out."""
        return {report["agent"]: report for report in self.shepherd("wait", "--all")["finished"]}

    def report_on(self, agent):
        return self.shepherd("status", agent)

    def states(self):
        return {agent["agent"]: agent["state"] for agent in self.shepherd("status")["agents"]}

    def kill(self):
        """As `kill -9` does to the supervisor."""
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                if "coral_plugin.cli.detached" in process.cmdline():
                    process.kill()
        wait_until(lambda: not self.processes())


@contextlib.contextmanager
def leading(folder, env=None):
    run = Led(folder, env)
    try:
        yield run
    finally:
        for process in run.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
