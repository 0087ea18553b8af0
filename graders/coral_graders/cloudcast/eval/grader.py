"""Scores broadcast routes by what they cost at the grader's own prices."""

import math
from collections.abc import Sequence
from dataclasses import replace

import networkx as nx

from coral_graders._answers import parts_of
from coral_graders._data import data_path, with_data_note
from coral_graders._open_grader import OpenGrader
from coral_graders.cloudcast.eval.network import BROADCASTS, Broadcast, read_network, stand_in_network
from coral_plugin.grader import Candidate, Invalid, Score


class Grader(OpenGrader):
    preload = ("numpy", "networkx")

    def prepare(self) -> None:
        self._data = data_path(self.args)
        self._graph = read_network(self._data) if self._data else stand_in_network()

    def grade(self, candidate: Candidate) -> Score:
        with candidate.start() as session:
            answers = [
                session.call(
                    "harness:broadcast", one.source, [*one.destinations], self._graph, one.partitions
                )
                for one in BROADCASTS
            ]
        score = score_answers(self._graph, BROADCASTS, answers)
        return replace(score, feedback=with_data_note(score.feedback, real=bool(self._data)))


def score_answers(graph: nx.DiGraph, broadcasts: Sequence[Broadcast], answers: Sequence[object]) -> Score:
    costs = []
    for number, (broadcast, answer) in enumerate(zip(broadcasts, answers, strict=True)):
        try:
            costs.append(_cost(graph, broadcast, answer))
        except Invalid as fault:
            raise Invalid(f"Broadcast {number}, from {broadcast.source}: {fault}") from None
    total = math.fsum(costs)
    metrics = {"combined_score": 1 / (1 + total), "total_cost": total}
    metrics |= {f"cost_{number}": cost for number, cost in enumerate(costs)}
    return Score(total, metrics, f"Costs {' + '.join(f'{cost:.2f}' for cost in costs)} = {total:.2f}.")


def _cost(graph: nx.DiGraph, broadcast: Broadcast, answer: object) -> float:
    source, destinations, paths = parts_of(answer, "src", "dsts", "paths")
    if not isinstance(source, str) or source != broadcast.source:
        raise Invalid("src is not the source that was asked for.")
    if not _are_names(destinations) or set(destinations) != set(broadcast.destinations):
        raise Invalid("dsts are not the destinations that were asked for.")
    prices = []
    for partition in map(str, range(broadcast.partitions)):
        links = set()
        for destination in broadcast.destinations:
            routes = paths.get(destination) if isinstance(paths, dict) else None
            route = routes.get(partition) if isinstance(routes, dict) else None
            name = f"paths[{destination!r}][{partition!r}]"
            links |= _links_of(graph, route, source, destination, name)
        prices += [graph.edges[link]["cost"] for link in links]
    return math.fsum(prices) * broadcast.volume / broadcast.partitions


def _links_of(graph: nx.DiGraph, route: object, source: str, goal: str, name: str) -> set[tuple[str, str]]:
    if not isinstance(route, list) or not route:
        raise Invalid(f"{name} is missing or empty.")
    here, links = source, set()
    for step, link in enumerate(route):
        if not _is_link(graph, link):
            raise Invalid(f"link {step} of {name} is not in the graph.")
        if link[0] != here:
            raise Invalid(f"link {step} of {name} starts at {link[0]}, but the data is at {here}.")
        links.add((here, link[1]))
        here = link[1]
    if here != goal:
        raise Invalid(f"{name} ends at {here}.")
    return links


def _is_link(graph: nx.DiGraph, link: object) -> bool:
    match link:
        case [str(start), str(end), *_]:
            return graph.has_edge(start, end)
    return False


def _are_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
