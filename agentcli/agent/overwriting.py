"""Holding back a `write_file` that is most likely a botched edit: a few lines in place of a whole file."""

import re
from contextlib import suppress
from dataclasses import replace

from agentcli.agent import request
from agentcli.errors import ToolError
from agentcli.messages import Call
from agentcli.workspace.project import Project

_SMALLEST_BYTES = 1000
_SHRINKS_BY = 4
_MEANS_IT = re.compile(
    r"(?:\w+ly )?(?:over-?write|re-?write|empty|clear(?! up)|truncate|reset|shorten|simplify"
    r"|replace (?:all|every\w*|the (?:whole|entire|contents)))\b|.*\bfrom scratch",
    re.IGNORECASE,
)


class Overwrites:
    """For one request. Each file is held back once, so a model that means it can say so."""

    def __init__(self, task: str, project: Project) -> None:
        self._meant = any(map(_MEANS_IT.match, request.clauses(task.partition("\n\n")[0])))
        self._project = project
        self._held_back: set[str] = set()

    def checked(self, calls: tuple[Call, ...]) -> tuple[Call, ...]:
        """The calls of one reply. A repeat among them was written before any warning."""
        warned = frozenset(self._held_back)
        return tuple(self._checked(call, warned) for call in calls)

    def _checked(self, call: Call, warned: frozenset[str]) -> Call:
        path, content = call.arguments.get("path"), call.arguments.get("content")
        if call.name != "write_file" or call.problem or call.arguments.get("append") or self._meant:
            return call
        if not (isinstance(path, str) and isinstance(content, str)) or path in warned:
            return call
        size = self._size(path)
        if size < _SMALLEST_BYTES or len(content.encode("utf-8", "replace")) * _SHRINKS_BY > size:
            return call
        self._held_back.add(path)
        problem = (
            f"not written, since it would delete most of {path}. To change or add a part, use edit_file."
        )
        return replace(call, problem=f"{problem} Repeat this call only if the rest is meant to go.")

    def _size(self, path: str) -> int:
        with suppress(ToolError, OSError, ValueError):
            if self._project.contains(file := self._project.resolve(path)) and file.is_file():
                return file.stat().st_size
        return 0
