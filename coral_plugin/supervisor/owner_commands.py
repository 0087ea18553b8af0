"""What a run's owner can ask of its supervisor."""

import shlex
from argparse import ArgumentParser, Namespace

from coral_plugin.core.commands import Command, Reply
from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.models import Profile
from coral_plugin.core.records import Agent
from coral_plugin.core.text import one_line, suggestion
from coral_plugin.supervisor.calls import Call
from coral_plugin.supervisor.launching import briefing


def _stop(call: Call, _: Namespace) -> Reply:
    call.run.finish("stopped", "`coral stop` was run")
    return Reply("Stopping.")


def _seated(call: Call, name: str) -> Agent:
    seated = {agent.name: agent for agent in call.run.team.seated()}
    if name not in seated:
        raise UserError(f"No agent '{one_line(name)}' is at work. {suggestion(name, list(seated))}")
    return seated[name]


def _say_options(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="+", metavar="TEXT")
    parser.add_argument("--agent", metavar="NAME", help="only this agent (default: all)")


def _say(call: Call, options: Namespace) -> Reply:
    team = call.run.team
    names = [agent.name for agent in ([_seated(call, options.agent)] if options.agent else team.seated())]
    if not (text := " ".join(options.text).strip()) or not names:
        raise UserError("There is nothing to say." if names else "No agent is at work to hear it.")
    for name in names:
        team.say(name, text)
    return Reply(f"Sent to {', '.join(names)}.", {"agents": names})


def _join(call: Call, options: Namespace) -> Reply:
    run = call.run
    run.evaluations.check_open()
    agent = _seated(call, options.agent) if options.agent else _free_seat(call)
    if agent.runtime != "external":
        raise UserError(f"{agent.name} is launched by the run. Leave out --agent to get a seat of your own.")
    agent = run.team.update(agent.name, state="working", extra=agent.extra | {"joined": True})
    workspace = run.folder.workspace(agent.name)
    instructions = f"{run.strategy.instructions(agent)}\n\n{briefing(run, agent)}"
    text = (
        f"You are {agent.name}. Run every `coral` command from your workspace:\n\n"
        f"    cd {shlex.quote(str(workspace))}\n\n{instructions}"
    )
    return Reply(text, {"agent": agent.name, "workspace": str(workspace), "instructions": instructions})


def _free_seat(call: Call) -> Agent:
    run = call.run
    for agent in run.team.seated():
        if agent.runtime == "external" and not agent.extra.get("joined"):
            return agent
    if not run.strategy.takes_guests:
        raise CoralError(f"The {run.settings.strategy} strategy has no seat for a guest.")
    taken = {agent.name for agent in run.team.agents()}
    name = next(name for number in range(1, len(taken) + 2) if (name := f"agent-{number}") not in taken)
    return run.team.seat(name, Profile("external"), extra={"guest": True})


STOP = Command("stop", "Stop a run. `coral resume` continues it.", "action", _stop)
SAY = Command("say", "Send a message to running agents.", "action", _say, _say_options)
JOIN = Command(
    "join",
    "Take a seat in a run, with a workspace and the instructions.",
    "action",
    _join,
    lambda parser: parser.add_argument("--agent", metavar="NAME", help="take up this seat again"),
)
OWNER_COMMANDS = (STOP, SAY, JOIN)
