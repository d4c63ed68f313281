"""Receiving one reply: showing what may be shown, as it comes, and making a message of it."""

import time
from collections.abc import Callable

from agentcli.events import Drafting, Event, Progress, ReasoningDelta, TextDelta
from agentcli.messages import AssistantMessage, Json
from agentcli.model import thinking
from agentcli.model.calls import parse_call
from agentcli.model.prompt import Reply
from agentcli.model.protocols.base import Reader
from agentcli.model.stream import Assembly


class Reception:
    def __init__(self, reader: Reader, emit: Callable[[Event], None], quiet: str = "") -> None:
        self.stream = Assembly()
        self.first_token_at: float | None = None
        self._reader = reader
        self._emit = emit
        self._quiet = quiet
        self._splitter = thinking.ThinkSplitter()
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._unshown = 0

    def feed(self, chunk: Json) -> None:
        for event in self.stream.feed(chunk):
            if not isinstance(event, Progress) and self.first_token_at is None:
                self.first_token_at = time.monotonic()
            for part in self._splitter.feed(event.text) if isinstance(event, TextDelta) else (event,):
                self._take(part)

    def finish(self) -> Reply:
        for part in self._splitter.finish():
            self._take(part)
        cut_off = self.stream.finish_reason == "length"
        reasoning, native = "".join(self._reasoning), self.stream.calls
        rest, written = self._reader.finish(reasoning, cut_off=cut_off)
        self._show(rest)
        calls = [parse_call(raw.name, raw.arguments, cut_off=cut_off and raw is native[-1]) for raw in native]
        text = "".join(self._text)
        message = AssistantMessage(
            text if cut_off else text.rstrip(),  # a continuation is joined on, so its last space matters
            tuple(calls or written),
            reasoning,
            (self.stream.reasoning_field or thinking.INLINE) if reasoning else "",
            self.stream.usage,
        )
        return Reply(message, cut_off)

    def _take(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            shown = self._reader.feed(event.text)
            self._show(shown)
            if self._quiet or not shown:
                self._unshown += len(event.text)
                self._emit(Drafting(self._quiet or "a call", self._unshown))
            return
        if isinstance(event, ReasoningDelta):
            self._reasoning.append(event.text)
        self._emit(event)

    def _show(self, text: str) -> None:
        if text:
            self._text.append(text)
            if not self._quiet:
                self._emit(TextDelta(text))
