"""The words of `coral shepherd`, which are the same for a person and for an unattended Shepherd."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Collection

from coral_plugin.api import Command, UserError, one_line

HELP = "Lead Explorers and Optimizers: start, spawn, wait, status, stop, resume."
LONGEST_WAIT = 90.0
"""Claude Code ends a shell command after 120 s."""
LONGEST_CONTEXT = 4000
MOST_PARENTS = 8


def _seconds(text: str) -> float:
    try:
        if (seconds := float(text.removesuffix("s"))) >= 0:
            return min(seconds, LONGEST_WAIT)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{one_line(text, 40)}' is not a number of seconds")


def _budget_option(parser: ArgumentParser) -> None:
    parser.add_argument("--budget", metavar="N", help="search agents in the whole run")


def _start_options(parser: ArgumentParser) -> None:
    _budget_option(parser)
    parser.add_argument("--strategy", choices=["shepherd"], type=str.lower, help=argparse.SUPPRESS)
    parser.epilog = (
        "It also takes every option that `openevolve run --plugin coral --help` lists. "
        "--agents is how many work at a time, and --run is another name for --output."
    )


def _resume_options(parser: ArgumentParser) -> None:
    _budget_option(parser)
    parser.epilog = "It also takes every option that `coral resume --help` lists."


def _spawn_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--role",
        required=True,
        type=str.lower,
        choices=["explorer", "optimizer"],
        help="an Explorer tries a new idea, and an Optimizer refines its parent's",
    )
    add(
        "--from",
        dest="parents",
        action="extend",
        nargs="+",
        metavar="seed|ID|AGENT",
        help="the working code (default: seed); any more come as reference files",
    )
    add("--context", default="", metavar="TEXT", help="a few facts for it, in single quotes; - reads stdin")


def _wait_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--all", action="store_true", help="for every agent that is out, not just the first")
    add("--timeout", type=_seconds, default=LONGEST_WAIT, metavar="SECONDS", help=f"at most {LONGEST_WAIT:g}")


def _status_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", nargs="?", metavar="AGENT", help="give this one's whole summary and findings")
    add("--all", action="store_true", help="list every agent")


_SUBCOMMANDS = {
    "start": ("Start a run for you to lead, and return once it is ready.", _start_options),
    "spawn": ("Send out a search agent on a new branch. It returns at once.", _spawn_options),
    "wait": ("Wait for search agents to return, and print their summaries.", _wait_options),
    "status": ("Show the budget, the directions and the search agents.", _status_options),
    "stop": ("End the run. Nothing is lost.", None),
    "resume": ("Continue a run in the background, for you to lead.", _resume_options),
}


def options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="COMMAND ...", help="each has its own --help"
    )
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n".join(f"  {name:8}{about}" for name, (about, _) in _SUBCOMMANDS.items())


def parse(given: Namespace, offered: Collection[str]) -> tuple[str, Namespace]:
    """The subcommand and its options. For start and resume, `others` holds those that are not ours."""
    name, *words = given.words or [""]
    if name not in offered:
        problem = f"'{one_line(name, 40)}' is not one of them" if name else "Add one"
        raise UserError(f"The commands of `coral shepherd` are {', '.join(offered)}. {problem}.")
    about, add_options = _SUBCOMMANDS[name]
    parser = Command(f"shepherd {name}", about, "local", lambda: None, add_options).parser()
    earlier = Namespace(run=given.run, json=given.json)
    if name not in ("start", "resume"):
        return name, parser.parse_args(words, earlier)
    parser.allow_abbrev = False
    chosen, others = parser.parse_known_args(words, earlier)
    chosen.others = others
    return name, chosen


def parent_names(chosen: Namespace) -> list[str]:
    names = [name for word in chosen.parents or ["seed"] for name in word.split(",")]
    if len(names) > MOST_PARENTS:
        raise UserError(f"A search agent has at most {MOST_PARENTS} parents. Give fewer with --from.")
    return names


def context_of(chosen: Namespace) -> str:
    if len(chosen.context) > LONGEST_CONTEXT:
        raise UserError(
            f"--context holds at most {LONGEST_CONTEXT:,} characters. Give only the facts that matter."
        )
    return str(chosen.context).replace("\r\n", "\n").strip()
