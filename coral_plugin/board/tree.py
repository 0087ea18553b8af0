"""`coral tree`: which attempt was built on which, and which inspired it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from coral_plugin.board.history import rules_of
from coral_plugin.board.wording import figure
from coral_plugin.core.commands import ATTEMPT_HELP, Command, Reply, whole_number
from coral_plugin.core.errors import UserError
from coral_plugin.core.records import SHORT_ID, Attempt
from coral_plugin.core.scores import format_score
from coral_plugin.core.text import one_line
from coral_plugin.store.viewer import Viewer
from coral_plugin.views.attempts import SHOW, card, headline

if TYPE_CHECKING:
    import networkx as nx

PAGE = 50
_MOST_FOR_AGENTS = 500
_LABELS = ("direction", "method", "credit", "base", "label", "claimed", "insight")
_HOW_LABELLED = {
    "claim": "as claimed",
    "model": "labelled by a model",
    "pending": "not yet verified",
    "unverified": "unverified",
}


def lineage(viewer: Viewer, last: int | None) -> "nx.DiGraph[str]":
    """The last attempts, with the best and all that they draw on. Nodes are ids, and edges point to the later."""
    import networkx as nx

    record = viewer.run.record
    chosen = list(record.attempts(-1 if last is None else record.submitted_count() - last))
    attempts = {attempt.id: attempt for attempt in filter(None, [record.best(), *chosen])}
    sources = {source for a in chosen for source in (a.parent, *a.inspired_by) if source} - attempts.keys()
    attempts |= {source: record.attempt(source) for source in sources}
    graph: nx.DiGraph[str] = nx.DiGraph()
    for attempt in sorted(filter(viewer.can_see, attempts.values()), key=lambda attempt: attempt.seq):
        graph.add_node(attempt.id, attempt=attempt)
        # A parent that is also named as an inspiration is a parent.
        kinds = dict.fromkeys(attempt.inspired_by, "inspired-by") | {attempt.parent or "": "parent"}
        graph.add_edges_from((old, attempt.id, {"kind": kind}) for old, kind in kinds.items() if old in graph)
    return graph


def _attempts(graph: "nx.DiGraph[str]") -> list[tuple[str, Attempt]]:
    return [(node, values["attempt"]) for node, values in graph.nodes.items()]


def _edges(graph: "nx.DiGraph[str]") -> list[tuple[str, str, str]]:
    return [(old, new, values["kind"]) for old, new, values in graph.edges(data=True)]


def _line(attempt: Attempt, is_best: bool, is_root: bool) -> str:
    direction = attempt.direction
    parts = [
        headline(attempt) + " (best)" * is_best,
        direction and f"[{direction}]",
        f"{attempt.agent}: {one_line(attempt.title, 60)}" if attempt.seq else "the seed",
        is_root and attempt.parent and f"(from {attempt.parent[:SHORT_ID]})",
        attempt.inspired_by
        and f"(inspired by {' '.join(source[:SHORT_ID] for source in attempt.inspired_by)})",
    ]
    return " ".join(part for part in parts if part)


def _descent(graph: "nx.DiGraph[str]") -> "nx.DiGraph[str]":
    """The lineage without its inspirations. No attempt has two parents, so this is a forest."""
    import networkx as nx

    forest: nx.DiGraph[str] = nx.DiGraph()
    forest.add_nodes_from(graph)
    forest.add_edges_from((old, new) for old, new, kind in _edges(graph) if kind == "parent")
    return forest


def _subtree_sizes(forest: "nx.DiGraph[str]") -> dict[str, int]:
    """In one pass, since `nx.descendants` of each attempt would be quadratic in a long chain."""
    import networkx as nx

    sizes: dict[str, int] = {}
    for node in nx.dfs_postorder_nodes(forest):
        sizes[node] = 1 + sum(sizes[child] for child in forest.successors(node))
    return sizes


def draw(graph: "nx.DiGraph[str]", best: str | None) -> Iterator[str]:
    """The child with most descendants goes straight down, so the indent grows only with the log of the size."""
    attempts, forest = dict(_attempts(graph)), _descent(graph)
    sizes = _subtree_sizes(forest)
    roots = [node for node in forest if forest.in_degree(node) == 0]
    stack = [(root, "", "") for root in reversed(roots)]
    while stack:
        node, first, indent = stack.pop()
        is_root = forest.in_degree(node) == 0
        if is_root and node != roots[0]:
            yield ""
        yield f"{first}{'○' if is_root else '●'} {_line(attempts[node], node == best, is_root)}"
        if children := list(forest.successors(node)):
            trunk = max(children, key=lambda child: (sizes[child], attempts[child].seq))
            branches = [child for child in reversed(children) if child != trunk]
            stack += [(trunk, indent, indent), *((child, f"{indent}├─", f"{indent}│ ") for child in branches)]


def _properties(attempt: Attempt) -> dict[str, Any]:
    own = {name: getattr(attempt, name) for name in ("seq", "agent", "title", "status", "score")}
    return own | {name: attempt.extra.get(name) for name in ("direction", "method", "credit")}


def as_graphml(graph: "nx.DiGraph[str]") -> str:
    import networkx as nx

    plain: nx.DiGraph[str] = nx.DiGraph()
    for node, attempt in _attempts(graph):
        values = {name: value for name, value in _properties(attempt).items() if value is not None}
        plain.add_node(node, **{name: _for_xml(value) for name, value in values.items()})
    plain.add_edges_from(graph.edges(data=True))
    return "\n".join(nx.generate_graphml(plain))


def _for_xml(value: Any) -> Any:
    return one_line(value, 500).translate({0xFFFE: None, 0xFFFF: None}) if isinstance(value, str) else value


def as_dot(graph: "nx.DiGraph[str]") -> str:
    lines = ["digraph lineage {", "  node [shape=box, style=filled, colorscheme=set312, fillcolor=white];"]
    colours: dict[str, int] = {}
    for node, attempt in _attempts(graph):
        direction = attempt.direction
        texts = (
            text.replace("\\", "\\\\").replace("&", "&amp;") for text in (headline(attempt), direction or "")
        )
        label = "\\n".join(filter(None, texts)).replace('"', '\\"')
        fill = f", fillcolor={colours.setdefault(direction, len(colours) % 12 + 1)}" if direction else ""
        lines.append(f'  "{node}" [label="{label}"{fill}];')
    for old, new, kind in _edges(graph):
        lines.append(f'  "{old}" -> "{new}"{"" if kind == "parent" else " [style=dashed]"};')
    return "\n".join([*lines, "}"])


def _labels(attempt: Attempt, rule: str) -> list[str]:
    extra = attempt.extra
    if not (direction := extra.get("direction")):
        return []
    label = extra.get("label", "pending")
    how = _HOW_LABELLED.get(label, f"labelled by {label}")
    claimed = f"; claimed as '{extra['claimed']}'" if extra.get("claimed", direction) != direction else ""
    base = "" if extra.get("base") is None else f", building on {format_score(extra['base'])}"
    lines = [
        f"Direction: {direction} ({how}{claimed})",
        f"Method: {extra.get('method')}",
        extra.get("credit") is not None and f"Credit: {figure(extra['credit'], rule)}{base}",
        "insight" in extra and f"Insight: {extra['insight']}",
    ]
    return [line for line in lines if line]


def _show(viewer: Viewer, name: str, with_diff: bool) -> Reply:
    attempt = viewer.attempt(name)
    shown = SHOW.handle(viewer, SHOW.parse([attempt.id, *["--diff"] * with_diff]))
    assert shown is not None
    bare = replace(attempt, extra={key: value for key, value in attempt.extra.items() if key not in _LABELS})
    head, title, *rest = card(bare).split("\n")
    verdicts = list(viewer.run.record.facts("label", attempt=attempt.seq))
    reason = [f"Verifier: {text}" for fact in verdicts[-1:] if (text := fact.data.get("reason"))]
    diff = ["", shown.data["diff"]] if with_diff else []
    labels = _labels(attempt, rules_of(viewer.run).rule)
    return Reply("\n".join([head, title, *labels, *reason, *rest, *diff]), shown.data)


def _options(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["show"], help="one attempt's card")
    parser.add_argument("attempt", nargs="?", metavar="ID", help=ATTEMPT_HELP)
    parser.add_argument("--diff", action="store_true", help="with show: add what it changed from its parent")
    parser.add_argument(
        "-n", type=whole_number, metavar="N", help=f"the last N attempts (as text, default {PAGE})"
    )
    parser.add_argument("--all", action="store_true", help="every attempt")
    parser.add_argument(
        "--format",
        choices=["text", "dot", "graphml"],
        default="text",
        help="dot is for Graphviz (default: text)",
    )


def _tree(viewer: Viewer, options: Namespace) -> Reply:
    if options.action:
        if not options.attempt:
            raise UserError("Say which attempt: `coral tree show ID`.")
        return _show(viewer, options.attempt, options.diff)
    record, last = viewer.run.record, options.n
    if last is None and not (options.all or options.json or options.format != "text"):
        last = PAGE
    if viewer.agent:
        last = _MOST_FOR_AGENTS if last is None else min(last, _MOST_FOR_AGENTS)
    graph, best = lineage(viewer, last), record.best()
    if options.json:
        nodes = [{"id": node, **_properties(attempt)} for node, attempt in _attempts(graph)]
        edges = [{"source": old, "target": new, "kind": kind} for old, new, kind in _edges(graph)]
        return Reply(data={"nodes": nodes, "edges": edges})
    if options.format != "text":
        return Reply(as_dot(graph) if options.format == "dot" else as_graphml(graph))
    lines = list(draw(graph, best.id if best else None))
    if hidden := record.submitted_count() + 1 - len(graph):
        lines.append(f"{hidden:,} more are left out. -n N draws the last N.")
    return Reply("\n".join(lines))


TREE = Command(
    "tree", "Draw the lineage of attempts. `tree show ID` prints one card.", "view", _tree, _options
)
