"""Route to one destination after another, preferring links that already carry the data."""

from dataclasses import dataclass
from itertools import pairwise

import networkx as nx


# EVOLVE-BLOCK-START
def link_weight(cost, in_use, ends_at_destination):
    """How much the search for a route avoids a link."""
    weight = cost + 0.01
    if in_use:
        weight *= 0.8
    if ends_at_destination:
        weight *= 0.95
    return weight


# EVOLVE-BLOCK-END


@dataclass
class BroadCastTopology:
    src: str
    dsts: list
    paths: dict


def search_algorithm(src, dsts, G, num_partitions):
    used = set()

    def weight(start, end, link):
        return abs(link_weight(link["cost"], (start, end) in used, end in dsts))

    paths = {}
    for dst in dsts:
        hops = list(pairwise(nx.dijkstra_path(G, src, dst, weight)))
        used.update(hops)
        route = [[start, end, G[start][end]] for start, end in hops]
        paths[dst] = {str(partition): route for partition in range(num_partitions)}
    return BroadCastTopology(src, dsts, paths)
