"""Pack polyominoes in the smallest rectangle."""
