"""The commands by which agents change things."""

import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from coral_plugin.core.commands import ATTEMPT_HELP, Command, Reply, whole_number
from coral_plugin.core.errors import UserError
from coral_plugin.core.heartbeats import Heartbeat
from coral_plugin.core.records import Attempt
from coral_plugin.core.text import one_line, printable, table
from coral_plugin.store import knowledge
from coral_plugin.store.hub import Hub
from coral_plugin.supervisor.calls import Call
from coral_plugin.supervisor.messages import BUILT_IN, NOT_HEARTBEATS, Messages
from coral_plugin.supervisor.workspaces import Workspaces
from coral_plugin.views import attempts
from coral_plugin.views import knowledge as knowledge_views

_LONGEST_PROMPT = 4000


def _checkout_options(parser: ArgumentParser) -> None:
    parser.add_argument("attempt", metavar="ID", help=ATTEMPT_HELP)


def _note_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="add NAME TEXT", help="write a note, or add to it; - reads stdin"
    )
    knowledge_views.note_options(parser)


def _heartbeat_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=["list", "set", "remove", "reset"], default="list", help="default: list"
    )
    parser.add_argument("name", nargs="?", help="the heartbeat to set or remove")
    parser.add_argument("--every", type=whole_number, metavar="N", help="evaluations between prompts")
    parser.add_argument("--prompt", default="", metavar="TEXT", help="what it asks for")
    parser.add_argument(
        "--trigger", choices=["interval", "plateau"], help="plateau counts those with no personal best"
    )
    parser.add_argument(
        "--global", dest="run_wide", action="store_true", help="count the whole run's evaluations"
    )


class AgentCommands:
    def __init__(self, workspaces: Workspaces, messages: Messages, hub: Hub) -> None:
        self._workspaces, self._messages, self._hub = workspaces, messages, hub

    def commands(self) -> list[Command]:
        return [
            attempts.LOG,
            attempts.SHOW,
            attempts.DIFF,
            Command(
                "checkout",
                "Put an attempt's files in your workspace, to build on it.",
                "action",
                self._checkout,
                _checkout_options,
            ),
            Command("revert", "Undo your last attempt: go back to its parent.", "action", self._revert),
            Command(
                "notes", "List, search, read and add the team's notes.", "action", self._notes, _note_options
            ),
            knowledge_views.SKILLS,
            Command(
                "heartbeat",
                "List or change the prompts that come with results.",
                "action",
                self._heartbeat,
                _heartbeat_options,
            ),
        ]

    def _move_to(self, call: Call, attempt: Attempt) -> Reply:
        saved = self._workspaces.checkout(call.agent.name, attempt)
        dropped = " Your unevaluated edits are gone from it." if saved else ""
        return Reply(f"Your workspace now holds {attempts.headline(attempt)}.{dropped}", attempt.to_json())

    def _checkout(self, call: Call, options: Namespace) -> Reply:
        return self._move_to(call, call.viewer.attempt(options.attempt))

    def _revert(self, call: Call, _: Namespace) -> Reply:
        head = call.run.stored.record.attempt(call.agent.head or "seed")
        is_own = head.agent == call.agent.name
        return self._move_to(
            call, call.run.stored.record.attempt(head.parent) if head.parent and is_own else head
        )

    def _notes(self, call: Call, options: Namespace) -> Reply:
        words = options.words
        if len(words) < 2 and words != ["add"]:
            options.read = options.read or (words[0] if words else None)
            return knowledge_views.read_notes(call.viewer, options)
        knowledge_views.require(call.viewer.access.notes, "notes")
        if words[0] != "add" or len(words) < 3:
            raise UserError(knowledge.HOW_TO_ADD)
        run, author = call.run, call.agent.name
        path = knowledge.add_note(run.stored.folder.hub, words[1], author, run.redact(" ".join(words[2:])))
        self._hub.written_by(path, author)
        return Reply(f"Saved .coral/{path}.", {"name": path.removeprefix("notes/"), "author": author})

    def _heartbeat(self, call: Call, options: Namespace) -> Reply:
        messages, agent = self._messages, call.agent
        if options.action in ("set", "remove") and not re.fullmatch(r"[\w-]{1,40}", options.name or ""):
            raise UserError(f"Give the heartbeat a one-word name: `coral heartbeat {options.action} NAME`.")
        if options.action == "set":
            messages.set(agent.name, self._chosen_heartbeat(call, options))
        elif options.action == "remove":
            messages.remove(agent.name, options.name)
        elif options.action == "reset":
            messages.reset(agent.name)
        current = [
            replace(beat, prompt=messages.prompt_of(beat, agent)) for beat in messages.heartbeats(agent.name)
        ]
        rows = [
            [
                beat.name,
                f"every {beat.every}",
                "global" if beat.run_wide else beat.trigger,
                one_line(beat.prompt, 60),
            ]
            for beat in current
        ]
        data = [
            {"name": b.name, "every": b.every, "trigger": b.trigger, "global": b.run_wide, "prompt": b.prompt}
            for b in current
        ]
        return Reply(table(rows) if rows else "No heartbeats.", data)

    def _chosen_heartbeat(self, call: Call, options: Namespace) -> Heartbeat:
        if not options.every:
            raise UserError("Say how often with --every N, where N is 1 or more.")
        if len(options.prompt) > _LONGEST_PROMPT or options.name in NOT_HEARTBEATS:
            raise UserError(
                f"A heartbeat needs a name of its own and a prompt of at most {_LONGEST_PROMPT:,} characters."
            )
        known = BUILT_IN | {
            heartbeat.name: heartbeat for heartbeat in self._messages.heartbeats(call.agent.name)
        }
        old = known.get(options.name, Heartbeat(options.name, 1))
        prompt = printable(call.run.redact(options.prompt))
        return Heartbeat(
            options.name,
            options.every,
            prompt,
            options.trigger or old.trigger,
            options.run_wide or old.run_wide,
        )
