"""Spread 14 points evenly in space."""
