"""The built-in groups. A tool's module is imported only when it is declared or called."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from agentcli.tools.tool import Tool

CORE = "core"


@dataclass(frozen=True)
class Group:
    name: str
    hint: str  # what the catalogue says of it; every word is paid for in every chat
    names: tuple[str, ...]
    load: Callable[[str], Tool]
    cue: str = ""  # a regular expression: a message that matches it calls for the group


def _built_in(name: str, hint: str, cue: str = "", /, **modules: str) -> Group:
    def load(tool: str) -> Tool:
        found: Tool = getattr(import_module(f"agentcli.tools.{modules[tool]}"), tool)
        return found

    return Group(name, hint, tuple(modules), load, cue)


BUILT_IN = (
    _built_in(
        CORE,
        "",
        read_file="core.reading",
        write_file="core.writing",
        edit_file="core.writing",
        grep="core.searching",
        list_files="core.searching",
        run_command="core.commands",
        todo="core.organising",
        load_tools="core.organising",
    ),
    _built_in("plan", "", enter_plan="plan", present_plan="plan"),
)
