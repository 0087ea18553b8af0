"""Reads and checks the files that users write."""
