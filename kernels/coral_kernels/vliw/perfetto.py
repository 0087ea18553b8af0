"""A run in Chrome's trace event format, which ui.perfetto.dev opens. A microsecond stands for a cycle."""

import json
from collections import Counter
from typing import Any

import numpy as np

from coral_kernels.vliw import isa
from coral_kernels.vliw.program import Program

MAX_EVENTS = 150_000
_SLOTS = [(engine, position) for engine, limit in isa.SLOT_LIMITS.items() for position in range(limit)]
_TRACKS = {slot: track for track, slot in enumerate(_SLOTS, 1)}


def perfetto_trace(program: Program, bundles: np.ndarray) -> bytes:
    """`bundles` is the run's timeline. A long run is cut short, and the trace's title says so."""
    sizes = program.sizes.astype(np.int64)
    ends = np.cumsum(sizes)
    shown = int(np.searchsorted(np.cumsum(sizes[bundles]), MAX_EVENTS, side="right"))
    title = f"{len(bundles):,} cycles" + (f" (the first {shown:,} are shown)" if shown < len(bundles) else "")
    events = [_title("process_name", 0, title)]
    events += [_title("thread_name", track, f"{engine}-{n}") for (engine, n), track in _TRACKS.items()]
    for cycle, bundle in enumerate(bundles[:shown].tolist()):
        used: Counter[str] = Counter()
        for index in range(ends[bundle] - sizes[bundle], ends[bundle]):
            engine, slot = isa.OPERATIONS[program.opcodes[index]].engine, program.slot(index)
            place = {"pid": 1, "tid": _TRACKS[engine, used[engine]], "ts": cycle, "dur": 1}
            events.append(
                {"name": slot[0], "ph": "X", **place, "args": {"bundle": bundle, "slot": str(slot)}}
            )
            used[engine] += 1
    return json.dumps({"traceEvents": events}, separators=(",", ":")).encode()


def _title(kind: str, track: int, name: str) -> dict[str, Any]:
    return {"name": kind, "ph": "M", "pid": 1, "tid": track, "args": {"name": name}}
