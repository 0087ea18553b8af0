task:
  name: third_autocorr
  program: initial_program.py
  description: |
    Find a step function f, of either sign, on an interval of length 1/2, whose convolution with itself has as low
    a peak as possible for its integral.

    `run()` in `initial_program.py` returns `(f, claimed, loss, n_points)`: the heights of n equal steps, your own
    value of C, a number that is ignored, and n. You choose n. With d = 0.5 / n and I = d * sum(f),

        C = d * max(abs(convolve(f, f))) / I**2     (over all 2n - 1 terms)

    `I**2` must be at least 1e-9, and `claimed` within 1e-3 of C. The score is C as the grader computes it.
    Lower is better.
  tips: |
    - NumPy and SciPy are installed. The program has 600 seconds.
    - `coral test` runs the same check as `coral eval`.
  references:
    OpenEvolve (CORAL paper): 1.4731
    CORAL: 1.4557
    Prior best (CORAL paper): 1.4557
grader:
  timeout: 600
  direction: minimize
  deterministic: true
