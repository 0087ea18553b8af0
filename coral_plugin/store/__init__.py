"""The run folder: git for code, SQLite for events, files for the hub."""
