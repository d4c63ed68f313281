"""What a chat's log amounts to now: the messages the model sees, and what it knows."""

from agentcli.events import Task
from agentcli.messages import (
    AssistantMessage,
    GroupLoaded,
    Item,
    Message,
    Note,
    Opening,
    ToolMessage,
    UserMessage,
)
from agentcli.store.entries import Entry
from agentcli.tools.core.organising import parse_tasks


class View:
    """A fold over the branch, kept up as it grows, so that a step never walks the whole chat."""

    def __init__(self) -> None:
        self.opening: Opening | None = None
        self.messages: list[Message] = []
        self.groups: list[str] = []
        self.seen: dict[str, str] = {}
        self.instructions: dict[str, str] = {}  # the instruction files that the model has been given
        self.tasks: tuple[Task, ...] = ()
        self.planning = False  # what the model was last told
        self._folded = 0
        self._last: Entry | None = None
        self._proposed_tasks: dict[str, object] = {}

    def of(self, branch: list[Entry]) -> "View":
        """This view brought up to date, or a new one if the branch is no longer the one it followed."""
        follows = self._folded <= len(branch) and (not self._folded or branch[self._folded - 1] is self._last)
        view = self if follows else View()
        for entry in branch[view._folded :]:
            view._add(entry.item)
            view._last = entry
        view._folded = len(branch)
        return view

    def _add(self, item: Item) -> None:
        match item:
            case Opening():
                self.opening = item
                self.instructions |= item.instructions
                return
            case GroupLoaded(group):
                self.groups.append(group)
                return
            case UserMessage():
                self.seen |= item.seen
            case Note():
                self.planning = self.planning if item.planning is None else item.planning
                self.instructions |= item.instructions
            case AssistantMessage():
                self._proposed_tasks = {
                    c.id: c.arguments.get("items") for c in item.calls if c.name == "todo"
                }
            case ToolMessage():
                self.seen |= item.result.seen
                if item.result.ok and isinstance(items := self._proposed_tasks.get(item.call_id), list):
                    self.tasks = parse_tasks(items)
        self.messages.append(item)
