"""Give each expert one slot, then each spare slot to the expert that needs it most."""

import numpy as np


# EVOLVE-BLOCK-START
def need(relative_load, replicas):
    """`relative_load` is 1 for an average expert."""
    return (relative_load + 0.5) ** 0.6 / (replicas + 0.2)


# EVOLVE-BLOCK-END


def rebalance_experts(weight, num_replicas, num_groups, num_nodes, num_gpus):
    load = np.asarray(weight, dtype=float)
    layers, experts = load.shape
    relative_load = load / np.maximum(load.mean(axis=1, keepdims=True), 1e-9)
    logcnt = np.ones((layers, experts), dtype=int)
    for _ in range(num_replicas - experts):
        logcnt[np.arange(layers), need(relative_load, logcnt).argmax(axis=1)] += 1

    # Each expert's slots are consecutive.
    phy2log = np.array([np.repeat(np.arange(experts), counts) for counts in logcnt])
    first_slots = logcnt.cumsum(axis=1) - logcnt
    ranks = np.arange(logcnt.max())
    log2phy = np.where(ranks < logcnt[..., None], first_slots[..., None] + ranks, -1)
    return phy2log, log2phy, logcnt
