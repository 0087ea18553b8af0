"""`findings.md`: the facts that pass down a lineage."""

FINDINGS = "findings.md"
MOST_CHARACTERS = 60_000
_CUT = "[Older findings are left out.]\n"


def text_of(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def passed_on(inherited: str, written: str) -> str:
    """What an agent leaves to its children. It can add to what it was given, but cannot lose any of it."""
    if written.startswith(inherited.rstrip()):
        text = written
    else:
        known = set(inherited.splitlines())
        text = "\n".join([inherited.rstrip(), *(line for line in written.splitlines() if line not in known)])
    if len(text) > MOST_CHARACTERS:
        text = _CUT + text[len(_CUT) - MOST_CHARACTERS :]
    # The next agent appends with `>>`.
    return text.rstrip() + "\n" if text.strip() else ""
