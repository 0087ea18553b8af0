"""The errors that reach a person or an agent."""


class CoralError(Exception):
    """The run could not do what was asked. Shown as one line."""

    exit_status = 1


class UserError(CoralError):
    """Bad input. The message gives the cause and the mend."""

    exit_status = 2
