"""The sender's side of the file mailbox. It imports next to nothing, since every `coral` call pays for it.

A request is the file `ID.request`, which stays until the supervisor has written `ID.reply`. The sender
removes the reply to say that it arrived. The folder identifies the sender, and the supervisor holds a lock
on it for as long as it lives.
"""

import fcntl
import json
import os
import time

WORKSPACE_MAIL = ".coral/mail"
REQUEST, REPLY = ".request", ".reply"
MAX_REQUEST_BYTES = 1 << 20
_PATIENCE_SECONDS = 1.5


class Undeliverable(Exception):
    pass


def send(folder: str, argv: list[str], wait: float | None = None) -> dict:
    """Run one command in the supervisor. The answer has `stdout`, `stderr`, `status` and `files`."""
    body = json.dumps({"argv": argv, "wait": wait}).encode()
    if len(body) > MAX_REQUEST_BYTES:
        raise Undeliverable("The command is larger than 1 MB. Put long text in a file.")
    path = os.path.join(folder, f"{time.time_ns():x}{os.urandom(4).hex()}")
    try:
        with open(path, "wb") as file:
            file.write(body)
        os.rename(path, path + REQUEST)
        _await_reply(folder, path)
        with open(path + REPLY, "rb") as file:
            reply: dict = json.load(file)
        os.unlink(path + REPLY)
    except OSError as error:
        raise Undeliverable(f"Cannot use the mailbox {folder}: {error.strerror}.") from error
    return reply


def _await_reply(folder: str, path: str) -> None:
    started = seen_alive = time.monotonic()
    while not os.path.exists(path + REPLY):
        now = time.monotonic()
        if now - seen_alive > 0.2 and is_served(folder):
            seen_alive = now
        if now - seen_alive > _PATIENCE_SECONDS:
            os.unlink(path + REQUEST)
            raise Undeliverable(
                "The run is not going on, so stop work. `coral resume` continues it, with nothing lost."
            )
        time.sleep(min(0.1, 0.001 + (now - started) / 10))


def is_served(path: str) -> bool:
    """Whether a supervisor holds its shared lock on this file or folder."""
    handle = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(handle)
    return False
