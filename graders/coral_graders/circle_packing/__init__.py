"""Pack 26 circles in the unit square."""
