"""The public API less the board's part, which is itself built on this one.

Every command loads every plugin, so each name is imported only when it is first used.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coral_plugin.cli.background import ask_run, in_background
    from coral_plugin.config.section import Count, Seconds, Section
    from coral_plugin.config.settings import Settings
    from coral_plugin.core.commands import Command, Reply
    from coral_plugin.core.errors import CoralError, UserError
    from coral_plugin.core.heartbeats import Heartbeat
    from coral_plugin.core.models import Model, Profile
    from coral_plugin.core.records import Access, Agent, Attempt, File, Usage
    from coral_plugin.core.scores import format_score
    from coral_plugin.core.task import Task
    from coral_plugin.core.text import clip, one_line, printable, suggestion, table
    from coral_plugin.plugins.follower import Follower
    from coral_plugin.plugins.hooks import hookimpl
    from coral_plugin.plugins.operators import Retrieval, SearchView, Update
    from coral_plugin.plugins.plan import Plan
    from coral_plugin.plugins.run import Budget, Call, Ending, Run
    from coral_plugin.plugins.state import State
    from coral_plugin.plugins.strategy import Strategy
    from coral_plugin.prompts import render
    from coral_plugin.runtimes.base import (
        Ended,
        Event,
        Launch,
        Noticed,
        Opened,
        Question,
        Ran,
        Retrying,
        Runtime,
        Said,
        Session,
        Spent,
    )
    from coral_plugin.runtimes.command import ProcessRuntime, ProcessSession
    from coral_plugin.store.code import diff
    from coral_plugin.store.run import StoredRun
    from coral_plugin.store.viewer import Viewer

__all__ = [
    "Access",
    "Agent",
    "Attempt",
    "Budget",
    "Call",
    "Command",
    "CoralError",
    "Count",
    "Ended",
    "Ending",
    "Event",
    "File",
    "Follower",
    "Heartbeat",
    "Launch",
    "Model",
    "Noticed",
    "Opened",
    "Plan",
    "ProcessRuntime",
    "ProcessSession",
    "Profile",
    "Question",
    "Ran",
    "Reply",
    "Retrieval",
    "Retrying",
    "Run",
    "Runtime",
    "Said",
    "SearchView",
    "Seconds",
    "Section",
    "Session",
    "Settings",
    "Spent",
    "State",
    "StoredRun",
    "Strategy",
    "Task",
    "Update",
    "Usage",
    "UserError",
    "Viewer",
    "ask_run",
    "clip",
    "diff",
    "format_score",
    "hookimpl",
    "in_background",
    "one_line",
    "printable",
    "render",
    "suggestion",
    "table",
]

_HOMES = {
    "cli.background": "ask_run in_background",
    "config.section": "Count Seconds Section",
    "config.settings": "Settings",
    "core.commands": "Command Reply",
    "core.errors": "CoralError UserError",
    "core.heartbeats": "Heartbeat",
    "core.models": "Model Profile",
    "core.records": "Access Agent Attempt File Usage",
    "core.scores": "format_score",
    "core.task": "Task",
    "core.text": "clip one_line printable suggestion table",
    "plugins.follower": "Follower",
    "plugins.hooks": "hookimpl",
    "plugins.operators": "Retrieval SearchView Update",
    "plugins.plan": "Plan",
    "plugins.run": "Budget Call Ending Run",
    "plugins.state": "State",
    "plugins.strategy": "Strategy",
    "prompts": "render",
    "runtimes.base": "Ended Event Launch Noticed Opened Question Ran Retrying Runtime Said Session Spent",
    "runtimes.command": "ProcessRuntime ProcessSession",
    "store.code": "diff",
    "store.run": "StoredRun",
    "store.viewer": "Viewer",
}


def _load(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return pkgutil.resolve_name(f"coral_plugin.{module}:{name}")
    raise AttributeError(f"module 'coral_plugin.api' has no attribute {name!r}")


# Out of a type checker's sight, which would otherwise accept any name.
if not TYPE_CHECKING:
    __getattr__ = _load
