"""Rearrange table cells so that rows share long prefixes."""
