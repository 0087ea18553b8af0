"""Replaces retrieval: every agent always builds on the run's best attempt."""

from coral_plugin.api import Retrieval, hookimpl


@hookimpl
def retrieve(view):
    top = view.top(3)
    if top:
        return Retrieval(parent=top[0].id, inspirations=tuple(other.id for other in top[1:]))
