"""Runs a candidate confined, takes back data and scores it elsewhere."""
