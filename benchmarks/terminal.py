"""What a token costs to show at the start and the end of a long reply, and how fast `@` completes.

Run: python benchmarks/terminal.py
"""

import random
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from agentcli.events import TextDelta
from agentcli.terminal.repl.completion import FileIndex
from agentcli.terminal.repl.transcript import Transcript
from agentcli.terminal.repl.turn_view import TurnView
from agentcli.workspace.search.listing import survey

TOKENS, SAMPLE, TOKENS_A_FRAME = 20_000, 4_000, 4
REPLIES = {
    "prose, lists and code": (
        "",
        "Some **bold** words in a line .\n\n- an item with `code` \n- and more \n\n```python\nx = f( 1 ) \n```\n",
    ),
    "one paragraph": ("", "words that never reach the end of a line "),
    "one code block": ("```python\n", "def f( x ): \n    return x + 1  # one more \n"),
    "one table": ("| a | b |\n|---|---|\n", "| left cell | right cell |\n"),
}
WORDS = "user order cart view model test util index api core auth page form list item data".split()  # noqa: SIM905


def token_costs(opening, repeated):
    watcher = TurnView(Transcript(lambda lines: None, lambda: 100), session=None)  # only calls need one
    watcher.show(TextDelta(opening))
    for number, token in enumerate(cycle(repeated.replace(" ", " \0").split("\0"))):
        started = time.process_time()
        watcher.show(TextDelta(token))
        if number % TOKENS_A_FRAME == 0:
            watcher.live(height=40)
        yield time.process_time() - started


def streaming(*reply):
    """One reply at its start and one at its end take turns, so that the machine's noise falls on both."""
    pairs = list(zip(islice(token_costs(*reply), TOKENS - SAMPLE, TOKENS), token_costs(*reply), strict=False))
    return statistics.mean(early for _, early in pairs), statistics.mean(late for late, _ in pairs)


def completion(folder):
    chance = random.Random(1)
    for number in range(100_000):
        path = folder.joinpath(
            *chance.choices(WORDS, k=3), f"{'_'.join(chance.choices(WORDS, k=2))}{number}.py"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    started = time.perf_counter()
    index = FileIndex(survey(folder, limit=300_000).paths)
    print(f"listing 100,000 files, once, in a thread: {time.perf_counter() - started:.1f} s")
    index.search("warm")
    for query in ("", "u", "cart_v", "api/auth", "usrord9999", "no such file"):
        times = []
        for _ in range(5):
            started = time.perf_counter()
            found = index.search(query)
            times.append(time.perf_counter() - started)
        print(f"@{query:<14}{statistics.median(times) * 1000:6.1f} ms, {len(found)} shown")


if __name__ == "__main__":
    for name, reply in REPLIES.items():
        first, last = streaming(*reply)
        print(
            f"{name:<24}{first * 1e6:6.0f} µs a token at the start,{last * 1e6:6.0f} at the end: {last / first:.2f}"
        )
    with tempfile.TemporaryDirectory() as scratch:
        completion(Path(scratch).resolve())
