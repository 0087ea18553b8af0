"""Runs an OpenEvolve evaluator and its candidate in separate processes. See docs/scores.md."""
