"""The folder that the checker shares with the evaluator's processes. The program cannot reach it."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn

Event = Literal["loaded", "called", "read"]
_LONGEST_ADDRESS = 100


class NotServed(BaseException):
    """Isolation cannot do what was asked. Not an Exception, so that few evaluators carry on after it."""


@dataclass(frozen=True)
class Handover:
    folder: Path

    @property
    def real_text(self) -> Path:
        """A copy of the program for the evaluator to read. No import finds a file of this name."""
        return self.folder / "program.txt"

    @property
    def stand_in_text(self) -> str:
        """One line, so that it can take the program's place within a longer script."""
        return f"__import__('{__package__}.stand_in', fromlist=['load']).load({str(self.folder)!a})\n"

    @contextlib.contextmanager
    def address(self) -> Iterator[str]:
        """Of the socket on which the program's host listens. The system allows only short addresses."""
        path = str(self.folder / "socket")
        handle = os.open(self.folder, os.O_RDONLY)
        try:
            if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
                yield path
            elif os.path.isdir(held := f"/proc/self/fd/{handle}"):
                yield f"{held}/socket"
            else:
                # The last resort, as on macOS, since the evaluator's other threads move with us.
                with contextlib.chdir(self.folder):
                    yield "socket"
        finally:
            os.close(handle)

    def note(self, event: Event) -> None:
        (self.folder / event).touch()

    def happened(self, event: Event) -> bool:
        return (self.folder / event).exists()

    def refuse(self, reason: str) -> NoReturn:
        """The reason is written down first, since an evaluator may turn any error into a low score."""
        with (self.folder / "refusals").open("a", errors="replace") as refusals:
            print(" ".join(reason.split())[:400], file=refusals)
        raise NotServed(reason)

    def refusal(self) -> str | None:
        path = self.folder / "refusals"
        return path.read_text(errors="replace").partition("\n")[0] if path.exists() else None
