"""`agentcli -p`: one piece of work, its answer on standard output, and an exit code."""

import asyncio
import json
import sys
from dataclasses import replace

from agentcli.agent.turn import Ending, Turn, Work
from agentcli.events import Outcome, Person, Status
from agentcli.slash.host import Host
from agentcli.terminal import machine_output, signals, tty
from agentcli.terminal.progress import ProgressLog
from agentcli.terminal.safe import visible


async def run(host: Host, work: Work) -> int:
    settings = host.session.config.settings
    log = ProgressLog(sys.stderr)
    for warning in host.session.config.warnings:
        log.line(f"agentcli: {warning}")
    person: Person = (
        tty.Nobody() if settings.no_input or not tty.is_there() else tty.AtTerminal(lambda: log.line(""))
    )
    turn = host.start(work, person)
    if settings.timeout:
        late = Ending(
            Status.UNFINISHED, error=f"Stopped after {settings.timeout:g} s; --timeout allows more."
        )
        asyncio.get_running_loop().call_later(
            settings.timeout, lambda: turn.cancel(replace(late, answer=turn.half_said))
        )
    try:
        with signals.handled(lambda code: turn.cancel(Ending(Status.INTERRUPTED, exit_code=code))):
            outcome = await _follow(turn, log, stream=settings.output == "stream-json")
    finally:
        await turn.stop()
    log.line("Interrupted." if outcome.status is Status.INTERRUPTED else "")
    if settings.output == "json":
        print(json.dumps(machine_output.result(outcome)), flush=True)
    elif settings.output == "text" and outcome.answer:
        print(visible(outcome.answer.rstrip("\n")), flush=True)
    log.line(f"agentcli: {outcome.error}" if outcome.error else "")
    return outcome.exit_code


async def _follow(turn: Turn, log: ProgressLog, *, stream: bool) -> Outcome:
    async for event in turn:
        if stream:
            print(json.dumps(machine_output.event(event)), flush=True)
        else:
            log.show(event)
    assert isinstance(event, Outcome)
    return event
