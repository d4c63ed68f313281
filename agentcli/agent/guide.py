"""Leading the weakest models through a turn: narrowing each step, then asking for a file's text apart."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agentcli.agent import writing
from agentcli.agent.session import Session
from agentcli.events import Channel
from agentcli.messages import Call, Result, ToolSpec, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Reply
from agentcli.model.protocols.forced_json import ANSWER
from agentcli.workspace.listing import survey

_MAX_PATHS = 200  # a longer list makes the grammar slow
_QUESTION = re.compile(
    r"\s*(what|which|who|where|when|why|how|is|are|does|do|did|explain|describe|tell me)\b", re.I
)


class Guide:
    def __init__(self, session: Session, model: Model, message: UserMessage) -> None:
        self._session = session
        self._model = model
        self._task = message.text
        self._has_its_answer = bool(_QUESTION.match(message.text) and message.seen)
        self._done: list[tuple[Call, Result]] = []

    def record(self, call: Call, result: Result) -> None:
        self._done.append((call, result))

    def choices(self, tools: Sequence[ToolSpec]) -> Mapping[str, Mapping[str, Sequence[str]]]:
        """Only real files can be named, and what was just done cannot be done again."""
        if self._has_its_answer:  # left to choose, the model searches for what is in front of it
            return {ANSWER: {}}
        project = self._session.project
        listing = survey(project.root, project, limit=_MAX_PATHS)
        choices: dict[str, Mapping[str, Sequence[str]]] = {tool.name: {} for tool in tools} | {ANSWER: {}}
        if not listing.complete:
            return choices
        written = {path for _, result in self._done for path in result.changed}
        read = {path for _, result in self._done for path in result.seen}
        for action, used in (("read_file", read), ("edit_file", written)):
            if paths := [path for path in listing.paths if path not in used]:
                choices[action] = {"path": paths}
            else:
                del choices[action]
        return choices

    async def complete(self, reply: Reply, channel: Channel) -> Reply:
        """Fill in a step that names a file to write and does not say what goes into it."""
        calls = [await self._complete(call, channel) for call in reply.message.calls]
        return replace(reply, message=replace(reply.message, calls=tuple(calls)))

    async def _complete(self, call: Call, channel: Channel) -> Call:
        if call.name not in ("write_file", "edit_file") or set(call.arguments) != {"path"}:
            return call
        bench = self._session.workbench()
        return await writing.write(call, self._task, bench, self._model, channel)
