"""The direction board at evenly spaced moments of a run, for the slider."""

from typing import Any

from coral_plugin.board.history import add_to, empty_board, to_replay, turned
from coral_plugin.board.rule import Board
from coral_plugin.board.standing import board_of, outlook_json
from coral_plugin.board.wording import MEANINGS
from coral_plugin.dashboard.privacy import Censor
from coral_plugin.store.run import StoredRun

MOST_FRAMES = 400
_MOST_ROWS = 40_000
"""Over all frames, so a run with very many directions gets fewer frames."""
_ABOUT_A_DIRECTION = ("name", "mechanism", "claims", "provisional", "on_trial", "findings")


def replay(run: StoredRun, censor: Censor) -> dict[str, Any]:
    """A frame's rows are `[direction, evaluations, best, best_seq, yield, potential, wanted]`.

    `direction` is an index into `directions`, and the frame's `credits` has each row's total. The last frame is the
    present, with its open claims.
    """
    present = board_of(run)
    rows, count = present["directions"], present["evaluations"]
    about = {"labels": present["labels"], "working": censor.document(at_work(run))}
    if not rows:
        return {"directions": [], "frames": [], **about}
    indices = {row["name"]: index for index, row in enumerate(rows)}
    team = present["new"]["wanted"] + sum(row["wanted"] for row in rows)
    stride = -(-count // max(1, min(MOST_FRAMES, _MOST_ROWS // len(rows))))
    board, frames = empty_board(run), []
    for attempt in to_replay(run, 0, count - 1):
        add_to(board, run, attempt)
        if board.count % stride == 0:
            frames.append(_frame(run, board, indices, team, count + present["evaluations_left"]))
    columns = ("evaluations", "best", "best_seq", "yield", "potential", "wanted")
    now = [[index, *(row[name] for name in columns)] for index, row in enumerate(rows)]
    frames.append(
        {
            "at": count,
            "hhi": present["hhi"],
            "rows": now,
            "credits": [row["credit"] for row in rows],
            "new": present["new"],
        }
    )
    directions = [{name: row[name] for name in _ABOUT_A_DIRECTION} for row in rows]
    return {
        "directions": censor.document(directions),
        "frames": frames,
        **about,
        "meaning": MEANINGS[board.rules.rule],
        "window": board.rules.hhi_window,
    }


def at_work(run: StoredRun) -> list[dict[str, Any]]:
    """A Shepherd's agents claim nothing. Each is on its last attempt's direction, or on the one that it refines."""
    if run.settings["strategy"] != "shepherd" or not run.folder.is_live():
        return []
    working = []
    for agent in run.record.agents():
        if agent.role != "shepherd" and agent.state not in ("done", "failed", "stopped"):
            origin = run.record.attempt(agent.origin) if agent.role == "optimizer" else None
            line = run.record.latest(agent.name) or origin
            working.append({"agent": agent.name, "role": agent.role, "direction": line and line.direction})
    return working


def _frame(run: StoredRun, board: Board, indices: dict[str, int], team: int, expected: int) -> dict[str, Any]:
    outlooks = board.outlooks(board.tallies, team, expected - board.count)
    rows = [
        [
            *(indices[name], tally.attempts, turned(run, tally.best), tally.best_seq),
            *(outlooks[name].yield_, outlooks[name].potential, outlooks[name].wanted),
        ]
        for name, tally in board.tallies.items()
        # A live run may have relabelled an attempt since the present was read.
        if name in indices
    ]
    return {
        "at": board.count,
        "hhi": board.concentration if board.steps else None,
        "rows": rows,
        "credits": [tally.credit for name, tally in board.tallies.items() if name in indices],
        "new": outlook_json(outlooks[None]),
    }
