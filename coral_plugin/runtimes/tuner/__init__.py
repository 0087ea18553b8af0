"""The tuner: an agent with no model, which searches a program's numeric constants."""

import sys
from dataclasses import replace

from coral_plugin.runtimes.base import Launch, Runtime, Session
from coral_plugin.runtimes.command import ProcessSession


class TunerRuntime(Runtime):
    name = "tuner"
    uses_model = False

    def start(self, launch: Launch) -> Session:
        # Its matrices are tiny, and a pool of threads for each tuner would only take cores from grading.
        env = launch.env | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        argv = [sys.executable, "-E", "-P", "-u", "-m", f"{__name__}.agent", str(launch.seed)]
        return ProcessSession(argv, replace(launch, env=env), "")
