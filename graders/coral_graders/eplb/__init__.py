"""Replicate a model's experts so that their load is even."""
