"""Calls a solution, inside its own process."""

from types import ModuleType
from typing import Any


def broadcast(program: ModuleType, source: str, destinations: list[str], graph: Any, partitions: int) -> Any:
    topology = program.search_algorithm(source, destinations, graph, partitions)
    if hasattr(topology, "set_num_partitions"):
        topology.set_num_partitions(partitions)
    # Links lose their attributes here, since the grader has its own prices.
    paths = {
        destination: {partition: [link[:2] for link in route or ()] for partition, route in routes.items()}
        for destination, routes in topology.paths.items()
    }
    return topology.src, list(topology.dsts), paths
