"""One line of a chat's log, to and from JSON. The names here are a stored format: never change one.

A field of the wrong type is read as if it were missing, so it costs the entry only if that cannot do without it.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from agentcli import json_values
from agentcli.messages import (
    AssistantMessage,
    Call,
    Compacted,
    GroupLoaded,
    Item,
    Json,
    Message,
    Note,
    Opening,
    Result,
    Rewound,
    ToolMessage,
    Usage,
    UserMessage,
)

_TYPES: dict[str, type[Item]] = {
    "opening": Opening,
    "user": UserMessage,
    "assistant": AssistantMessage,
    "tool": ToolMessage,
    "note": Note,
    "compacted": Compacted,
    "group": GroupLoaded,
    "rewound": Rewound,
}
_NAMES: dict[type, str] = {kind: name for name, kind in _TYPES.items()}
_CALL_ID = re.compile(r"[A-Za-z0-9]{9}")
_LARGEST_NUMBER = 10**10  # of tokens, or of seconds since 1970


class Entry(NamedTuple):
    id: str
    parent: str | None
    time: float
    item: Item


class _Unread(Sequence[Message]):
    """A compaction's messages, built on first use. Only the latest is needed, and all are half of a long log."""

    def __init__(self, records: list[Any]) -> None:
        self._records = records

    @cached_property
    def _messages(self) -> tuple[Message, ...]:
        return tuple(item for item in map(_item, self._records) if isinstance(item, Message))

    def __getitem__(self, index: Any) -> Any:
        return self._messages[index]

    def __len__(self) -> int:
        return len(self._messages)

    def __eq__(self, other: object) -> bool:
        return other == self._messages

    __hash__ = None  # type: ignore[assignment]


def encode(entry: Entry) -> Json:
    head = {"id": entry.id, "parent": entry.parent, "time": entry.time}
    return head | _plain(entry.item)  # type: ignore[no-any-return]


def decode(record: Json) -> Entry | None:
    """The entry, or None for a record that is not one."""
    entry_id, parent, time = record.get("id"), record.get("parent", ""), record.get("time")
    if not isinstance(entry_id, str) or (item := _item(record)) is None:
        return None
    if not (isinstance(time, (float, int)) and 0 <= time < _LARGEST_NUMBER):
        time = 0
    return Entry(entry_id, parent if parent is None or isinstance(parent, str) else "", time, item)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | _Unread):
        return [_plain(part) for part in value]
    if not is_dataclass(value):
        return value
    pairs = ((field, getattr(value, field.name)) for field in fields(value))
    return ({"type": _NAMES[type(value)]} if type(value) in _NAMES else {}) | {
        field.name: _plain(part)
        for field, part in pairs
        if part != field.default and not (part == {} and field.default_factory is not MISSING)
    }


def _item(record: Any) -> Item | None:
    name = record.get("type") if isinstance(record, dict) else None
    if not isinstance(name, str) or name not in _TYPES or (name == "note" and not record.get("text")):
        return None
    item: Item | None = _build(_TYPES[name], record)
    return item


def _build(kind: type, record: Any) -> Any:
    """None if it lacks a field that has no default. A long chat spends its loading time here."""
    if not isinstance(record, dict):
        return None
    readers, values = _READERS[kind], {}
    for name, value in record.items():
        if (reader := readers.get(name)) is None:
            continue
        if reader is type(value) or (type(reader) is not type and (value := reader(value)) is not None):
            values[name] = value
    try:
        return kind(**values)
    except TypeError:
        return None


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and 0 <= value < _LARGEST_NUMBER else None


def _texts(value: Any) -> tuple[str, ...] | None:
    return tuple(text for text in value if isinstance(text, str)) if isinstance(value, list) else None


def _named_texts(value: Any) -> dict[str, str] | None:
    if not isinstance(value, dict):
        return None
    return {name: text for name, text in value.items() if isinstance(text, str)}


def _arguments(value: Any) -> Json:
    return value if isinstance(value, dict) and not json_values.problem_with(value) else {}


def _calls(value: Any) -> tuple[Call, ...] | None:
    if not isinstance(value, list):
        return None
    return tuple({call.id: call for record in value if (call := _build(Call, record))}.values())


def _messages(value: Any) -> Sequence[Message] | None:
    return _Unread(value) if isinstance(value, list) else None


def _call_id(value: Any) -> str:
    """One that a template would refuse gets a stand-in, the same in the call and in its result."""
    if isinstance(value, str) and _CALL_ID.fullmatch(value):
        return value
    return f"{zlib.crc32(ascii(value).encode()):09x}"


def _reasoning_field(value: Any) -> str | None:
    """It becomes a key of the request's message, where it must not pass for `role` or `content`."""
    return value if isinstance(value, str) and value.startswith(("reasoning", "thinking", "inline")) else None


# A type, for a value that is taken as it is; or a function that gives the value, or None for a bad one.
_Reader = type | Callable[[Any], Any]
_BY_NAME: dict[str, _Reader] = {"id": _call_id, "call_id": _call_id, "reasoning_field": _reasoning_field}
_BY_ANNOTATION: dict[Any, _Reader] = {
    str: str,
    str | None: str,
    bool: bool,
    bool | None: bool,
    int: _count,
    tuple[str, ...]: _texts,
    dict[str, str]: _named_texts,
    Json: _arguments,
    tuple[Call, ...]: _calls,
    Sequence[Message]: _messages,
    Result: partial(_build, Result),
    Usage | None: partial(_build, Usage),
}
_READERS: dict[type, dict[str, _Reader]] = {
    kind: {field.name: _BY_NAME.get(field.name) or _BY_ANNOTATION[field.type] for field in fields(kind)}
    for kind in (*_TYPES.values(), Call, Result, Usage)
}
