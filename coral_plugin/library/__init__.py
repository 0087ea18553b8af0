"""OpenEvolve's library calls, for scripts and notebooks."""
