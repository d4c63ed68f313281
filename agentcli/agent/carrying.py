"""What code carries through a compaction, because a model's summary would lose it."""

from collections.abc import Sequence
from pathlib import Path

from agentcli import tokens
from agentcli.agent.budget import Budget
from agentcli.agent.view import Said, View
from agentcli.messages import Message, Note, UserMessage
from agentcli.tools import fitting
from agentcli.tools.core.organising import MARKS


def carried(view: View, tail: Sequence[Message], summary: str, budget: Budget, folder: Path) -> list[Message]:
    """The messages that stand for all but `tail`. What was done comes after the request, so it is not redone."""
    in_tail = sum(isinstance(message, UserMessage) for message in tail)
    said = view.said[: len(view.said) - in_tail]
    closed, in_hand = [s for s in said if s.state != "open"], [s for s in said if s.state == "open"]
    messages: list[Message] = []
    request = fitting.fit("\n\n".join(s.text for s in in_hand), budget.request, folder)
    if closed:
        room = max(budget.user_words - tokens.estimate(request) // 2, budget.user_words // 2)
        messages.append(Note(_earlier_words(closed, room, folder)))
    if in_hand:
        attached = fitting.fit(in_hand[0].attached, budget.tail, folder)
        messages.append(
            Note("\n\n".join(filter(None, (attached, f"The user's request, still in hand:\n{request}"))))
        )
    return [*messages, Note(_progress(view, summary, budget, folder))]


def _earlier_words(closed: list[Said], room: int, folder: Path) -> str:
    lines = [
        f"{number}. {said.text}" + (" [you were stopped]" if said.state == "stopped" else "")
        for number, said in enumerate(closed, 1)
    ]
    heading = "Earlier messages from the user. Their wishes still hold, but the work is done; do not redo it:"
    if tokens.fits("\n".join(lines), room):
        return "\n".join([heading, *lines])
    kept_at = fitting.save("\n".join(lines), folder)
    first = fitting.fit(lines[0], room * 2 // 3, folder)
    room -= tokens.estimate(first)
    start = len(lines)
    while start > 1 and tokens.fits(lines[start - 1], room if start < len(lines) else room * 2):
        start -= 1
        room -= tokens.estimate(lines[start])
    where = f"; read_file {kept_at.as_posix()} has them" if kept_at else ""
    gap = [f"[messages 2-{start} left out{where}]"] if start > 1 else []
    return "\n".join([heading, first, *gap, *lines[start:]])


def _progress(view: View, summary: str, budget: Budget, folder: Path) -> str:
    parts = [
        f"Already done, before this chat was compacted:\n{summary}" if summary else "This chat was compacted."
    ]
    if view.changed:
        parts.append("Files you changed:\n" + fitting.fit("\n".join(view.changed), budget.lists, folder))
    if view.tasks:
        tasks = "\n".join(f"{MARKS[task.state]} {task.text}" for task in view.tasks)
        parts.append("Your task list:\n" + fitting.fit(tasks, budget.lists * 2, folder))
    return "\n\n".join(parts)
