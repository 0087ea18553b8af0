"""The error that both packing checkers raise."""


class InvalidPacking(ValueError):
    """An answer breaks a rule of its task. The message names the circle or piece, and the rule."""
