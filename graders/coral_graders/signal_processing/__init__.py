"""Denoise five series, smoothly and with little lag."""
