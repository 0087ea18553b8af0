"""Erdős's minimum overlap problem."""
