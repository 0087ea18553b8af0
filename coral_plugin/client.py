"""The `coral` command as agents run it. The supervisor parses, does the work and words the answer."""

import errno
import os
import sys

from coral_plugin import mailbox


def own_mailbox() -> str | None:
    """The mailbox of the workspace that we are in, or that we were launched for."""
    folder = os.environ.get("CORAL_WORKSPACE") or os.getcwd()
    while not os.path.isdir(found := os.path.join(folder, mailbox.WORKSPACE_MAIL)):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return found


def run(folder: str, argv: list[str]) -> int:
    """A lone `-` among the arguments stands for standard input."""
    if argv[:1] == ["exec"]:
        argv = ["exec", f"--folder={os.getcwd()}", *argv[1:]]
    elif "-" in argv:
        text = sys.stdin.buffer.read(mailbox.MAX_REQUEST_BYTES).decode("utf-8-sig", errors="replace")
        argv = [text if word == "-" else word for word in argv]
    try:
        reply = mailbox.send(folder, argv, float(os.environ.get("CORAL_WAIT") or 0) or None)
        for path, content in reply["files"].items():
            from binascii import a2b_base64

            with open(path, "wb") as file:
                file.write(a2b_base64(content))
        write(reply["stdout"], reply["stderr"])
    except (mailbox.Undeliverable, OSError) as error:
        write("", f"coral: {error}\n")
        return 1
    return int(reply["status"])


def write(stdout: str, stderr: str = "") -> None:
    """Raises OSError if standard output cannot take its text. A reader that has left, as `head` does, is fine."""
    lost = None
    for stream, text in ((sys.stdout, stdout), (sys.stderr, stderr)):
        try:
            stream.buffer.write(text.encode(errors="replace"))
            stream.flush()
        except OSError as error:
            # Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            if stream is sys.stdout and not isinstance(error, BrokenPipeError):
                lost = error
    if lost:
        raise OSError(cannot_write(lost))


def cannot_write(error: OSError) -> str:
    return f"Standard output cannot be written: {'it is closed' if error.errno == errno.EBADF else error.strerror}."


def fill_closed_streams() -> None:
    """A closed stream's number would go to the next file opened, and what is printed would land in that."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Standard output is opened for reading, so that writing to it still fails.
            os.dup2(os.open(os.devnull, os.O_RDONLY if name == "stdout" else os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115


def main() -> int:
    fill_closed_streams()
    if folder := own_mailbox():
        return run(folder, sys.argv[1:])
    print(
        "coral: this workspace has lost its .coral folder. It is put back in a second: try again.",
        file=sys.stderr,
    )
    return 1
