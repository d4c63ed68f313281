"""The registry: every tool, by name and by group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from agentcli.errors import ToolError
from agentcli.messages import ToolSpec
from agentcli.tools import core, plan
from agentcli.tools.tool import Tool

CORE = "core"


@dataclass(frozen=True)
class Group:
    name: str
    hint: str  # what the catalogue says of it; every word is paid for in every chat
    tools: tuple[Tool, ...]


BUILT_IN = (Group(CORE, "", core.TOOLS), Group("plan", "", plan.TOOLS))


class Toolbox:
    def __init__(self, groups: Sequence[Group] = BUILT_IN) -> None:
        self.groups = {group.name: group for group in groups}
        self._tools = {tool.name: tool for group in groups for tool in group.tools}

    def find(self, name: str) -> Tool:
        """Any tool, whether its group is declared or not."""
        if name in self._tools:
            return self._tools[name]
        nearest = get_close_matches(name, list(self._tools), n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {self._names(CORE)}."
        raise ToolError(f"there is no tool named {name[:60]}. {advice}")

    def group(self, name: str) -> Group:
        if name not in self.groups:
            raise ToolError(
                f"there is no tool group named {name[:60]}. The groups are: {', '.join(self.groups)}."
            )
        return self.groups[name]

    def declared(self, groups: Iterable[str]) -> list[ToolSpec]:
        """The core tools, then each group in the order it was loaded, so that the list only grows at its end."""
        names = dict.fromkeys((CORE, *groups))
        return [self._spec(tool) for name in names if name in self.groups for tool in self.groups[name].tools]

    def _spec(self, tool: Tool) -> ToolSpec:
        if tool.name != "load_tools":
            return tool.spec
        others = (group for group in self.groups.values() if group.name != CORE)
        catalogue = ", ".join(
            f"{group.name} ({group.hint})" if group.hint else group.name for group in others
        )
        return replace(tool.spec, description=f"{tool.spec.description} {catalogue or 'none'}.")

    def _names(self, group: str) -> str:
        return ", ".join(tool.name for tool in self.groups[group].tools)
