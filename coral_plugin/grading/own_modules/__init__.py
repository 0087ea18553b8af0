"""Has a grading import the workspace's copy of each helper that agents may change.

The original lies beside the evaluator, and evaluators put their own folder first on `sys.path`, so no order of that
list would do. A finder does it, which every Python that the grading starts installs as its `sitecustomize`.
"""

import json
import os
import runpy
from collections.abc import Sequence

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def prefer(names: Sequence[str], workspace: str, homes: Sequence[str]) -> None:
    """The originals lie in `homes`."""
    if not names:
        return
    os.environ["CORAL_OWN_MODULES"] = json.dumps([names, workspace, homes])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")]))
    runpy.run_path(os.path.join(_STARTUP, "sitecustomize.py"))
