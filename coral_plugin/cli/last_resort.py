"""What both programs do around every command, so that a fault of the machine gives one line."""

import sqlite3
from collections.abc import Callable

from coral_plugin import client
from coral_plugin.core.text import one_line


def plainly(program: str, work: Callable[[], int]) -> int:
    try:
        return work()
    except (sqlite3.OperationalError, MemoryError, RuntimeError) as error:
        from coral_plugin.supervisor.faults import NO_THREAD, describe_fault

        if isinstance(error, RuntimeError) and str(error) != NO_THREAD:
            raise
        client.write("", f"{program}: {one_line(describe_fault(error), 400)}.\n")
        return 1
    except OSError as error:
        client.write("", f"{program}: {one_line(str(error), 400)}\n")
        return 1
