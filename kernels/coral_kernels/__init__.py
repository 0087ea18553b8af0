"""Compiled simulators and checkers. They import only NumPy and numba."""
