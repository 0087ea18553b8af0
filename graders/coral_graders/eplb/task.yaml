task:
  name: eplb
  program: initial_program.py
  description: |
    Replicate the experts of a mixture-of-experts model over 288 slots per layer, so that the next period's load
    is as even as possible, and do it quickly.

    `rebalance_experts(weight, num_replicas, num_groups, num_nodes, num_gpus)` in `initial_program.py` is called with
    `(weight, 288, 8, 4, 32)` for one period after another. `weight` holds that period's loads, shaped (layers,
    experts): a NumPy array, or a tensor if the program imports PyTorch. It returns three integer arrays or tensors:

    - `phy2log`, (layers, 288): each slot's expert;
    - `log2phy`, (layers, experts, any width): each expert's slots, padded with -1;
    - `logcnt`, (layers, experts): how many of those entries count.

    In each layer the counted entries must list every slot once, and agree with `phy2log`.

    A plan is judged on the following period. Each expert's load is split equally among its slots, or falls on
    slot 0 if it has none. Balance is the sum over layers of the mean slot load, divided by the sum of the largest.
    Which GPU a slot is on has no effect.

    The score is (mean balance + 0.002 / (0.05 + mean seconds per call)) / 2. Higher is better.
  tips: |
    - All calls together have 360 seconds. A call's time includes passing its arrays, so keep `log2phy` narrow.
    - `coral test` runs the same check on other loads, with 8 layers and 256 experts.
  references_need: [data]
  references:
    OpenEvolve (CORAL paper, other timing): 0.127
    Prior best (CORAL paper, other timing): 0.145
    CORAL (other timing): 0.149
grader:
  timeout: 360
  direction: maximize
  deterministic: false
  # Attempts that share a core would score less.
  parallel:
    max_workers: 1
  args:
    data: null
