"""A choice of pages as models write it: "3", "1-4, 9", "5-" or "all"."""

import re

from agentcli.errors import ToolError

_RANGE = re.compile(r"(\d{1,9})(?:(-)(\d{1,9})?)?")


def parse(text: str, count: int, name: str) -> list[int]:
    plain = re.sub(r"pages?|and|[\[\]]", " ", text.lower()).replace("last", str(count))
    words = re.sub(r"\s*(?:-|–|to|\.\.|:)\s*", "-", plain).replace(",", " ").split()
    if words in ([], ["all"]):
        return list(range(1, count + 1))
    chosen: dict[int, None] = {}
    for word in words:
        if not (match := _RANGE.fullmatch(word)):
            raise ToolError('write pages like "3" or "1-4,9".')
        first = int(match[1])
        last = min(int(match[3] or count), count) if match[2] else first
        if not 1 <= first <= last <= count:
            raise ToolError(f"{name} has no page {word}. Its pages are 1-{count}.")
        chosen |= dict.fromkeys(range(first, last + 1))
    return list(chosen)


def show(pages: list[int]) -> str:
    runs: list[list[int]] = []
    for page in pages:
        if runs and runs[-1][1] == page - 1:
            runs[-1][1] = page
        else:
            runs.append([page, page])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
