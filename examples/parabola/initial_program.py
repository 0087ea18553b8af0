"""Approximate the sine between 0 and pi, without calling it."""


# EVOLVE-BLOCK-START
def approximate(x):
    return 0.1 + 1.0 * x - 0.3 * x * x


# EVOLVE-BLOCK-END
