"""A terminal coding agent for models that run on your own machine."""

from agentcli.errors import AgentError, ServerError, ToolError, UsageError

__version__ = "0.1.0"
__all__ = ["AgentError", "ServerError", "ToolError", "UsageError"]
