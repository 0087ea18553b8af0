"""The `shepherd:` settings."""

from coral_plugin.config.section import Section


class ShepherdSettings(Section):
    pass
