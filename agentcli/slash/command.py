"""What a slash command is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agentcli.agent.turn import Ending, Turn
from agentcli.slash.host import Host

Run = Callable[[Host, str, Turn], Awaitable[Ending]]


@dataclass(frozen=True)
class SlashCommand:
    name: str
    description: str
    run: Run  # takes the text that follows the name
    usage: str = ""
    any_time: bool = False  # it adds nothing to the chat, so it may run while a turn does


def command(name: str, usage: str = "", *, any_time: bool = False) -> Callable[[Run], SlashCommand]:
    """The function's docstring is the description in /help."""
    return lambda run: SlashCommand(name, (run.__doc__ or "").partition("\n")[0], run, usage, any_time)
