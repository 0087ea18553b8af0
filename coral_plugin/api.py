"""The public API for plugins. See docs/plugins.md."""

from coral_plugin.core.commands import Command, Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.models import Model, Profile
from coral_plugin.core.records import Access, Agent, Attempt, Usage
from coral_plugin.plugins.hooks import hookimpl
from coral_plugin.plugins.operators import Retrieval, SearchView, Update
from coral_plugin.runtimes.base import Ended, Launch, Opened, Ran, Retrying, Runtime, Said, Session, Spent
from coral_plugin.supervisor.strategy import Strategy

__all__ = [
    "Access",
    "Agent",
    "Attempt",
    "Command",
    "CoralError",
    "Ended",
    "Launch",
    "Model",
    "Opened",
    "Profile",
    "Ran",
    "Reply",
    "Retrieval",
    "Retrying",
    "Runtime",
    "Said",
    "SearchView",
    "Session",
    "Spent",
    "Strategy",
    "Update",
    "Usage",
    "UserError",
    "hookimpl",
]
