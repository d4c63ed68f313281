"""How much sooner a real model starts its first answer when the server reads ahead while the user types.

Run: python -m benchmarks.read_ahead BASE_URL [ROUNDS] [SECONDS_OF_TYPING]
"""

import os
import re
import secrets
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from agentcli.agent.system_prompt import SYSTEM
from tests.support.terminal import ENTER, Terminal

MESSAGE = "In one sentence, what does idempotent mean?"
_BEGUN = re.compile("Answering|Thinking|Writing|cache ")  # a very short reply shows only in the status line


def seconds_to_answer(folder, typing, *, read_ahead):
    """From Enter to the first sign of the reply."""
    system = f"{secrets.token_hex(4)}. {SYSTEM}"  # so that no earlier round is in the server's cache
    # With json, the first sign would be of a side question, whose prompt is the same in every round.
    flags = ("--base-url", sys.argv[1], "--system", system, "--protocol", "native")
    terminal = Terminal(folder, *flags, AGENTCLI_READ_AHEAD=str(read_ahead))
    try:
        terminal.see("›")
        for key in MESSAGE:
            terminal.press(key)
            time.sleep(typing / len(MESSAGE))
        terminal.see(MESSAGE)
        terminal.press(ENTER)
        sent = time.monotonic()
        terminal.until(lambda: _BEGUN.search(terminal.text), timeout=600)
        return time.monotonic() - sent
    finally:
        terminal.child.close(force=True)
        time.sleep(2)  # for the server to notice, and stop writing


def main(folder, rounds=3, typing=20):
    times = {False: [], True: []}
    for _ in range(rounds):
        for read_ahead, seconds in times.items():
            seconds.append(seconds_to_answer(folder, typing, read_ahead=read_ahead))
    for read_ahead, seconds in times.items():
        print(
            f"read_ahead = {read_ahead!s:<6}{median(seconds):6.1f} s ({min(seconds):.1f} to {max(seconds):.1f})"
            f"{median(seconds) / median(times[False]):6.2f} times"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        os.environ["AGENTCLI_HOME"] = home
        main(Path(project).resolve(), *map(int, sys.argv[2:]))
