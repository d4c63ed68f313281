"""The commands whose prompts are Markdown files."""

from agentcli.agent.session import Session
from agentcli.slash.command import SlashCommand

BUILT_IN: tuple[SlashCommand, ...] = ()


def own_commands(session: Session) -> list[SlashCommand]:
    return []
