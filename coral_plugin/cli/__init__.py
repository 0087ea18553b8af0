"""The `openevolve` and `coral` commands."""
