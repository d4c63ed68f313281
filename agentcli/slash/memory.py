"""/memory. Its work is imported when it is used, to keep SQLite out of start-up."""

from agentcli.agent.turn import Ending, Turn
from agentcli.slash.command import command
from agentcli.slash.host import Host

_USAGE = "[[search] WORDS|add [--global] TEXT|edit ID [TEXT]|delete ID|restore [ID]|purge|handoff [TEXT]]"


@command("memory", _USAGE)
async def memory(host: Host, text: str, turn: Turn) -> Ending:
    """List, search or change what is remembered."""
    from agentcli.slash import memory_actions

    return await memory_actions.run(host.session, text, turn)


COMMANDS = (memory,)
