"""What the results of many tools share: counts, lists, and entries that fit a share of the window."""

import re
from collections.abc import Iterable

from agentcli import tokens

_FOOTER_TOKENS = 30
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")


def first_that_fit(entries: Iterable[str], budget: int, notes: list[str]) -> list[str]:
    """The first entries that fit beside the notes and a last line. One always shows, cut if need be."""
    room = budget - _FOOTER_TOKENS - tokens.estimate("\n".join(notes))
    page: list[str] = []
    for entry in entries:
        cost = tokens.estimate(entry) + 1
        if cost > room:
            return page or [tokens.head(entry, max(room, 10)) + "…"]
        page.append(entry)
        room -= cost
    return page


def printable(line: str) -> str:
    """A file's name may hold a line end, or bytes that are no text at all."""
    return _UNPRINTABLE.sub("\ufffd", line)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def count_lines(count: int) -> str:
    return "1 line" if count == 1 else f"{count} lines"
