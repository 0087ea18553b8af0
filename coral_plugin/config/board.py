"""The `board:` settings."""

from coral_plugin.config.section import Section


class BoardSettings(Section):
    pass
