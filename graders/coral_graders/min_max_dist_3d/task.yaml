task:
  name: min_max_dist_3d
  program: initial_program.py
  description: |
    Place 14 points in space as evenly as possible.

    `run()` in `initial_program.py` returns an array shaped (14, 3). It may also be named `min_max_dist_dim3_14`.
    Coordinates are unbounded, and no two points may coincide.

    The score is Q = (largest distance between two points / smallest distance) ** 2. Lower is better.
  tips: |
    - NumPy and SciPy are installed. The program has 600 seconds.
    - `coral test` runs the same check as `coral eval`.
  references:
    OpenEvolve (CORAL paper): 4.21
    Best known: 4.165849767
grader:
  timeout: 600
  direction: minimize
  deterministic: true
