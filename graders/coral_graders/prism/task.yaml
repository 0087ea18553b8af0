task:
  name: prism
  program: initial_program.py
  description: |
    Place language models on 80 GB GPUs so that the worst pressure on a GPU's cache is as low as possible.

    `compute_model_placement(gpu_num=g, models=[...])` in `initial_program.py` returns a dict from GPU id
    (0 to g - 1) to a list of the given models. Each has `model_name`, `model_size` (10 to 29 GB), `req_rate`
    (1 to 9), `slo` (5 to 9) and `cur_gpu_id`. There are 50 cases, each with 5 to 9 GPUs, twice as many models,
    and 10 seconds. All together have 360 seconds.

    A GPU's pressure is `sum(req_rate / slo) / (80 - sum(model_size))`, or 1e6 if it is exactly full. A case's value
    is its largest pressure, or 1e6 if the call raises or times out.

    The score is 1 / (mean value) + the share of calls that returned. Higher is better. There is no score unless
    every result places each model exactly once, with at most 80 GB on a GPU. GPUs may be left empty.
  tips: |
    - The grader knows models by name and uses its own copy of their figures.
    - `coral test` runs the same check as `coral eval`.
  references:
    Prior best, OpenEvolve and CORAL (CORAL paper): 26.26
grader:
  timeout: 360
  direction: maximize
  deterministic: true
