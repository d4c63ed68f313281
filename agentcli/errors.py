"""The one error tree. Every message names the cause and the fix, and is fit to show as it is."""


class AgentError(Exception):
    """Something that agentcli could not do."""

    exit_code = 1


class UsageError(AgentError):
    """A bad flag, setting or slash command."""

    exit_code = 2


class ServerError(AgentError):
    """The server or the model failed."""

    exit_code = 3


class ToolError(AgentError):
    """A call that cannot be carried out. The model reads the message and tries something else."""
