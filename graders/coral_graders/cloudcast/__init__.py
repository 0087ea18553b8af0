"""Broadcast data between cloud regions at least cost."""
