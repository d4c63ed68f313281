"""Splitting off reasoning that a server left inline, as `<think>…</think>` at the start of the text."""

from collections.abc import Iterator
from typing import Literal

from agentcli.events import ReasoningDelta, TextDelta

OPEN, CLOSE = "<think>", "</think>"
INLINE = "inline"  # the `reasoning_field` of reasoning that came this way


def held_back(text: str, marker: str) -> int:
    """How many characters at the end of `text` could be the start of `marker`."""
    return next((n for n in range(min(len(marker) - 1, len(text)), 0, -1) if text.endswith(marker[:n])), 0)


class ThinkSplitter:
    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "gap", "text"] = "start"
        self._held = ""

    def feed(self, text: str) -> Iterator[TextDelta | ReasoningDelta]:
        text, self._held = self._held + text, ""
        if self._state == "start":
            text = text.lstrip("\r\n")
            if OPEN.startswith(text.lstrip()):
                self._held = text
                return
            self._state = "thinking" if text.lstrip().startswith(OPEN) else "text"
            text = text.lstrip().removeprefix(OPEN) if self._state == "thinking" else text
        if self._state == "thinking":
            thought, closed, text = text.partition(CLOSE)
            if closed:
                self._state = "gap"
            elif held := held_back(thought, CLOSE):
                thought, self._held = thought[:-held], thought[-held:]
            if thought:
                yield ReasoningDelta(thought)
        if self._state == "gap" and (text := text.lstrip()):
            self._state = "text"
        if text:
            yield TextDelta(text)

    def finish(self) -> Iterator[TextDelta | ReasoningDelta]:
        if self._held.strip() not in ("", OPEN):
            yield ReasoningDelta(self._held) if self._state == "thinking" else TextDelta(self._held)
