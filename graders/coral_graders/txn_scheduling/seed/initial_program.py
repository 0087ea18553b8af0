"""Rank the transactions, then keep taking whichever of the next few ends the schedule soonest."""

from collections import Counter

from txn_simulator import Workload
from workloads import WORKLOAD_1, WORKLOAD_2, WORKLOAD_3

CHOICES = 3


# EVOLVE-BLOCK-START
def step_rank(is_write, popularity, progress, length):
    """A transaction's rank is the sum over its steps, and low ranks go first.

    `popularity` is the share of transactions that use the step's key; `progress` is 1 at the last step.
    """
    if is_write:
        return popularity * (1.0 + 0.5 * progress) - 0.01 * length
    return popularity * (0.4 + 0.2 * progress) - 0.005 * length


# EVOLVE-BLOCK-END


def get_best_schedule(workload, num_seqs):
    users = Counter(key for steps in workload.txns for key in {step[1] for step in steps})

    def rank(txn):
        return sum(
            step_rank(kind == "w", users[key] / workload.num_txns, position / length, length)
            for kind, key, position, length in workload.txns[txn]
        )

    waiting = sorted(range(workload.num_txns), key=rank)
    order = []
    while waiting:
        chosen = min(waiting[:CHOICES], key=lambda txn: workload.get_opt_seq_cost([*order, txn]))
        waiting.remove(chosen)
        order.append(chosen)
    return workload.get_opt_seq_cost(order), order


def get_random_costs():
    results = [get_best_schedule(Workload(text), 10) for text in (WORKLOAD_1, WORKLOAD_2, WORKLOAD_3)]
    return sum(makespan for makespan, _ in results), [order for _, order in results]
