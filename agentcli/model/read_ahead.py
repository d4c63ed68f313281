"""A request that only has the server read, so that the real one finds its start in the cache."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agentcli.events import Event, Progress, RequestStarted
from agentcli.model.prompt import Prompt

Emit = Callable[[Event], None]


class ReadingAhead:
    """At most one at a time. Nobody sees it, unless a real request has to wait for it."""

    def __init__(self) -> None:
        self._task: asyncio.Future[None] | None = None
        self._prompt: Prompt | None = None
        self._announcement = RequestStarted(0, 0)
        self._began = 0.0
        self._waiting: Emit | None = None

    def begin(
        self, prompt: Prompt, announcement: RequestStarted, read: Callable[[Emit], Awaitable[None]]
    ) -> None:
        if prompt == self._prompt:  # under way, or tried in vain
            return
        if self._task:
            self._task.cancel()
        self._prompt, self._announcement, self._began = prompt, announcement, time.monotonic()
        self._task = asyncio.ensure_future(read(self._pass_on))

    async def make_way_for(self, prompt: Prompt, emit: Emit) -> None:
        """Wait if the prompt gains by it. Sent at once, it could land in another slot and be read from the start."""
        ahead, self._prompt = self._prompt, None  # this request may take its place in the cache
        if self._task is None or self._task.done():
            return
        if ahead is None or not _gains(prompt, ahead):
            await self.stop()
            return
        emit(self._what_is_left())
        self._waiting = emit
        try:
            await asyncio.wait([self._task])
        finally:
            self._task.cancel()  # Esc must also be the way out of a request that hangs
            self._waiting = None

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _what_is_left(self) -> RequestStarted:
        whole = self._announcement
        if not whole.expected_seconds:
            return whole
        share = max(1 - (time.monotonic() - self._began) / whole.expected_seconds, 0.05)
        return replace(
            whole,
            fresh_tokens=round(whole.fresh_tokens * share),
            expected_seconds=whole.expected_seconds * share,
        )

    def _pass_on(self, event: Event) -> None:
        if self._waiting and isinstance(event, Progress):
            self._waiting(event)


def _gains(prompt: Prompt, ahead: Prompt) -> bool:
    # The first message holds the facts of the day, which may have changed; the last is a stand-in.
    history = slice(1, len(ahead.messages) - 1)
    if prompt.system != ahead.system or prompt.messages[history] != ahead.messages[history]:
        return False
    # A group that the message loads comes after the other tools, but before the history.
    return prompt.tools == ahead.tools or not ahead.messages[history]
