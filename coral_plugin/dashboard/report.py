"""Gathers the documents of a report, within a size that can be sent by mail."""

import itertools
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from coral_plugin.board.directions import NEW
from coral_plugin.core.errors import UserError
from coral_plugin.dashboard import shell
from coral_plugin.dashboard.documents import RunDocuments
from coral_plugin.dashboard.site import Site

_ATTEMPTS_PER_MB = 100
"""Colouring a diff takes time, however small it turns out."""
_PROGRAMS_PER_MB = 5
_KNOWLEDGE_SHARE, _TRANSCRIPT_SHARE, _DIRECTION_SHARE, _FILE_SHARE = 0.15, 0.25, 0.1, 0.15
_SOME_RUN = {"argument": "RUN_FOLDER"}
"""A report does not say where its run lies."""


@dataclass
class Report:
    documents: dict[tuple[str, str, str], str] = field(default_factory=dict)
    size: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of each kind of thing did not fit."""

    def add(self, kind: str, run: str, item: str, document: Any, until: float | None = None) -> bool:
        """Adds nothing, and says so, if that would take the size past `until`."""
        text = shell.encoded(document)
        size = self.size + len(text) + len(run) + len(item) + 100
        if fits := until is None or size <= until:
            self.documents[kind, run, item], self.size = text, size
        return fits


def gather(site: Site, megabytes: float, *, transcripts: bool = True) -> Report:
    """Every attempt's score and place in the tree is kept. Details share `megabytes`, evenly over the runs."""
    report, keys, outline = Report(), list(site.runs()), site.outline()
    if not keys:
        raise UserError(f"There is no run in {site.root}. `coral runs` lists those below the working folder.")
    alone = outline["kind"] == "run"
    report.add("outline", "", "", outline | {"written": time.time()})
    if not alone:
        report.add("listing", "", "", site.listing())
        for task, comparison in site.comparisons().items():
            report.add("comparison", "", task, comparison)
    for key in keys:
        try:
            with site.open(key) as run:
                _add_run(report, key, run, megabytes / len(keys), transcripts)
        except UserError:
            if alone:
                raise
            report.left_out["unreadable runs"] += 1
    report.left_out = +report.left_out
    return report


def _add_run(report: Report, key: str, run: RunDocuments, megabytes: float, transcripts: bool) -> None:
    summary, attempts, room = run.summary(), run.attempts(), megabytes * 1e6
    board = run.board()
    for kind, document in (
        ("summary", summary),
        ("doubts", run.doubts()),
        ("task", run.task()),
        ("attempts", attempts),
        ("location", _SOME_RUN),
        ("ids", run.ids()),
        ("causes", run.causes()),
        ("board", board),
    ):
        report.add(kind, key, "", document)
    end = report.size + room
    _add_knowledge(report, key, run, room * _KNOWLEDGE_SHARE)
    for agent in summary["agents"] if transcripts else ():
        _add_transcript(report, key, run, agent["name"], room * _TRANSCRIPT_SHARE / len(summary["agents"]))
    for direction in [*board["directions"], {"name": NEW}] if board["directions"] else ():
        _add_direction(
            report, key, run, direction["name"], room * _DIRECTION_SHARE / len(board["directions"])
        )
    order = _by_interest(attempts, summary["direction"] == "minimize")
    _add_programs(report, key, run, order[: max(1, int(megabytes * _PROGRAMS_PER_MB))], room * _FILE_SHARE)
    # The first is the best, which a report holds whatever its size.
    report.add("progress", key, order[0], run.details.progress(order[0]))
    report.add("attempt", key, order[0], run.details.attempt(order[0]))
    for seq in run.details.explained():
        report.add("explanation", key, seq, run.details.explanation(seq))
    kept = 1
    for seq in order[1 : max(1, int(megabytes * _ATTEMPTS_PER_MB))]:
        if not report.add("attempt", key, seq, run.details.attempt(seq), end):
            break
        kept += 1
    report.left_out["attempts' details"] += len(order) - kept


