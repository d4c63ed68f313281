"""Attaching the small files that a message names, which saves the model a step for each."""

import re
from dataclasses import replace
from pathlib import Path

from agentcli import tokens
from agentcli.errors import ToolError
from agentcli.messages import UserMessage
from agentcli.tools.core.reading import excerpt
from agentcli.tools.workbench import Workbench
from agentcli.workspace.text import fingerprint

_WORD = re.compile(r"""`([^`\n]{1,200})`|"([^"\n]{1,200})"|([\w./\\-]{1,200})""")
_MAX_FILES = 4
_MAX_WORDS = 400
_BYTES_PER_TOKEN = 8  # generous: this only spares reading a file that cannot fit


def named_files(text: str, bench: Workbench) -> list[Path]:
    words = [next(filter(None, match.groups())).rstrip(".") for match in _WORD.finditer(text[:20_000])]
    found: dict[Path, None] = {}
    for word in list(dict.fromkeys(words))[:_MAX_WORDS]:
        try:
            path = bench.project.resolve(word)
            if path.is_file() and bench.may_read(path):
                found[path] = None
        except (ToolError, OSError):
            continue
    return list(found)


def with_named_files(message: UserMessage, bench: Workbench, room: int) -> UserMessage:
    parts, seen = [message.attached], dict(message.seen)
    for path in named_files(message.text, bench)[:_MAX_FILES]:
        shown = bench.project.show(path)
        if (
            shown in seen
            or path.stat().st_size > room * _BYTES_PER_TOKEN
            or bench.seen.get(shown) == fingerprint(path)
        ):
            continue
        try:
            result = excerpt(bench.project, path, tokens=room * 2)
        except ToolError:
            continue
        if tokens.fits(result.text, room):
            room -= tokens.estimate(result.text)
            parts.append(bench.mask(result.text))
            seen |= result.seen
    return replace(message, attached="\n\n".join(filter(None, parts)), seen=seen)
