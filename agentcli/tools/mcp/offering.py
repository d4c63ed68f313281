"""A server's tools as our own. Of more than the window holds, some are declared and the rest can be found."""

import asyncio
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from mcp import types

from agentcli import tokens
from agentcli.errors import ToolError
from agentcli.events import Answer, Channel
from agentcli.messages import Json, Result, ToolSpec
from agentcli.model.protocols.native import declaration
from agentcli.policy.intents import Act, Deed
from agentcli.tools.mcp import arguments, naming, results
from agentcli.tools.mcp.server import Server
from agentcli.tools.mcp.shapes import Shape, shortened
from agentcli.tools.outside import OutsideTool
from agentcli.tools.tool import Tool
from agentcli.tools.workbench import Workbench

_DESCRIPTION_TOKENS = 80
_MOST_FOUND = 5
_NAMES_TOKENS = 400


@dataclass(frozen=True, kw_only=True)
class McpTool(OutsideTool):
    """One whose `needs` is set is not declared, though a call to it works."""

    @cached_property
    def is_usable(self) -> bool:
        return not self.needs

    def __call__(self, bench: Workbench, /, **given: Any) -> Deed:
        deed = super().__call__(bench, **given)
        model = bench.chat.link.current if bench.chat else None
        show = partial(results.shown, tokens=bench.result_tokens, sees=bool(model and model.info.vision))

        async def perform(answer: Answer, channel: Channel) -> Result:
            return await asyncio.to_thread(show, await deed.perform(answer, channel))

        return replace(deed, perform=perform)


class Offer:
    def __init__(self, server: Server) -> None:
        self.listed = server.tools or []
        self._group = server.name
        # Names that are safe as they stand come first, so that they never lose their place to a mended one.
        names: dict[str, str] = {}
        for listed in sorted(self.listed, key=lambda tool: not re.fullmatch(r"[\w-]+", tool.name, re.ASCII)):
            names[naming.for_tool(server.name, listed.name, names)] = listed.name
        ours = {theirs: name for name, theirs in names.items()}
        self._tools = {ours[each.name]: _tool(server, ours[each.name], each) for each in self.listed}
        self._costs = {name: _cost(tool.spec) for name, tool in self._tools.items()}
        self._finder = self._make_finder(naming.for_tool(server.name, "find_tools", names))
        self._wanted = list(self._tools)  # in the order in which they get room
        self._room = self.cost = sum(self._costs.values())

    def within(self, room: int) -> dict[str, Tool]:
        """Every tool. Those that are declared take at most `room` tokens, or the finder's if that is more."""
        self._room = room
        if self.cost <= room:
            return {**self._tools}
        declared, finder = self._fitting(), self._finder
        return {finder.name: finder} | {
            name: tool if name in declared else replace(tool, needs=finder.name)
            for name, tool in self._tools.items()
        }

    def _fitting(self) -> set[str]:
        left, chosen = self._room - _cost(self._finder.spec), set()
        for name in self._wanted:
            if self._costs[name] <= left:
                left -= self._costs[name]
                chosen.add(name)
        return chosen

    def _make_finder(self, name: str) -> Tool:
        def find(bench: Workbench, query: str) -> Act:
            async def bring(channel: Channel) -> Result:
                toolbox = bench.session.toolbox
                result = self._bring_forward(query, toolbox.is_off)
                await toolbox.start(self._group, channel)
                return result

            return Act(bring)

        find.__name__ = name
        find.__doc__ = f"Get more of the {len(self._tools)} tools of {self._group}, by a name or a few words."
        return Tool(find, self._group)

    def _bring_forward(self, query: str, is_off: Callable[[str], bool]) -> Result:
        words = set(re.findall(r"[^\W_]{2,}", query.lower().replace(f"{self._group.lower()}__", "")))

        def fit(name: str) -> int:
            own, about = name.partition("__")[2].lower(), self._tools[name].spec.description.lower()
            return sum(3 * (word in own) + (word in about) for word in words)

        known = [name for name in self._tools if not is_off(name)]
        found = sorted(filter(fit, known), key=lambda name: (-fit(name), len(name)))[:_MOST_FOUND]
        if not found:
            names = shortened(", ".join(name.partition("__")[2] for name in known), _NAMES_TOKENS)
            raise ToolError(f"no tool fits that. Ask for one of: {names}")
        self._wanted = list(dict.fromkeys([*found, *self._wanted]))
        declared = self._fitting()
        if not (brought := [name for name in found if name in declared]):
            raise ToolError(f"{found[0]} does not fit in this model's window. Tell the user so.")
        return Result(f"You can now call: {', '.join(brought)}.", summary=", ".join(brought))


def _tool(server: Server, name: str, listed: types.Tool) -> McpTool:
    schema = listed.input_schema
    about = shortened(listed.description or listed.title, _DESCRIPTION_TOKENS)
    readonly = bool(listed.annotations and listed.annotations.read_only_hint)

    def check(given: Json) -> Json:
        try:
            return arguments.checked(schema, given)
        except ToolError as error:
            raise ToolError(f"bad arguments ({error}). Call it as {tool.signature}.") from None

    async def perform(checked: Json, channel: Channel) -> Result:
        return results.of(await server.call(listed.name, checked, channel), acted=not readonly)

    spec = ToolSpec(name, about, Shape(schema, schema).as_parameters())
    tool = McpTool(check, server.name, described=spec, perform=perform, readonly=readonly)
    return tool


def _cost(spec: ToolSpec) -> int:
    return tokens.estimate(json.dumps(declaration(spec)))