def _add_programs(report: Report, key: str, run: RunDocuments, seqs: list[str], room: float) -> None:
    """Whole files and artifacts. The first attempt's main program is held whatever its size."""
    until = report.size + room
    for seq in seqs:
        listing, is_best = run.details.files(seq), seq == seqs[0]
        if not report.add("files", key, seq, listing, None if is_best else until):
            break
        parts = [("file", file["item"], run.details.file) for file in listing["files"]]
        parts += [
            ("artifact", each["item"], run.details.artifact)
            for each in listing["artifacts"]
            if each["shared"]
        ]
        for place, (kind, item, build) in enumerate(parts):
            if is_best and place == 0:
                report.add(kind, key, item, build(item))
            elif (kind, key, item) not in report.documents:
                fits = report.size < until and report.add(kind, key, item, build(item), until)
                report.left_out["files"] += not fits


def _add_direction(report: Report, key: str, run: RunDocuments, name: str, room: float) -> None:
    """Its figures and workings, and as many of its findings and latest attempts' words as fit."""
    try:
        direction = run.directions.direction(name)
    except UserError:
        return  # Its name held a key, or a live run has merged it away.
    findings, attempts = direction["found"], direction["attempts"]
    sizes = itertools.accumulate(len(shell.encoded(each)) for each in [*findings, *reversed(attempts)])
    fitting = sum(size <= room for size in sizes)
    left_out = len(findings) + len(attempts) - fitting
    kept = {"found": findings[:fitting], "attempts": attempts[left_out:], "left_out": left_out}
    report.add("direction", key, name, direction | kept)
    report.left_out["insights and findings"] += left_out


def _add_knowledge(report: Report, key: str, run: RunDocuments, room: float) -> None:
    """A page is held twice: as text to search, and as a tree to show."""
    found, kept, until = run.hub.knowledge(), [], report.size + room
    for page in found["pages"]:
        until -= len(shell.encoded(page))
        if not report.add("page", key, page["path"], run.hub.page(page["path"]), until):
            break
        kept.append(page)
    for path in (f"{page['path']}/{name}" for page in kept for name in page["files"]):
        fits = report.size < until and report.add("skill-file", key, path, run.hub.skill_file(path), until)
        report.left_out["skills' files"] += not fits
    left_out = found["left_out"] + len(found["pages"]) - len(kept)
    report.add("knowledge", key, "", {"pages": kept, "left_out": left_out})
    report.left_out["notes and skills"] += left_out


def _add_transcript(report: Report, key: str, run: RunDocuments, agent: str, room: float) -> None:
    """Its last entries, as one stretch."""
    kept: list[dict[str, Any]] = []
    item, cut = agent, False
    while item and not cut:
        stretch = run.transcript(item)
        for entry in reversed(stretch["entries"]):
            if cut := (room := room - len(shell.encoded(entry)) - 1) < 0:
                break
            kept.append(entry)
        item = f"{agent}/{stretch['earlier']}" if stretch["earlier"] else ""
    report.add("transcript", key, agent, {"entries": kept[::-1], "earlier": 0, "cut": cut})
    report.left_out["transcripts' beginnings"] += cut


def _by_interest(attempts: dict[str, Any], lower_wins: bool) -> list[str]:
    """The best, the seed, each new best from the latest, the best's ancestors, and then the others by score."""
    rows = {row[0]: dict(zip(attempts["columns"], row, strict=True)) for row in attempts["rows"]}
    sign = 1 if lower_wins else -1
    loss = {seq: sign * row["score"] for seq, row in rows.items() if row["score"] is not None}
    records: list[int] = []
    for seq in sorted(loss, key=lambda seq: rows[seq]["place"]):
        if not records or loss[seq] < loss[records[-1]]:
            records.append(seq)
    ranked = sorted(loss, key=loss.__getitem__)
    line = _ancestors(rows, ranked[0]) if ranked else []
    return [str(seq) for seq in dict.fromkeys([*ranked[:1], 0, *reversed(records), *line, *ranked, *rows])]


def _ancestors(rows: dict[int, dict[str, Any]], seq: int) -> list[int]:
    """The nearest first. An attempt's number is above its parent's."""
    import networkx as nx

    descent: nx.DiGraph[int] = nx.DiGraph()
    descent.add_nodes_from(rows)
    descent.add_edges_from((row["parent"], child) for child, row in rows.items() if row["parent"] is not None)
    return sorted(nx.ancestors(descent, seq), reverse=True)
