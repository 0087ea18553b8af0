task:
  name: cloudcast
  program: initial_program.py
  description: |
    Send data from one cloud region to several others at the least cost.

    `search_algorithm(src, dsts, G, num_partitions)` in `initial_program.py` gets a NetworkX `DiGraph` of 71 regions,
    named `provider:region`, whose links have `cost` ($/GB) and `throughput`. It returns an object with `src`, `dsts`
    and `paths`. `paths[destination][str(partition)]` is a list of links `[from, to, attributes]` that leads without
    a gap from the source to that destination. Every destination needs every partition. Any region may relay.

    There are five broadcasts, each of 300 GB in 10 partitions to six or seven destinations. A link costs its price
    times 30 GB for each distinct partition that crosses it, however many destinations share it. Prices are the
    grader's own, and throughput has no effect.

    The score is the total cost in dollars. Lower is better.
  tips: |
    - The program has 600 seconds for all five. `coral test` runs the same check as `coral eval`.
  references_need: [data]
  references:
    Prior best (CORAL paper): 632.7
    OpenEvolve (CORAL paper): 627.2
    CORAL: 618.4
    Exact optimum: 618.0
grader:
  timeout: 600
  direction: minimize
  deterministic: true
  args:
    data: null
