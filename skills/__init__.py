"""Skills for Claude Code and Codex, one folder each."""
