"""Spread 16 points evenly in the plane."""
