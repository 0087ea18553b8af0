"""Followers of a run, such as experiment trackers."""
