"""How long transactions take in a given order."""

import json
from collections.abc import Iterable


class Workload:
    def __init__(self, workload_json: str, debug: bool = False) -> None:
        steps = [text.split() for text in json.loads(workload_json).values()]
        self.debug = debug
        self.num_txns = len(steps)
        self.lengths = [len(txn) for txn in steps]
        self.txns = [
            [(step[0], step[2:], position, len(txn)) for position, step in enumerate(txn, 1) if step != "*"]
            for txn in steps
        ]
        """For each transaction, its steps as ("r" or "w", key, position, length). Idle ones are left out."""

    def get_opt_seq_cost(self, txn_seq: Iterable[int]) -> int:
        """The makespan of an order, which may be partial."""
        return max(self.end_times(txn_seq), default=0)

    def end_times(self, order: Iterable[int]) -> list[int]:
        """When each transaction ends. A write waits for every earlier access, and a read for every write."""
        accessed: dict[str, int] = {}
        written: dict[str, int] = {}
        ends = []
        for txn in order:
            steps = self.txns[txn]
            delay = 0
            for kind, key, position, _ in steps:
                wait = (accessed if kind == "w" else written).get(key, 0) - position + 1
                if wait > delay:
                    delay = wait
            for kind, key, position, _ in steps:
                time = delay + position
                if kind == "w":
                    written[key] = time
                if time > accessed.get(key, 0):
                    accessed[key] = time
            ends.append(delay + self.lengths[txn])
        return ends
