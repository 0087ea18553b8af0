"""The tuner's process. It works as any agent does, through `coral` commands in its workspace."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from coral_plugin import client, mailbox
from coral_plugin.runtimes.tuner.search import NothingToTune, Search


class Refused(Exception):
    pass


def coral(*argv: str) -> Any:
    reply = mailbox.send(client.own_mailbox() or "", [*argv, "--json"])
    if reply["status"]:
        raise Refused(reply["stderr"].removeprefix("coral: ").strip())
    return json.loads(reply["stdout"] or "null")


class Tuner:
    def __init__(self, seed: int) -> None:
        self._program = Path(os.environ["CORAL_PROGRAM"])
        self._sign = 1.0 if os.environ["CORAL_DIRECTION"] == "maximize" else -1.0
        self._search = Search(self._read(), self._program.suffix, seed)
        self._base: dict[str, Any] | None = None

    def _read(self) -> str:
        if not self._program.is_file():
            raise NothingToTune
        return self._program.read_bytes().decode(errors="surrogateescape")

    def _merit(self, attempt: dict[str, Any] | None) -> float | None:
        return None if attempt is None or attempt["score"] is None else self._sign * attempt["score"]

    def work(self) -> None:
        chosen_for_us = False
        while True:
            if not chosen_for_us:
                self._choose_parent()
            source, title = self._search.ask()
            self._program.write_bytes(source.encode(errors="surrogateescape"))
            attempt = coral("eval", "-m", title)
            self._search.tell(self._merit(attempt))
            if not attempt["evaluations_left"]:
                return
            chosen_for_us = any(heartbeat["name"] == "retrieve" for heartbeat in attempt["heartbeats"])
            if chosen_for_us:
                self._search.recentre(self._read())

    def _choose_parent(self) -> None:
        """After each generation, move to the best attempt in sight: its own, or a teammate's."""
        if self._base is None or self._search.between_generations:
            leader = coral("show", "best")
            if self._base is None or leader["id"] != self._base["id"]:
                self._base = coral("checkout", leader["id"])
                self._search.recentre(self._read())
                print(f"Building on #{leader['seq']} by {leader['agent']}, which scored {leader['score']}.")
                return
        coral("checkout", self._base["id"])


def main() -> int:
    try:
        Tuner(int(sys.argv[1])).work()
    except NothingToTune:
        print(
            "The tuner found no numeric constant to change in the program. Configure a model, or choose a --runtime."
        )
        return 1
    except (Refused, mailbox.Undeliverable) as refusal:
        print(refusal)
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
