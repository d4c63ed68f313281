"""The interactive chat."""

import sys
from functools import partial

from prompt_toolkit import PromptSession

from agentcli.agent.loop import run_turn
from agentcli.agent.turn import Ending, Turn, Work
from agentcli.events import Outcome, TextDelta
from agentcli.messages import UserMessage
from agentcli.slash.host import Host
from agentcli.terminal import signals, tty
from agentcli.terminal.progress import ProgressLog
from agentcli.terminal.safe import visible


async def run(host: Host, task: str) -> int:
    async def connect(turn: Turn) -> Ending:
        model = await host.session.link.model(turn)
        return Ending(answer=f"{model.info.id}, {model.window:,} tokens. Ctrl+D exits.")

    outcome = await _follow(host, connect)
    if outcome.exit_code:
        return outcome.exit_code
    print(visible(outcome.answer))
    prompt: PromptSession[str] = PromptSession("> ")
    while True:
        if task.strip():
            await _follow(host, partial(run_turn, host.session, UserMessage(task)))
        try:
            task = await prompt.prompt_async()
        except (EOFError, KeyboardInterrupt):
            return 0


async def _follow(host: Host, work: Work) -> Outcome:
    log, open_line = ProgressLog(sys.stdout), False
    turn = host.start(work, tty.AtTerminal(lambda: log.line("")))
    with signals.handled(lambda code: turn.cancel()):
        async for event in turn:
            if isinstance(event, TextDelta):
                log.line("")
                print(visible(event.text), end="", flush=True)
            else:
                print(end="\n" * open_line)
                log.show(event)
            open_line = isinstance(event, TextDelta)
    assert isinstance(event, Outcome)
    log.line(event.error or "")
    return event
