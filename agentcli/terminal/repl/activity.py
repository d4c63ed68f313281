"""The line that shows what is going on, so that a slow model never looks hung."""

import time

from agentcli.events import Progress, RequestStarted
from agentcli.terminal import wording

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_NEARLY = 0.95  # an estimate never claims to be done


class Activity:
    def __init__(self) -> None:
        self.label = ""
        self.detail = ""
        self.since = time.monotonic()
        self._reading: RequestStarted | None = None
        self._reported: Progress | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since

    def doing(self, label: str, detail: str = "") -> None:
        if label != self.label:
            self.since = time.monotonic()
        self.label, self.detail, self._reading, self._reported = label, detail, None, None

    def reading(self, request: RequestStarted) -> None:
        self.doing("Reading")
        self.since, self._reading = time.monotonic(), request

    def progress(self, event: Progress) -> None:
        if event.unit != "tokens":
            self.doing(event.label)
        self._reported = event

    def line(self) -> str:
        if self._reading:
            what = self._prefill(self._reading)
        else:
            what = wording.progress(self._reported) if self._reported else self.label or "Working"
        spinner = _SPINNER[int(time.monotonic() * 8) % len(_SPINNER)]
        return " · ".join(filter(None, [f"{spinner} {what}", self.detail, _duration(self.seconds)]))

    def _prefill(self, request: RequestStarted) -> str:
        reported, expected = self._reported, request.expected_seconds
        total = reported.total if reported else request.fresh_tokens
        share = reported.done / total if reported and total else 0
        if expected and request.fresh_tokens:
            expected *= total / request.fresh_tokens  # the server knows better what it had cached
        # Servers report once a batch, which can be a minute apart; the estimate fills the gaps.
        if expected and self.seconds < expected * 1.5:
            share = max(share, min(self.seconds / expected, _NEARLY))
        text = f"Reading {total:,} tokens"
        if not share:
            return text + (f" {wording.bar(0)}" if reported else "")
        left = self.seconds * (1 - share) / share
        return f"{text} {wording.bar(share)}" + (
            f" ~{_duration(left)} left" if left >= 1 and share < _NEARLY else ""
        )


def _duration(seconds: float) -> str:
    return f"{seconds:.0f}s" if seconds < 60 else f"{int(seconds // 60)}m {int(seconds % 60):02}s"
