"""Choosing the front end for a command line, and the work that it starts with."""

import sys
from functools import partial

from agentcli.agent.loop import run_turn
from agentcli.agent.turn import Ending, Turn
from agentcli.errors import UsageError
from agentcli.messages import UserMessage
from agentcli.slash import doctor, models
from agentcli.slash.host import Host
from agentcli.terminal import config_command, piped, print_mode
from agentcli.terminal.arguments import Arguments


def is_interactive(arguments: Arguments) -> bool:
    at_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    return at_terminal and not arguments.print_mode and not arguments.subcommand


async def run(host: Host, arguments: Arguments) -> int:
    if arguments.subcommand:
        return await print_mode.run(host, partial(_subcommand, host, arguments))
    interactive, task = is_interactive(arguments), " ".join(arguments.words)
    if arguments.carry_on:
        host.resume(host.shelf.latest(host.session.project.root, prefer="repl" if interactive else None))
    elif arguments.resume:
        host.resume(arguments.resume)
    if not interactive:
        return await print_mode.run(host, partial(_one_task, host, task))
    from agentcli.terminal import repl

    return await repl.run(host, task)


async def _subcommand(host: Host, arguments: Arguments, turn: Turn) -> Ending:
    if arguments.subcommand == "config":
        return Ending(answer=config_command.show(host.session.config))
    if arguments.subcommand == "doctor":
        return await doctor.doctor(host.session, turn)
    return await (models.reset_models if arguments.reset else models.list_models)(host.session, turn)


async def _one_task(host: Host, task: str, turn: Turn) -> Ending:
    given = (await piped.read(turn)).strip("\n")
    text = "\n\n".join(part for part in (task, given) if part.strip())
    if not text:
        raise UsageError('There is no task. Give one, as in agentcli -p "explain main.py", or pipe it in.')
    return await run_turn(host.session, UserMessage(text), turn)
