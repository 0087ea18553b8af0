task:
  name: signal_processing
  program: initial_program.py
  description: |
    Write a filter that removes noise from a series, smoothly and with little lag.

    `run_signal_processing(noisy_signal=x, window_size=20)` in `initial_program.py` gets a NumPy array of n samples.
    It returns a dict whose `"filtered_signal"` is y: exactly n - 19 finite numbers, with `y[j]` standing for
    `x[j + 19]`. It is called on five series of 500 to 900 samples (waves, a chirp, steps and a random walk, with
    Gaussian noise), for at most 10 seconds each.

    For each series, with c the clean one:

    - S is the number of turns of y, and R the number of those where c does not turn. A turn is where a rise or
      fall ends, so entering a flat run is one and leaving it is not.
    - L is `abs(y - x)` at the last sample, and A its mean.
    - K = 1 / (1 + 0.3 min(S/50, 2) + 0.2 min(L, 2) + 0.2 min(A, 2) + 0.3 min(R/25, 2)).
    - rho is the correlation of y and c, and N = max(0, 1 - var(y - c) / var(x - c)).

    With each averaged over the series, the score is 0.4 K + 0.2 / (1 + S/20) + 0.2 rho + 0.1 N + 0.1, or 0 if
    rho is below 0.1. Higher is better. Work from x alone: the best filters are checked again on unseen series.
  tips: |
    - NumPy and SciPy are installed. A filter may use later samples too.
    - `coral test` runs the same check as `coral eval`.
  references:
    OpenEvolve (CORAL paper): 0.6420
    Prior best (CORAL paper): 0.7429
    CORAL: 0.8229
grader:
  timeout: 600
  direction: maximize
  deterministic: true
