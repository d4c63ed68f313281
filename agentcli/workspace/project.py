"""The folders that file tools may reach, and how paths in them are written."""

import os
from dataclasses import dataclass
from pathlib import Path

from agentcli.errors import ToolError


@dataclass(frozen=True)
class Project:
    root: Path  # absolute, links resolved, as are the added folders
    added: tuple[Path, ...] = ()

    def locate(self, path: str, *, follow: bool = True) -> Path:
        """Where `path` really is, inside the project or not. `follow=False` stops at a final link."""
        if "\0" in path:
            raise ToolError("a path cannot contain a NUL character.")
        joined = self.root / (os.path.expanduser(path) if path.startswith("~/") else path)
        if not follow and joined.name not in ("", ".."):
            return Path(os.path.realpath(joined.parent)) / joined.name
        return Path(os.path.realpath(joined))

    def contains(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in (self.root, *self.added))

    def resolve(self, path: str, *, follow: bool = True) -> Path:
        """Like `locate`, but refuses whatever lies outside."""
        located = self.locate(path, follow=follow)
        if not self.contains(located):
            raise ToolError(f"{path} is outside the project. Use a path relative to the project folder.")
        return located

    def show(self, path: Path) -> str:
        """The path as the model and the user read it."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()
