"""Schedule a tree walk for a VLIW machine in the fewest cycles."""
