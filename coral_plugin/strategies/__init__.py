"""Ways to organise agents over one grader, budget and record."""
