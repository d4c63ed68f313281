"""The forms that one call takes, and a reader for each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agentcli.messages import Call, Json
from agentcli.model import literals, tool_names
from agentcli.model.literals import Cursor, Unreadable
from agentcli.model.written_calls import elements
from agentcli.model.written_calls.markup import CLOSE, FUNCTION, FUNCTION_END, GAP, HARMONY, KEYWORD, NAME

_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input")
_ENVELOPES = ("tool_calls", "tool_call", "function_call", "function")
_LABELS = {"id", "type", "index"}

_PYTHON = re.compile(rf"{GAP}(?P<printed>print\()?(?P<name>{NAME})(?=\()")
_SPARE_BRACES = re.compile(r"(?:\s{0,2}\}){1,3}")
_REST_OF_A_STRING = re.compile(r"[^\n<{\[]{0,200}[\"']\s{0,4}[})]|[\"']|\\")


class OnlyData(Unreadable):
    """Whole JSON that is not a call."""


@dataclass(frozen=True)
class Source:
    """The text being read, and what is known about it."""

    cursor: Cursor
    schemas: dict[str, Json]  # each declared tool's parameters
    cut_off: bool
    tagged: bool


@dataclass(frozen=True)
class Family:
    start: re.Pattern[str]
    read: Callable[[Source, re.Match[str]], list[Call]]


def _elements(source: Source, start: re.Match[str]) -> list[Call]:
    if source.cursor.text[start.end() : start.end() + 40].lstrip().startswith("{"):  # Llama
        return _named_object(source, start)
    schemas = source.schemas.get(tool_names.resolved(start["name"], {}, source.schemas)[0], {})
    return [Call(start["name"], elements.arguments(source.cursor, schemas, cut_off=source.cut_off))]


def _named_object(source: Source, start: re.Match[str]) -> list[Call]:
    return [Call(start["name"], _object(_json(source.cursor), source.cursor))]


def _without_arguments(source: Source, start: re.Match[str]) -> list[Call]:
    return [Call(start["name"], {})]


def _python(source: Source, start: re.Match[str]) -> list[Call]:
    cursor, calls = source.cursor, []
    while found := cursor.take(_PYTHON):
        calls.append(Call(found["name"], cursor.keywords()))
        if found["printed"] and not cursor.skip(")"):
            raise Unreadable(") is missing", cursor.at)
        if not (start["list"] and cursor.skip(",")):
            break
    if not calls or (start["list"] and not cursor.skip("]") and cursor.peek() not in ("", "<")):
        raise Unreadable("] is missing", cursor.at)
    return calls


def _gemma(source: Source, start: re.Match[str]) -> list[Call]:
    if source.cursor.peek() == "(":
        return [Call(start["name"], source.cursor.keywords())]
    return _named_object(source, start)


def _whole_call(source: Source, start: re.Match[str]) -> list[Call]:
    return _calls_in(_json(source.cursor), source)


def _json(cursor: Cursor) -> Any:
    value = cursor.value()
    cursor.take(_SPARE_BRACES)
    if cursor.take(_REST_OF_A_STRING):  # so a bare quote ended the string, and the object, too early
        raise Unreadable("a quote is not escaped", cursor.at)
    return value


def _object(value: Any, cursor: Cursor) -> Json:
    if isinstance(value, str):
        try:
            value = literals.whole(value or "{}")
        except Unreadable:
            raise Unreadable("the arguments are not JSON", cursor.at) from None
    if not isinstance(value, dict | None):
        raise Unreadable("the arguments are not an object", cursor.at)
    return value or {}


def _calls_in(value: Any, source: Source) -> list[Call]:
    if isinstance(value, list) and value:
        return [call for item in value for call in _calls_in(item, source)]
    fields = value if isinstance(value, dict) else {}
    if envelope := next((key for key in _ENVELOPES if isinstance(fields.get(key), dict | list)), None):
        return _calls_in(fields[envelope], source)
    named = next((key for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)
    given = next((key for key in _ARGUMENT_KEYS if key in fields), None)
    rest = {key: item for key, item in fields.items() if key not in (named, given, *_LABELS)}
    arguments = _object(fields[given], source.cursor) if given else {}
    is_data = rest or not given or "properties" in arguments  # the last is a tool's definition
    if not named or rest.keys() & arguments.keys() or (is_data and not source.tagged):
        raise OnlyData("the name or the arguments are missing", source.cursor.at)
    return [Call(fields[named], arguments | rest)]


def _family(start: str, read: Callable[[Source, re.Match[str]], list[Call]]) -> Family:
    return Family(re.compile(start), read)


_SEPARATOR = r"(?:<[|｜]tool[▁_](?:sep|call[▁_]argument[▁_]begin)[|｜]>|\[ARGS\])"
_ID = r"(?::\d{1,6}|\[CALL_ID\]\w{1,40})?"
# The first whose start fits reads the call.
FAMILIES = {
    "Qwen XML, Llama <function>, MiniMax, DSML, <invoke>": _family(FUNCTION, _elements),
    "harmony": _family(rf"{HARMONY}(?P<name>{NAME})[^{{\n]{{0,80}}{GAP}(?=\{{)", _named_object),
    "Gemma 4, FunctionGemma": _family(rf"call:(?:{NAME}:)?(?P<name>{NAME})(?=[{{(])", _gemma),
    "GLM": _family(rf"(?P<name>{NAME})(?={GAP}<arg_key>)", _elements),
    "Mistral, DeepSeek, Kimi": _family(
        rf"(?:function{_SEPARATOR})?(?P<name>{NAME}){_ID}{GAP}{_SEPARATOR}?{GAP}(?:```(?:json)?{GAP})?(?=\{{)",
        _named_object,
    ),
    "Python": _family(rf"(?P<list>\[)?(?={GAP}(?:print\()?{NAME}(?:{KEYWORD}|\(\)))", _python),
    "Hermes, LM Studio, Llama, bare JSON": _family(rf"(?=(?:\[{GAP})?\{{)", _whole_call),
    "a name alone": _family(rf"(?P<name>{NAME})(?={GAP}(?:{CLOSE}|{FUNCTION_END}))", _without_arguments),
}
