"""Questions on the controlling terminal, for when standard input and output are pipes."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from agentcli.events import Answer, Approval, Choice
from agentcli.terminal.safe import visible

if TYPE_CHECKING:
    from prompt_toolkit.input import Input

_DEVICES = ("CONIN$", "CONOUT$") if sys.platform == "win32" else ("/dev/tty", "/dev/tty")


class Nobody:
    present = False

    async def approve(self, approval: Approval) -> Answer:
        return Answer("nobody")

    async def choose(self, choice: Choice) -> int | None:
        return None


def is_there() -> bool:
    """Whether we have a terminal and are its foreground job; a background one would be stopped by asking."""
    try:
        with open(_DEVICES[0], "rb", buffering=0) as device:  # noqa: PTH123
            return sys.platform == "win32" or os.tcgetpgrp(device.fileno()) == os.getpgrp()
    except OSError:
        return False


class AtTerminal:
    present = True

    def __init__(self, before_asking: Callable[[], None]) -> None:
        self._before_asking = before_asking

    async def approve(self, approval: Approval) -> Answer:
        keys = "[y] yes  " + (f"[a] always: {approval.rule}  " if approval.rule else "") + "[n] no"
        with self._terminal() as (keyboard, screen):
            _write(
                screen, "\n".join(filter(None, ["", approval.body.rstrip(), f"{approval.title}  {keys} "]))
            )
            while (key := (await _key(keyboard)).lower()) not in (
                "y",
                "n",
                "a" if approval.rule else "y",
                "",
            ):
                pass
            _write(screen, f"{key}\n")
            if key in ("y", "a"):
                return Answer("yes" if key == "y" else "always")
            if not approval.for_model:
                return Answer("no")
            return Answer("no", await _line(keyboard, screen, "Tell the model why, or just press Enter: "))

    async def choose(self, choice: Choice) -> int | None:
        listed = "".join(f"{number:>3}  {option}\n" for number, option in enumerate(choice.options, 1))
        with self._terminal() as (keyboard, screen):
            typed = await _line(keyboard, screen, f"{choice.title}\n{listed}Number (Enter cancels): ")
        return int(typed) - 1 if typed.isdecimal() and 1 <= int(typed) <= len(choice.options) else None

    @contextmanager
    def _terminal(self) -> Iterator[tuple["Input", TextIO]]:
        from prompt_toolkit.input import create_input

        self._before_asking()
        with open(_DEVICES[0]) as device, open(_DEVICES[1], "w", errors="replace") as screen:  # noqa: PTH123
            keyboard = create_input(device)
            with keyboard.raw_mode():
                _drop_typed_ahead(device)
                yield keyboard, screen


def _drop_typed_ahead(device: TextIO) -> None:
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(device, termios.TCIFLUSH)


async def _key(keyboard: "Input") -> str:
    """What was typed next; empty when the terminal is gone."""
    while not keyboard.closed:
        ready = asyncio.Event()
        with keyboard.attach(ready.set):
            await ready.wait()
        typed = "".join(press.data for press in keyboard.read_keys())
        if "\x03" in typed:  # raw mode turns Ctrl+C into a key
            signal.raise_signal(signal.SIGINT)
        elif typed:
            return typed
    return ""


async def _line(keyboard: "Input", screen: TextIO, question: str) -> str:
    _write(screen, question)
    line = ""
    while typed := await _key(keyboard):
        for character in typed:
            if character in "\r\n\x04":
                _write(screen, "\n")
                return line.strip()
            if character in "\x7f\b" and line:
                line = line[:-1]
                screen.write("\b \b")
            elif character.isprintable():
                line += character
                screen.write(character)
        screen.flush()
    return line


def _write(screen: TextIO, text: str) -> None:
    screen.write(visible(text))
    screen.flush()
