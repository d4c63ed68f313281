"""Turning the signals that end a program into an orderly stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

_ENDINGS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
]
_Handler = Callable[[int, Any], None]


class _Holder:
    number = 0

    def __call__(self, number: int, frame: object) -> None:
        self.number = self.number or number


@contextmanager
def held() -> Iterator[None]:
    """Keeps a signal for the next `handled`, so that none falls between two turns or cuts the closing short.

    A closed terminal sends SIGHUP twice. Ctrl+C is not held: it is the way out of whatever hangs.
    """
    with _installed(_Holder(), [number for number in _ENDINGS if number != signal.SIGINT]):
        yield


@contextmanager
def overheard(at_once: Callable[[int], None]) -> Iterator[None]:
    """For a write that may block, and the event loop with it. The signal then goes its usual way."""
    earlier = {number: signal.getsignal(number) for number in _ENDINGS}

    def handler(number: int, frame: Any) -> None:
        at_once(128 + number)
        if callable(usual := earlier[number]):
            usual(number, frame)

    with _installed(handler, _ENDINGS):
        yield


@contextmanager
def handled(stop: Callable[[int], None]) -> Iterator[None]:
    """Calls `stop` on the event loop, with the exit code that a shell would report."""
    loop, earlier = asyncio.get_running_loop(), signal.getsignal(signal.SIGTERM)
    holder = earlier if isinstance(earlier, _Holder) else _Holder()

    def handler(number: int, frame: object) -> None:
        if number != signal.SIGINT:
            holder(number, frame)  # it also ends whatever was to follow
        loop.call_soon_threadsafe(stop, 128 + number)

    with _installed(handler, _ENDINGS):
        if holder.number:
            loop.call_soon(stop, 128 + holder.number)
        yield


async def until_stopped(work: Coroutine[Any, Any, None]) -> int:
    """Runs the work, which a signal cancels. Gives the exit code for that signal, or 0."""
    running, exit_code = asyncio.ensure_future(work), 0

    def stop(code: int) -> None:
        nonlocal exit_code
        if not exit_code:  # a second cancellation would cut the clean-up short
            exit_code = code
            running.cancel()

    with handled(stop), suppress(asyncio.CancelledError):
        await running
    return exit_code


@contextmanager
def _installed(handler: _Handler, numbers: list[int]) -> Iterator[None]:
    # A signal that our parent ignores (nohup) stays ignored.
    wanted = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
