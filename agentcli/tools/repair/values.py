"""Values of the wrong type. One that has no single reading is left for the tool to refuse."""

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

from agentcli.messages import Json
from agentcli.model import literals

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NOTHING = ("", "null", "none")
_CHOICES = {
    "content": "lines",
    "files_with_matches": "files",
    "py": "python",
    "python3": "python",
    "js": "javascript",
    "node": "javascript",
    "c++": "cpp",
    "tests": "test",
    "rename": "move",
    "remove": "delete",
    "kill": "stop",
    "navigate": "open",
}
_WORDS = ("args", "flags", "names")  # one string, split as a shell would
_SHELL = re.compile(r"(?:.*/)?(?:ba|z)?sh -l?c")
_OPERATOR = re.compile(r"\d?[|&;<>]+\d?")
_TASK_TEXT = ("content", "text", "step", "task", "title", "description")
_TASK_MARKS = {
    **dict.fromkeys(("completed", "complete", "done"), "[x] "),
    **dict.fromkeys(("in_progress", "in-progress", "doing"), "[>] "),
}


def typed(value: Any, name: str, schema: Json, choices: dict[str, str]) -> Any:
    """`choices` holds this tool's other words for each of its choices."""
    kind = "enum" if "enum" in schema else str(schema.get("type"))
    if name == "command" and kind == "string":
        return _command(value)
    if (
        name in _WORDS
        and kind == "string"
        and isinstance(value, list)
        and all(isinstance(word, str) for word in value)
    ):
        return value[0] if len(value) == 1 else shlex.join(value)
    if kind in ("boolean", "integer") and str(value).strip().lower() in _NOTHING:
        return None
    converted = _READERS[kind](value) if kind in _READERS else None
    if kind == "enum" and value not in schema["enum"]:
        word = str(value).strip().lower()
        meant = (word, *(own for own, words in choices.items() if word in words.split()), _CHOICES.get(word))
        converted = next((choice for choice in meant if choice in schema["enum"]), None)
    return value if converted is None else converted


def decoded(value: Any) -> Any:
    """A list or an object that was sent as a string."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    try:
        return literals.whole(value)
    except literals.Unreadable:
        return value


def integer(value: Any) -> int | None:
    found = re.fullmatch(r"\s*(-?\d{1,18})(?:\.0*)?\s*", str(value))
    return int(found[1]) if found else None


def with_json_content(arguments: Json) -> Json:
    """Servers that type values by their look turn a JSON file's text into an object."""
    content = arguments.get("content")
    if isinstance(content, dict | list) and str(arguments.get("path")).endswith(".json"):
        return arguments | {"content": json.dumps(content, indent=2, ensure_ascii=False) + "\n"}
    return arguments


def _command(value: Any) -> Any:
    words = decoded(value)
    if not (isinstance(words, list) and words and all(isinstance(word, str) for word in words)):
        return value
    if len(words) == 1 or (len(words) == 3 and _SHELL.fullmatch(" ".join(words[:2]))):
        return words[-1]
    # It could be a list of commands, or a line that was split at its spaces.
    unsure = " " in words[0] or any(_OPERATOR.fullmatch(word) for word in words)
    return value if unsure else shlex.join(words)


def _strings(value: Any) -> list[Any] | None:
    items = decoded(value)
    if isinstance(items, str):
        return [line for line in items.splitlines() if line.strip()]
    return [_task(item) for item in items] if isinstance(items, list) else None


def _task(item: Any) -> Any:
    if not isinstance(item, dict) or not (key := next((key for key in _TASK_TEXT if key in item), None)):
        return item
    done = item.get("done") is True or item.get("completed") is True
    return _TASK_MARKS.get("done" if done else str(item.get("status")).lower(), "") + str(item[key])


_READERS: dict[str, Callable[[Any], Any]] = {
    "boolean": lambda value: _BOOLEANS.get(str(value).strip().lower()),
    "integer": integer,
    "array": _strings,
}
