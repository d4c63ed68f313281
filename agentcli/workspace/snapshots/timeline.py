"""Reading a journal: what each path should go back to, and whether only the agent has changed it since.

Rewinds and redos are steps like any other, so there is nothing to keep in step with the journal.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from agentcli.store.chat import Chat
from agentcli.workspace.project import Project
from agentcli.workspace.snapshots.journal import Step
from agentcli.workspace.snapshots.states import Change, State, is_cache

CHANGED_SINCE = "changed since, and not by this chat"
_CARRIED = "it may hold your edits, moved here from another file"
_UNSURE = "changed during or after a command that was cut off"


@dataclass
class Aim:
    target: State
    expected: State  # what the journal last knew
    doubt: str = ""  # why `expected` may hold somebody else's work
    precious: bool = False  # `target` is work that the user insisted on overwriting
    _doubts: dict[State, str] = field(default_factory=dict)  # of the states that it has been in

    def doubt_of(self, found: State) -> str:
        """Why what was found at the path may hold somebody else's work."""
        return self.doubt if found == self.expected else "" if found == self.target else CHANGED_SINCE

    def follow(self, change: Change, step: Step) -> None:
        self.doubt = self._doubts[change.before] = self.doubt_of(change.before)
        if change.after == self.target:
            self.doubt = ""
        elif step.kind in ("rewind", "redo"):
            # A redo may bring back the user's own version, from before anything that we followed.
            self.doubt = self._doubts.get(change.after, CHANGED_SINCE if step.kind == "redo" else "")
        elif change.unsure:
            self.doubt = _UNSURE
        self.expected = change.after


def since(steps: Sequence[Step], chat: Chat, message: str) -> Sequence[Step]:
    """The steps since a message was sent, with those of branches that the chat has left."""
    later = chat.logged_since(message)
    return steps[next((at for at, step in enumerate(steps) if step.message in later), len(steps)) :]


def aims(steps: Iterable[Step], project: Project) -> dict[str, Aim]:
    """What takes these steps back."""
    found: dict[str, Aim] = {}
    theirs: set[str] = set()  # digests of contents that may be somebody else's work
    for step in steps:
        changes = [(c, found.setdefault(c.path, Aim(c.before, c.before))) for c in _changes(step, project)]
        taken = [c for c, aim in changes if c.before.kind == "file" and aim.doubt_of(c.before)]
        theirs.update(change.before.data for change in taken)
        # Their file may have been moved, and edited on the way, to any path that this command wrote.
        moved = step.kind == "command" and any(change.after.kind != "file" for change in taken)
        for change, aim in changes:
            aim.follow(change, step)
            copied = change.after.data in theirs
            if (moved or copied) and change.after.kind == "file" and change.after != aim.target:
                aim.doubt = aim.doubt or _CARRIED
    for aim in found.values():
        if aim.expected.kind == "file" and aim.expected.data in theirs:
            aim.doubt = aim.doubt or _CARRIED
    return {path: aim for path, aim in found.items() if aim.target != aim.expected}


def redo_aims(step: Step, project: Project) -> dict[str, Aim]:
    return {c.path: Aim(c.before, c.after, precious=c.unsure) for c in _changes(step, project)}


def last_rewind(steps: Iterable[Step]) -> Step | None:
    """What /redo takes back."""
    stack: list[Step] = []
    previous = None
    for step in steps:
        if step.kind == "rewind":
            if previous and previous.kind == "rewind" and (joined := _joined(stack[-1], step)):
                stack[-1] = joined
            else:
                stack.append(step)
        elif step.kind == "redo":
            if step.complete:
                stack = [rewind for rewind in stack if rewind.id != step.target]
            if step.forced:  # what it overwrote must be within reach too
                stack.append(replace(step, changes=_overwritten(step)))
        previous = step
    return stack[-1] if stack else None


def files_by_message(steps: Sequence[Step], chat: Chat, project: Project) -> list[list[str]]:
    """For each message of the user's, the files changed between it and the next."""
    messages = [entry.id for entry in chat.user_entries]
    starts = [len(steps) - len(since(steps, chat, message)) for message in messages]
    listed = []
    for message, (start, end) in zip(messages, pairwise([*starts, len(steps)]), strict=True):
        part = steps[start:end]
        # What an abandoned message changed counts only while it is still there.
        standing = aims(part, project)
        work = [step for step in part if step.kind in ("edit", "command")]
        made = [
            c
            for step in work
            for c in _changes(step, project)
            if step.message == message or c.path in standing
        ]
        listed.append(worth_naming(made))
    return listed


def worth_naming(changes: Sequence[Change]) -> list[str]:
    """Their paths, without caches, or folders that only came or went with the files in them."""
    parents = {change.path.rpartition("/")[0] for change in changes}
    implied = {
        c.path for c in changes if c.path in parents and {c.before.kind, c.after.kind} == {"absent", "folder"}
    }
    return sorted({change.path for change in changes if not is_cache(change.path)} - implied)


def _changes(step: Step, project: Project) -> Iterator[Change]:
    """With the paths that they have now: a chat can be resumed in another folder."""
    moved = step.root != str(project.root)
    for change in step.changes:
        yield change._replace(path=project.show(Path(step.root, change.path))) if moved else change


def _overwritten(step: Step) -> list[Change]:
    """What the user insisted on, with whatever it brought into a folder at that path."""
    insisted = {Path(change.path) for change in step.changes if change.unsure}
    return [c for c in step.changes if c.unsure or not insisted.isdisjoint(Path(c.path).parents)]


def _joined(first: Step, second: Step) -> Step | None:
    """One rewind, when the second only finished the first."""
    if first.complete or not second.changes or (first.target, first.root) != (second.target, second.root):
        return None
    joined = {change.path: change for change in first.changes}
    for change in second.changes:
        earlier = joined.get(change.path)
        if earlier and earlier.after != change.before:
            return None
        joined[change.path] = change._replace(before=earlier.before) if earlier else change
    return replace(second, changes=list(joined.values()), head=first.head or second.head)
