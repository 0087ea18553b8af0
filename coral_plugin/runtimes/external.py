"""A seat for a person, or for an agent that is already running."""

from coral_plugin.core.errors import CoralError
from coral_plugin.runtimes.base import Launch, Runtime, Session


class ExternalRuntime(Runtime):
    name = "external"
    uses_model = False
    shows_tools = False
    counts_all_spend = False
    launches = False

    def start(self, launch: Launch) -> Session:
        raise CoralError("An external agent is not launched. It takes its seat with `coral join`.")
