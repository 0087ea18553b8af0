"""The one process that writes to a run: budget, queue, heartbeats and agent health."""
