"""Finding calls that a model wrote in its text, in the markup of any family of models."""

from agentcli.model.written_calls.reader import CallReader

__all__ = ["CallReader"]
