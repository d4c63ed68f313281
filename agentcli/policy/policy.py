"""Deciding whether an intent runs, asks or is refused."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agentcli.policy.intents import Change, Command, Deed, Intent
from agentcli.settings.folders import Folders
from agentcli.settings.schema import Mode, Settings
from agentcli.workspace.project import Project

_GUARDED_FOLDERS = {".git", ".agentcli"}


@dataclass(frozen=True)
class Decision:
    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""
    flag: str = ""  # what would allow it in a script


class Policy:
    def __init__(self, project: Project, settings: Settings, folders: Folders) -> None:
        self.mode: Mode = settings.mode
        self._project = project
        self._settings = settings
        self._folders = folders

    def decide(self, intent: Intent) -> Decision:
        if not isinstance(intent, Change | Command | Deed):
            return Decision("allow")
        if self.mode == "plan":
            return Decision("deny", "nothing may change in plan mode")
        if isinstance(intent, Change) and any(self._is_guarded(file.path) for file in intent.files):
            return Decision("ask", "this changes git's or the agent's own files")
        if self._settings.yes or (isinstance(intent, Change) and self.mode in ("edit", "auto")):
            return Decision("allow")
        return Decision("ask", flag="--mode edit or --yes" if isinstance(intent, Change) else "--yes")

    def _is_guarded(self, path: Path) -> bool:
        named = _GUARDED_FOLDERS & {part.lower() for part in Path(self._project.show(path)).parts}
        return bool(named) or any(
            path.is_relative_to(own) for own in (self._folders.config, self._folders.data)
        )
