"""A command's Markdown file: optional front matter, then a prompt with places for arguments."""

import re
import shlex
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentcli.errors import UsageError
from agentcli.settings.schema import Mode
from agentcli.workspace import text

MAX_BYTES = 200_000
MODES: tuple[Mode, ...] = typing.get_args(Mode)  # from the strictest to the loosest

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_UNCLOSED = re.compile(r"\s*---[ \t]*\n[\w-]+:")
# Not YAML, but common in commands written for other agents: "description: Fix: all", "argument-hint: [a] [b]".
_LOOSE_VALUE = re.compile(r"^(description:(?= +\w)|argument-hint:) +(.*)$", re.MULTILINE)
_PLACE = re.compile(r"\$(?:ARGUMENTS\b|([1-9])(?!\d|[.,]\d))")


@dataclass(frozen=True)
class Template:
    prompt: str
    description: str = ""
    usage: str = ""
    mode: Mode | None = None
    tools: tuple[str, ...] = ()

    def filled(self, arguments: str = "", words: list[str] | None = None) -> str:
        """In one pass, so that a `$1` in an argument stays as it is. With no place for them, they follow."""
        if not _PLACE.search(self.prompt):
            return f"{self.prompt}\n\n{arguments}".strip()
        numbered = dict(enumerate(split(arguments) if words is None else words, 1))
        filled = _PLACE.sub(
            lambda place: numbered.get(int(place[1]), "") if place[1] else arguments, self.prompt
        )
        return filled.strip()


def split(arguments: str, *, strict: bool = False) -> list[str]:
    """Words, which quotes may join. A backslash is an ordinary character, as in Windows paths."""
    # No command takes this many words, and shlex is slow on a long piped text.
    lexer = shlex.shlex(arguments if strict else arguments[:20_000], posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        if strict:
            raise UsageError("A quote in the arguments is not closed.") from None
        return arguments.split(maxsplit=9)  # the apostrophe of "don't"


def shipped(name: str) -> Template:
    """A built-in command's prompt: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "commands" if (package / "commands").is_dir() else package.parent / "commands"
    return load(folder / f"{name}.md")


def load(path: Path) -> Template:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 1000} kB; shorten it")
        return _parse(text.read_text(path, MAX_BYTES))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} cannot be used: {error}.") from None


def _parse(content: str) -> Template:
    front = _FRONT_MATTER.match(content)
    if not front and _UNCLOSED.match(content):
        raise ValueError("its front matter does not end; close it with a line of ---")
    fields = _fields(front[1]) if front else {}
    if not (prompt := content[front.end() if front else 0 :].strip()):
        raise ValueError("it has no prompt; write one in it")
    mode, tools = fields.get("mode"), fields.get("tools") or []
    if mode is not None and mode not in MODES:
        raise ValueError(f"its mode must be one of {', '.join(MODES)}")
    tools = re.findall(r"[^,\s]+", tools) if isinstance(tools, str) else tools
    if not isinstance(tools, list) or not all(isinstance(name, str) for name in tools):
        raise ValueError("its tools must be a list of names, as in tools: [plan]")
    description = _one_line(fields.get("description")) or prompt.partition("\n")[0].lstrip("# ")[:70]
    return Template(prompt, description, _one_line(fields.get("argument-hint")), mode, tuple(tools))


def _fields(source: str) -> dict[Any, Any]:
    import yaml

    def quoted(loose: re.Match[str]) -> str:
        return "{} '{}'".format(loose[1], loose[2].replace("'", "''"))

    try:
        try:
            fields = yaml.safe_load(source)
        except yaml.YAMLError:
            fields = yaml.safe_load(_LOOSE_VALUE.sub(quoted, source))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 2}" if mark else ""
        raise ValueError(f"its front matter is not valid YAML{where}") from None
    if not isinstance(fields, dict | None):
        raise ValueError("its front matter must be lines of `key: value`")
    return fields or {}


def _one_line(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):  # argument-hint: [file]
        value = f"[{', '.join(value)}]"
    return " ".join(str(value).split())[:200] if isinstance(value, str | int | float) else ""
