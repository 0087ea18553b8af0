"""The regions, the links between them, and the broadcasts to plan."""

import csv
import math
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import networkx as nx
import numpy as np

from coral_graders._data import reading

REGION_COUNTS = {"aws": 25, "gcp": 24, "azure": 22}
MACHINES_PER_REGION = 2
_WANTED = "the folder that holds Cloudcast's cost.csv and throughput.csv"


@dataclass(frozen=True)
class Broadcast:
    source: str
    destinations: tuple[str, ...]
    volume: float = 300
    partitions: int = 10


def _within(provider: str, source: str, destinations: str) -> Broadcast:
    return Broadcast(f"{provider}:{source}", tuple(f"{provider}:{name}" for name in destinations.split()))


_ACROSS_PROVIDERS = (
    *("azure:australiaeast", "azure:eastasia", "aws:ap-southeast-2"),
    *("azure:brazilsouth", "aws:sa-east-1", "gcp:australia-southeast1-a"),
)
BROADCASTS = (
    _within("aws", "ap-northeast-1", "me-south-1 eu-south-1 us-west-2 us-east-1 sa-east-1 ap-southeast-1"),
    _within("azure", "australiaeast", "westeurope westus koreacentral brazilsouth uaenorth centralindia"),
    _within(
        "gcp",
        "us-east1-b",
        "europe-west1-b australia-southeast1-a us-west4-a southamerica-east1-a asia-southeast2-a"
        " europe-north1-a",
    ),
    Broadcast("gcp:asia-southeast1-a", _ACROSS_PROVIDERS),
    Broadcast("gcp:asia-southeast1-a", (*_ACROSS_PROVIDERS, "aws:us-west-2")),
)


def stand_in_network() -> nx.DiGraph:
    random = np.random.RandomState(0)
    named = {region for one in BROADCASTS for region in (one.source, *one.destinations)}
    providers: dict[str, str] = {}
    for provider, count in REGION_COUNTS.items():
        own = sorted(region for region in named if region.startswith(f"{provider}:"))
        own += [f"{provider}:region-{number}" for number in range(len(own), count)]
        providers |= dict.fromkeys(own, provider)
    continent = {region: random.randint(5) for region in providers}
    overseas = {region: round(random.uniform(0.05, 0.16), 3) for region in providers}
    outside = {region: round(random.uniform(0.09, 0.19), 3) for region in providers}
    graph: nx.DiGraph = nx.DiGraph()
    for start, end in permutations(providers, 2):
        within = 0.02 if continent[start] == continent[end] else overseas[start]
        cost = within if providers[start] == providers[end] else outside[start]
        graph.add_edge(start, end, cost=cost, throughput=random.uniform(1, 30))
    return graph


def read_network(folder: Path) -> nx.DiGraph:
    """Links keep the order of throughput.csv, which decides how solutions break ties."""
    costs = _read_links(folder / "cost.csv", "src", "dest", "cost")
    speeds = _read_links(folder / "throughput.csv", "src_region", "dst_region", "throughput_sent")
    graph: nx.DiGraph = nx.DiGraph()
    with reading(folder, _WANTED):
        for (start, end), bits in speeds.items():
            if (start, end) not in costs:
                raise ValueError(f"cost.csv has no price from {start} to {end}")
            graph.add_edge(start, end, cost=costs[start, end], throughput=MACHINES_PER_REGION * bits / 1e9)
        for one in BROADCASTS:
            reached = nx.descendants(graph, one.source) if one.source in graph else set()
            if cut_off := set(one.destinations) - reached:
                raise ValueError(f"no route leads from {one.source} to {min(cut_off)}")
    return graph


def _read_links(file: Path, start: str, end: str, column: str) -> dict[tuple[str, str], float]:
    with reading(file, _WANTED), file.open(encoding="utf-8-sig", newline="") as lines:
        rows = (row for row in csv.DictReader(lines) if row[start] != row[end])
        links = {(row[start], row[end]): float(row[column]) for row in rows}
        if not all(0 <= value < math.inf for value in links.values()):
            raise ValueError(f"a value of {column} is negative or not finite")
    return links
