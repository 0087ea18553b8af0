task:
  name: min_max_dist_2d
  program: initial_program.py
  description: |
    Place 16 points in the plane as evenly as possible.

    `run()` in `initial_program.py` returns an array shaped (16, 2). It may also be named `min_max_dist_dim2_16`.
    Coordinates are unbounded, and no two points may coincide.

    The score is Q = (largest distance between two points / smallest distance) ** 2. Lower is better.
  tips: |
    - NumPy and SciPy are installed. The program has 600 seconds.
    - `coral test` runs the same check as `coral eval`.
  references:
    OpenEvolve (CORAL paper): 12.92
    Best known: 12.889266112
grader:
  timeout: 600
  direction: minimize
  deterministic: true
