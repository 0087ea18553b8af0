"""The table of what becomes of each key of an OpenEvolve config."""

import re

from coral_plugin.evolve.config_keys import FATES, Fate
from support.reference.sources import table


def fates() -> str:
    rows = [(", ".join(f"`{key}`" for key in fate.keys), _outcome(fate)) for fate in FATES]
    return table(("Keys", "What becomes of them"), rows)


def _outcome(fate: Fate) -> str:
    if fate.reach == "always":
        return fate.words
    # These words are written for a notice in a terminal, so they have no Markdown.
    words = re.sub(r"--\w+ [\w-]+|prompt\.\w+", r"`\g<0>`", fate.words)
    if fate.reach == "never":
        return f"Not acted on, since {words}."
    return f"{words[0].upper()}{words[1:]}. Elsewhere they get a notice."
