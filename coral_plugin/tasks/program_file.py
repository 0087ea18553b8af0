"""Reads one file of a user's program."""

import re
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import File


def program_file(path: Path, max_mb: int) -> File:
    if path.stat().st_size > max_mb << 20:
        raise UserError(f"{path} is larger than {max_mb:,} MB (limits.workspace_mb).")
    content = path.read_bytes()
    # OpenEvolve hands its evaluator text with plain line ends, and evaluators count on that.
    text = content if b"\0" in content else re.sub(rb"\r\n?", b"\n", content.removeprefix(b"\xef\xbb\xbf"))
    return File(text, bool(path.stat().st_mode & 0o100))
