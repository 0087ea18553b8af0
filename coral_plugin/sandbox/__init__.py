"""Confines a process, limits it and ends its whole tree."""
