"""From what the user typed to the work it asks for."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from agentcli.agent import mentions
from agentcli.agent.loop import run_turn
from agentcli.agent.turn import Ending, Turn
from agentcli.errors import UsageError
from agentcli.slash import (
    agents,
    aside,
    chats,
    controls,
    doctor,
    jobs,
    mcp,
    memory,
    models,
    permissions,
    profiles,
    prompted,
    rewind,
    sharing,
    skills,
    stats,
    toolbox,
    trusting,
    window,
)
from agentcli.slash.command import SlashCommand, command
from agentcli.slash.host import Host
from agentcli.slash.tables import columns

_COMMAND = re.compile(r"/([A-Za-z0-9][\w:-]*)(?:\s+(.*))?", re.DOTALL)
_ALIASES = {"quit": "exit", "clear": "new"}


@command("help", "[COMMAND]", any_time=True)
async def show_help(host: Host, text: str, turn: Turn) -> Ending:
    """List the commands and keys; /help NAME shows its usage."""
    if text and (parsed := parse(host, "/" + text.lstrip("/"))):
        return Ending(answer=f"/{parsed[0].name} {parsed[0].usage}\n{parsed[0].description}")
    rows = [(f"/{found.name}", found.description) for found in commands(host).values()]
    return Ending(answer=columns(rows) + (f"\n\n{controls.KEYS}" if host.session.interactive else ""))


BUILT_IN = (
    *prompted.BUILT_IN,
    aside.btw,
    rewind.rewind,
    rewind.redo,
    *window.COMMANDS,
    *controls.COMMANDS,
    toolbox.tools,
    jobs.jobs,
    profiles.profile,
    *memory.COMMANDS,
    *skills.COMMANDS,
    *agents.COMMANDS,
    *mcp.COMMANDS,
    models.model,
    *sharing.COMMANDS,
    *chats.COMMANDS,
    permissions.permissions,
    stats.stats,
    trusting.trust,
    doctor.doctor,
    show_help,
)


def commands(host: Host) -> dict[str, SlashCommand]:
    """The built-in ones, which nothing can replace, then the user's and the project's, then skills."""
    found = {built_in.name: built_in for built_in in BUILT_IN}
    for own in (*prompted.own_commands(host.session), *skills.own_commands(host.session)):
        found.setdefault(own.name, own)
    return found


def parse(host: Host, text: str) -> tuple[SlashCommand, str] | None:
    """The command and what follows it; None for a message, even one that starts with a path."""
    if not (match := _COMMAND.fullmatch(text.strip())):
        return None
    name, known = match[1], commands(host)
    if found := known.get(name) or known.get(_ALIASES.get(name, name.lower())):
        return found, match[2] or ""
    if len(name) < 200 and Path("/", name).exists():
        return None
    nearest = get_close_matches(name, list(known), n=1)
    raise UsageError(
        f"There is no /{name}. " + (f"Did you mean /{nearest[0]}?" if nearest else "/help lists them.")
    )


async def handle(host: Host, text: str, turn: Turn, piped: str = "", images: tuple[str, ...] = ()) -> Ending:
    """`piped` follows the text, and is never read for commands or mentions."""
    if parsed := parse(host, text):
        found, rest = parsed
        return await found.run(host, "\n\n".join(filter(None, (rest, piped))), turn)
    message = await mentions.message_from(host.session, text, turn, piped)
    return await run_turn(host.session, replace(message, images=message.images + images), turn)
