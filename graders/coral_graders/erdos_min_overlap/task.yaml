task:
  name: erdos_min_overlap
  program: initial_program.py
  description: |
    Find a step function h on [0, 2] that overlaps as little as possible with every shift of 1 - h.

    `run()` in `initial_program.py` returns `(h, claimed, n_points)`: the heights of n equal steps, your own value
    of C, and n. You choose n. With d = 2 / n,

        C = d * max over shifts k of sum_i h[i] * (1 - h[i + k])     (where both indices exist)

    Every height must be in [0, 1], `d * sum(h)` must be within 1e-3 of 1, and `claimed` within 1e-4 of C.
    The score is C as the grader computes it. Lower is better.

    C is a proven bound only if the integral is within 1e-9 of 1. Otherwise a C below 0.380923 is measured again
    with h rescaled to integral 1, and the larger value is the score.
  tips: |
    - NumPy and SciPy are installed. The program has 600 seconds.
    - `coral test` runs the same check as `coral eval`.
  references:
    OpenEvolve (CORAL paper): 0.38188
    CORAL: 0.38089
    Prior best (CORAL paper): 0.38088
grader:
  timeout: 600
  direction: minimize
  deterministic: true
