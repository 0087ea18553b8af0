"""Hook specifications and the loading of plugins."""
