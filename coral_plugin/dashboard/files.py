"""One whole file, to read, copy and download."""

import base64
from typing import Any

from coral_plugin.dashboard.colouring import LARGEST_SHOWN, coloured
from coral_plugin.dashboard.privacy import Censor

LARGEST_SENT = 8_000_000
_MOST_LINES = 20_000


def too_large(size: int) -> dict[str, Any]:
    return {"bytes": size, "lines": [], "note": "This file is too large for the page."}


def whole_file(name: str, content: bytes, censor: Censor) -> dict[str, Any]:
    """`lines` are for show. `text`, or else `base64`, is the file byte for byte, unless it held a key."""
    if len(content) > LARGEST_SENT:
        return too_large(len(content))
    safe = censor.in_bytes(content)
    file: dict[str, Any] = {"bytes": len(content), "lines": []}
    notes = ["A key in it is blanked, in a copy or download too."] if safe != content else []
    try:
        file["text"] = safe.decode()
    except UnicodeDecodeError:
        file["base64"] = base64.b64encode(safe).decode()
    if b"\0" in safe:
        notes.append("It is binary.")
    elif len(safe) > LARGEST_SHOWN or safe.count(b"\n") > _MOST_LINES:
        notes.append("It is too long to show here.")
    else:
        file["lines"] = coloured(name, censor(safe.decode("utf-8-sig", errors="replace")))
    return file | {"note": " ".join(notes)}
