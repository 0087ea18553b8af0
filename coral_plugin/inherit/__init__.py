"""What a new run starts from beside its own seed: earlier runs (`--from`), and further starting programs."""
