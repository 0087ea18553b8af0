"""What ties a run to OpenEvolve: its projects, checkpoints and operators."""
