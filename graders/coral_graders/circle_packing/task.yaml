task:
  name: circle_packing
  program: initial_program.py
  description: |
    Place 26 circles in the unit square, without overlap, so that the sum of their radii is as large as possible.

    `run()` in `initial_program.py` returns `(centers, radii, sum_radii)`, shaped (26, 2), (26,) and scalar.
    The third is ignored: the grader adds up the radii itself. The function may also be named `run_packing`.

    A packing is valid when no radius is negative, no circle crosses a wall by more than 1e-6, and no two
    circles overlap by more than 1e-6. The score is the radius sum after all radii are shrunk by the least
    common amount that removes every overlap, so the tolerance earns nothing.
  tips: |
    - NumPy and SciPy are installed.
    - `coral test` runs the same check as `coral eval`.
  references:
    OpenEvolve (CORAL paper): 2.6293
    Prior best (CORAL paper): 2.6359
    Best known without overlap: 2.635983085
grader:
  timeout: 600
  direction: maximize
  deterministic: true
