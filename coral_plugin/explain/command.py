"""`coral explain`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from coral_plugin.core.commands import ATTEMPT_HELP, Command, Reply, whole_number
from coral_plugin.core.text import one_line, table
from coral_plugin.explain.solution import chosen_attempt, diff_from_seed
from coral_plugin.explain.wording import Data, by_weight, effect_in_words, verdict
from coral_plugin.store.run import StoredRun

_LONGEST_PLACE, _LONGEST_TITLE = 60, 50
_MOST_IDLE_SHOWN = 12


def _limit(text: str) -> int:
    if not (limit := whole_number(text)):
        raise ArgumentTypeError("it must be 1 or more")
    return limit


def _options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("attempt", nargs="?", default="best", metavar="ID", help=f"{ATTEMPT_HELP} (the default)")
    add(
        "--limit",
        type=_limit,
        metavar="N",
        help="the most new gradings to make (default: about 3 for each hunk, or 16 with a noisy grader)",
    )
    add("--fresh", action="store_true", help="discard the gradings of earlier tries, and measure again")
    add("--local", action="store_true", help="grade on this machine, though the run used a cluster")
    add("--markdown", action="store_true", help="print the whole account, with the diffs and the run's story")


def _explain(options: Namespace) -> Reply:
    from coral_plugin.explain.explaining import explain

    with StoredRun.open(options.run) as run:
        attempt = chosen_attempt(run, options.attempt)
        diff = diff_from_seed(run, attempt)
        explanation = explain(run, attempt, diff, options.limit, fresh=options.fresh, is_local=options.local)
    return Reply(explanation.markdown if options.markdown else _summary(explanation.data), explanation.data)


def _summary(data: Data) -> str:
    if not data["changes"]:
        return "\n".join(verdict(data))
    shown = by_weight(data["changes"])[: len(data["minimal"]["changes"]) + _MOST_IDLE_SHOWN]
    rows = [
        [
            str(change["number"]),
            one_line(change["where"], _LONGEST_PLACE),
            effect_in_words(change),
            "yes" if change["needed"] else "no",
            f"#{change['seq']} {change['agent']}: {one_line(change['title'], _LONGEST_TITLE)}",
        ]
        for change in shown
    ]
    effect = "effect (95% interval)" if data["noisy"] else "effect"
    blocks = [table([["change", "where", effect, "needed", "brought by"], *rows])]
    if hidden := len(data["changes"]) - len(shown):
        blocks[0] += f"\nand {hidden:,} more, not needed"
    if 1 < len(data["files"]) < len(data["changes"]):
        files = [[one_line(file["file"]), effect_in_words(file)] for file in by_weight(data["files"])]
        blocks.append(table([["file", "effect of all its changes"], *files]))
    advice = [
        f"`coral explain {data['seq']} --markdown` lists every change, with the diffs and the run's story."
    ]
    if data["minimal"]["changes"]:
        advice.append(
            f"`coral export {data['seq']} --minimal` makes a branch of the changes that are needed."
        )
    return "\n\n".join([*blocks, "\n".join(verdict(data)), "\n".join(advice)])


COMMAND = Command(
    "explain", "Find by experiment which of an attempt's changes matter.", "local", _explain, _options
)
