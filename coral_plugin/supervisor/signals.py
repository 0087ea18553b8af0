"""Turns the signals that ask a program to stop into the end of the run."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from coral_plugin.supervisor.lifecycle import Lifecycle


@contextlib.contextmanager
def stopping_on_signals(life: Lifecycle) -> Iterator[None]:
    """The process gets its own handlers back afterwards. Only the main thread can take signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a closed terminal must not end the night's run.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    handlers = {number: signal.getsignal(number) for number in numbers}
    wakeup = signal.set_wakeup_fd(-1)
    for number in numbers:
        life.loop.add_signal_handler(number, life.finish, "stopped", f"it got {number.name}")
    try:
        yield
    finally:
        for number, handler in handlers.items():
            life.loop.remove_signal_handler(number)
            if handler is not None:
                signal.signal(number, handler)
        signal.set_wakeup_fd(wakeup)
