"""What the `follow` hook returns."""

from coral_plugin.core.records import Attempt


class Follower:
    """Is told of a run on a thread of its own, so it may be slow. Nothing that it raises reaches the run."""

    def graded(self, attempt: Attempt) -> None:
        """For each attempt in the order that gradings ended, the seed first.

        A resumed run goes on from the first attempt that this did not take without an error.
        """

    def ended(self, state: str, reason: str) -> None:
        """After the last attempt. `state` is finished, stopped or failed."""
