"""What a tool wants done. Policy judges these, not tool names, and only the dispatcher carries them out."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from agentcli.events import Answer, Approval, Channel
from agentcli.messages import Result
from agentcli.workspace.changes import FileChange


@dataclass(frozen=True)
class Read:
    """Look at a file or under a folder. `perform` runs in a thread once it is allowed."""

    path: Path
    perform: Callable[[], Result]


@dataclass(frozen=True)
class Change:
    """Write files, all or none. `result` is what to report once they are written."""

    files: tuple[FileChange, ...]
    result: Result


@dataclass(frozen=True)
class Command:
    """Run a line in the shell."""

    text: str
    timeout: float


@dataclass(frozen=True)
class Act:
    """Something that touches only the chat, such as its task list."""

    perform: Callable[[Channel], Awaitable[Result]]


@dataclass(frozen=True)
class Deed:
    """Something that our own code does beyond the chat, such as a commit. It asks, and plan mode refuses it."""

    approval: Approval
    perform: Callable[[Answer, Channel], Awaitable[Result]]
    like_command: str = ""  # rules on this command hold for it too


Intent = Read | Change | Command | Act | Deed
