"""Tools whose code is not ours: a program's, the user's, an MCP server's. We cannot see what they do."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agentcli.decorator import Mark, mark_of
from agentcli.errors import ToolError, UsageError
from agentcli.events import Answer, Approval, Channel
from agentcli.messages import Json, Result, ToolSpec
from agentcli.policy import secrets
from agentcli.policy.intents import ExternalAction
from agentcli.tools.tool import Tool

_ONE_LINE = 76


@dataclass(frozen=True, kw_only=True)
class ExternalTool(Tool):
    """A call asks like a command, with a snapshot around it. `function` checks the arguments and gives them back."""

    described: ToolSpec
    perform: Callable[[Json, Channel], Awaitable[Result]]
    readonly: bool = False  # by its own word, so it still asks; but plan mode allows it

    @property
    def name(self) -> str:
        return self.described.name

    @cached_property
    def spec(self) -> ToolSpec:
        return self.described

    def checked(self, arguments: Json) -> Json:
        checked: Json = self.function(arguments)
        return checked

    def __call__(self, ctx: Any, /, **arguments: Any) -> ExternalAction:
        checked = self.checked(arguments)
        shown = _shown(checked)
        if secrets.has_mask(shown):
            raise ToolError("the arguments hold a masked secret, which would replace the real one.")

        async def perform(answer: Answer, channel: Channel) -> Result:
            return await self.perform(checked, channel)

        approval = Approval(f"Call {self.name}?", shown, rule=self.name, for_model=True)
        return ExternalAction(approval, perform, changes_nothing=self.readonly, watched=not self.readonly)


def _shown(arguments: Json) -> str:
    """`x=4, y="a"`, or a line for each where that is long."""
    parts = [
        f"{name if name.isidentifier() else json.dumps(name)}={json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    ]
    line = ", ".join(parts)
    return line if len(line) <= _ONE_LINE else "\n".join(parts)


def from_function(function: Callable[..., Any]) -> ExternalTool:
    """One that runs in this process."""
    if not inspect.getdoc(function):
        raise UsageError(
            f"The tool {function.__name__} needs a docstring, which tells the model what it does."
        )
    typed, readonly = Tool(function), (mark_of(function) or Mark()).readonly

    async def perform(arguments: Json, channel: Channel) -> Result:
        given = await asyncio.to_thread(function, **arguments)
        return as_result(await given if inspect.isawaitable(given) else given, acted=not readonly)

    return ExternalTool(typed.checked, described=typed.spec, perform=perform, readonly=readonly)


def as_result(value: object, *, acted: bool) -> Result:
    text = (
        value
        if isinstance(value, str)
        else ""
        if value is None
        else json.dumps(value, default=str, ensure_ascii=False)
    )
    return Result(text or "(no output)", summary=text.strip().partition("\n")[0][:80] or "done", acted=acted)
