"""What `grep` and `list_files` share: which files a call means, and how an answer fits its share."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from agentcli import tokens
from agentcli.errors import ToolError
from agentcli.tools.skills.finding import is_skills_own
from agentcli.tools.workbench import Workbench
from agentcli.workspace import listing
from agentcli.workspace.globs import Globs, is_glob
from agentcli.workspace.project import Project

CUT_SHORT = f"[Only the first {listing.MAX_ENTRIES:,} files were looked at. Narrow the path.]"
_FOOTER_TOKENS = 30
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Scope:
    project: Project
    path: Path
    glob: str

    @classmethod
    def of(cls, bench: Workbench, path: str, glob: str) -> "Scope":
        if is_glob(path) and not os.path.lexists(bench.project.locate(path)):  # a glob given as the path
            parts = path.replace(os.sep, "/").split("/")
            fixed = list(takewhile(lambda part: not is_glob(part), parts))
            rest = "/".join(parts[len(fixed) :])
            path, glob = "/".join(fixed), f"{'/' if fixed else ''}{rest},{glob}"
        located = bench.project.locate(path)
        if not may_look_at(bench, located):
            raise ToolError(
                f"{path} is outside the project. Use a relative path, or none for the whole project."
            )
        return cls(bench.project, located, glob.strip())

    @property
    def shown(self) -> str:
        return self.project.show(self.path)

    @property
    def prefix(self) -> str:
        """What makes a path under the folder one that other tools accept."""
        return "" if self.path == self.project.root else self.shown.rstrip("/") + "/"

    def survey(self) -> listing.Listing:
        return listing.survey(self.path, self.project)

    def choose(self, paths: list[str]) -> list[str]:
        if not self.glob:
            return paths
        globs, prefix = Globs(self.glob), self.prefix
        return [path for path in paths if globs.match(*{path, prefix + path})]

    def missing(self) -> ToolError:
        near = listing.nearest(self.project, self.shown)
        advice = f"Did you mean {' or '.join(near)}?" if near else "Leave out path to look everywhere."
        return ToolError(printable(f"{self.shown} does not exist. {advice}"))


def may_look_at(bench: Workbench, path: Path) -> bool:
    """The project, what was saved with the chat, and a skill's own files. `path` has its links resolved."""
    saved = bench.saved_results is not None and path.is_relative_to(bench.saved_results.resolve())
    return saved or bench.project.contains(path) or is_skills_own(bench, path)


def fitting(entries: Iterable[str], budget: int, notes: list[str]) -> list[str]:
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
