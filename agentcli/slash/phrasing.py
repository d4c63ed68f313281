"""Turns of phrase that several commands use."""

from agentcli.errors import ToolError, UsageError

PLANNING = "Nothing may change in plan mode. /plan leaves it."


def for_the_user(error: ToolError) -> UsageError:
    """A tool's error is worded to follow "Error:"."""
    return UsageError(str(error)[:1].upper() + str(error)[1:])
