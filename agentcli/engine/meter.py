"""Progress events at a rate that a terminal can draw."""

import time
from dataclasses import replace

from agentcli.events import Channel, Progress

INTERVAL = 0.1


class Meter:
    def __init__(self, channel: Channel, start: Progress) -> None:
        self._channel = channel
        self._shown = start
        self._shown_at = time.monotonic()
        channel.emit(start)

    def show(self, done: int) -> None:
        now = time.monotonic()
        if done != self._shown.done and (done == self._shown.total or now - self._shown_at >= INTERVAL):
            self._shown, self._shown_at = replace(self._shown, done=done), now
            self._channel.emit(self._shown)
