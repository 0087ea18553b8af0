"""Commands that only read a run. People and agents share them."""
