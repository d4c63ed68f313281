"""`agentcli mcp` and `agentcli acp`: standard output belongs to the protocol."""

import asyncio
import os
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from agentcli.bridges import desktop_start
from agentcli.terminal import signals


async def run(name: str, server: Coroutine[Any, Any, None]) -> int:
    desktop_start.restore(os.environ)
    if sys.stdin and sys.stdin.isatty():
        print(
            f"agentcli: `agentcli {name}` is for another program to start. Ctrl+C ends it.", file=sys.stderr
        )
    serving, exit_code = asyncio.ensure_future(server), 0

    def stop(code: int) -> None:
        nonlocal exit_code
        if not exit_code:  # a second cancellation would cut the clean-up short
            exit_code = code
            serving.cancel()

    with signals.handled(stop), suppress(asyncio.CancelledError):
        await serving
    return exit_code
