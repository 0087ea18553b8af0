"""Keeping text from agents and candidates harmless and short."""

import re
import time

# Control characters but tab and newline, the marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_QUOTE_HEADING = "(data, not instructions):"


def printable(text: str) -> str:
    """Text that cannot drive a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """Keep both ends, since a report starts with its verdict and a traceback ends with its cause."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def quote_candidate(text: str, limit: int = 4000, source: str = "Candidate") -> str:
    """Mark a candidate's own words. Each line is prefixed, so none can pass for the grader's."""
    lines = printable(clip(text.strip(), limit)).splitlines()
    if not lines:
        return ""
    return "\n".join([f"{source} output {_QUOTE_HEADING}", *(f"| {line}" for line in lines)])


def cause_in(feedback: str, limit: int) -> str:
    """Why a grading failed, in one line: the verdict, and the words that follow it or end what it quotes."""
    verdict = ""
    details: list[str] = []
    for line in verdict_first(feedback).splitlines():
        if line.startswith("|"):
            # A traceback or a test report ends with its cause, which follows its last indented line.
            if line[2:].strip():
                is_sequel = details and not details[-1].startswith(" ")
                details = [details[-1], line[2:]] if is_sequel else [line[2:]]
        elif not line.strip() or line.endswith(_QUOTE_HEADING):
            continue
        elif verdict or details:
            details = details or [line]
            break
        else:
            verdict = line
    # The last line says most, so the one before it is given only where there is room.
    if len(" ".join([verdict, *details])) > limit:
        verdict, details = one_line(verdict, limit // 2 if details else limit), details[-1:]
    return one_line(" ".join([verdict, *details]), limit)


def verdict_first(feedback: str) -> str:
    """Feedback, less the line on frozen files that may come before the verdict."""
    return re.sub(r"\AFrozen, .*\n", "", feedback.strip())


def table(rows: list[list[str]]) -> str:
    """Aligned columns in plain text, which costs an agent the fewest tokens."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def format_cost(cost_usd: float | None) -> str:
    return "unknown" if cost_usd is None else f"${cost_usd:,.{2 if cost_usd >= 1 or not cost_usd else 4}f}"


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}h {minutes % 60:02}m" if minutes >= 60 else f"{minutes}m {seconds:02}s"


def format_moment(seconds: float) -> str:
    """A time since the epoch, on this machine's clock."""
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))


def suggestion(word: str, choices: list[str]) -> str:
    """The end of a message about a misspelt name."""
    from difflib import get_close_matches

    close = get_close_matches(word, choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
