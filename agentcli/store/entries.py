"""One line of a chat's log, to and from JSON. The names here are a stored format: never change one."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache
from typing import Any

from agentcli.messages import (
    AssistantMessage,
    Call,
    Compacted,
    GroupLoaded,
    Item,
    Json,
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
_NESTED: dict[str, Callable[[Any], Any]] = {
    "calls": lambda calls: tuple(_build(Call, call) for call in calls),
    "messages": lambda messages: tuple(_build(_TYPES[message["type"]], message) for message in messages),
    "result": lambda result: _build(Result, result),
    "usage": lambda usage: _build(Usage, usage),
}


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    parent: str | None
    time: float
    item: Item


def encode(entry: Entry) -> Json:
    head = {"id": entry.id, "parent": entry.parent, "time": entry.time}
    return head | _plain(entry.item)  # type: ignore[no-any-return]


def decode(record: Json) -> Entry | None:
    """The entry, or None for a record that is not one."""
    try:
        return Entry(record["id"], record["parent"], record["time"], _build(_TYPES[record["type"]], record))
    except (KeyError, TypeError, AttributeError):
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    if not is_dataclass(value):
        return value
    pairs = ((field, getattr(value, field.name)) for field in fields(value))
    return ({"type": _NAMES[type(value)]} if type(value) in _NAMES else {}) | {
        field.name: _plain(part)
        for field, part in pairs
        if part != field.default and not (part == {} and field.default_factory is not MISSING)
    }


@cache
def _field_names(kind: type) -> frozenset[str]:
    return frozenset(field.name for field in fields(kind))


def _build(kind: type, record: Json) -> Any:
    known = _field_names(kind)
    return kind(**{name: _restore(name, value) for name, value in record.items() if name in known})


def _restore(name: str, value: Any) -> Any:
    if name in _NESTED:
        return _NESTED[name](value)
    return tuple(value) if isinstance(value, list) else value
