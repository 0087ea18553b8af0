"""Calls a solution, inside its own process."""

import importlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

# A file named in the environment also reaches any processes that the solution starts.
_FILE_VARIABLE = "CORAL_TXN_WORKLOADS"


def schedule(_: None, program: str, workloads: list[str]) -> Any:
    """Solutions read the workloads as they are imported, so the import has to wait until now."""
    file = Path(tempfile.mkdtemp(), "workloads.json")
    file.write_text(json.dumps(workloads))
    os.environ[_FILE_VARIABLE] = str(file)
    return importlib.import_module(Path(program).stem).get_random_costs()


def given_workloads() -> list[str]:
    file = os.environ.get(_FILE_VARIABLE)
    return json.loads(Path(file).read_text()) if file else []
