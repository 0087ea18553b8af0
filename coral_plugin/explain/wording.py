"""The phrases that the terminal, the Markdown and a commit's message share. Each takes an explanation's data."""

from collections.abc import Sequence
from typing import Any

from coral_plugin.core.scores import format_score

Data = dict[str, Any]


def listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))


def _signed(value: float) -> str:
    return f"{value:+,.0f}" if 999.5 <= abs(value) < 1e12 else f"{value:+.3g}"


def _score(score: float, is_noisy: bool) -> str:
    return format_score(float(f"{score:.4g}") if is_noisy else score)


def size_of_gain(gain: Data) -> str:
    """As a share of the seed's score where that means something, with its interval if it has one."""
    seed = gain["seed_score"]
    size, *ends = (
        f"{_signed(100 * value / seed)}%" if seed > 0 else _signed(value)
        for value in (gain["gain"], *(gain["interval"] or ()))
    )
    return f"{size}, 95% interval {ends[0]} to {ends[1]}" if ends else size


def share_of_gain(gain: Data) -> str:
    """To follow "Raise the score"."""
    if gain["seed_score"] is None or gain["seed_score"] <= 0:
        return f"to {gain['score']:.4g}"
    return f"by {_signed(100 * gain['gain'] / gain['seed_score'])[1:]}%"


def gain_in_words(gain: Data, rival: str = "the seed") -> str:
    """To follow "It scores"."""
    is_noisy = bool(gain["interval"])
    score = _score(gain["score"], is_noisy)
    if gain["seed_score"] is None:
        return f"{score}, where {rival} gets no score"
    return f"{score} against {rival}'s {_score(gain['seed_score'], is_noisy)} ({size_of_gain(gain)})"


def effect_in_words(entry: Data) -> str:
    """Of a change or a file."""
    if entry["breaks"]:
        return _breaks_in_words(entry)
    if entry["effect"] is None:
        return "not measured"
    interval = " ({} to {})".format(*map(_signed, entry["interval"])) if entry["interval"] else ""
    if entry["measurable"]:
        return _signed(entry["effect"]) + interval
    return f"no measurable effect{interval}" if interval else "no effect"


def _breaks_in_words(entry: Data) -> str:
    if not entry.get("needed_by"):
        return "fails without it"
    together = f"; together {effect_in_words(entry['together'])}" if entry["together"] else ""
    return f"required by {listed(entry['needed_by'])}{together}"


def weight_of(change: Data) -> float:
    """For putting what mattered most first. A change that others need comes after those."""
    return abs(change["effect"] or 0.0)


def by_weight(changes: Sequence[Data]) -> list[Data]:
    return sorted(
        changes, key=lambda change: (not change["needed"], -weight_of(change) * change["measurable"])
    )


def better_way(direction: str) -> str:
    return "Higher is better." if direction == "maximize" else "Lower is better."


def verdict(data: Data) -> list[str]:
    """What was found, in a few sentences."""
    if not data["changes"]:
        return ["Nothing improved: this is the seed's code, so there is no change to explain."]
    minimal, total = data["minimal"], len(data["changes"])
    rival = "the original project" if data.get("inherits") else "the seed"
    sentences = [f"Graded afresh, it scores {gain_in_words(data, rival)}. {better_way(data['goal'])}"]
    if not minimal["changes"]:
        sentences.append(f"No change is needed, since it is not measurably better than {rival}.")
    elif data["fell_back"]:
        sentences.append("Fewer changes seemed enough, but then showed no clear gain, so all are kept.")
    elif len(minimal["changes"]) == total:
        sentences.append("Every change is needed." if data["complete"] else "No change has been dropped yet.")
    else:
        gates = " and passes the gates" if data["gates"] else ""
        sentences.append(
            f"With only {len(minimal['changes'])} of its {total} changes, it scores "
            f"{gain_in_words(minimal, rival)}{gates}."
        )
    if not data["complete"]:
        sentences.append(
            "The limit was reached, so fewer changes may be enough. "
            f"Run `coral explain {data['seq']}` again to go on."
        )
    return sentences
