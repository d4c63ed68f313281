"""Receiving one reply: putting its chunks together, showing what may be shown, and noticing one that never ends."""

import json
import re
import time
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import Any

from agentcli.events import Drafting, Event, Progress, ReasoningDelta, TextDelta
from agentcli.messages import AssistantMessage, Call, Json, Usage
from agentcli.model import thinking
from agentcli.model.calls import CUT_OFF, parse_calls, without_copies
from agentcli.model.prompt import Reply
from agentcli.model.protocols.base import ReplyReader
from agentcli.model.written_calls import CallReader

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_AT_THE_LIMIT = ("length", "max_tokens", "model_length")
_MOST_TOKENS = 10**9
_BYTES_PER_TOKEN = 3.5

_MARKS = re.compile(r'\\.?|["{}]', re.DOTALL)

# A file may well repeat a line, so a call's arguments get more rope than prose.
_ENOUGH = {"content": 1500, "reasoning_content": 2500, "reasoning": 2500, "arguments": 8000}
_FEWEST_REPEATS = 6
_LONGEST_UNIT = 1500
_CHECK_EVERY = 200  # characters
_PROBE = 60
_ENOUGH_COPIES = 5  # calls in a row that the same reply has already made


class ReplyReceiver:
    def __init__(
        self, reader: ReplyReader, emit: Callable[[Event], None], quiet: str = "", *, repairs: bool = True
    ) -> None:
        self.stream = ChunkAssembler()
        self.first_token_at: float | None = None
        self._reader = reader
        self._emit = emit
        self._quiet = quiet
        self._repairs = repairs
        self._leaks = reader if repairs and isinstance(reader, CallReader) else None
        self._thoughts: CallReader | None = None  # reads the reasoning, while that lasts
        self._splitter = thinking.ThinkSplitter()
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._shown_reasoning: list[str] = []
        self._unshown = self._thought_bytes = 0
        self._has_acted = False
        self._written_first: bool | None = None  # whether a written call came before the first native one

    def feed(self, chunk: Json) -> None:
        # llama.cpp sends the template's own start of the reply, such as an empty thought, while it still reads.
        reading = bool(chunk.get("prompt_progress"))
        for event in self.stream.feed(chunk):
            if not reading and self.first_token_at is None:
                self.first_token_at = time.monotonic()
            for part in self._splitter.feed(event.text) if isinstance(event, TextDelta) else (event,):
                self._take(part)

    @property
    def thought_tokens(self) -> int:
        """Roughly, for as long as it has done nothing but think; after that, 0. A chunk is at least one."""
        acts = self._has_acted or (self._thoughts and self._thoughts.holding)
        return 0 if acts else max(int(self._thought_bytes / _BYTES_PER_TOKEN), len(self._reasoning))

    def finish(self) -> Reply:
        for part in self._splitter.finish():
            self._take(part)
        cut_off, reasoning = self.stream.cut_off, "".join(self._reasoning)
        last_thought = self._end_reasoning()
        rest, written = self._reader.finish(reasoning, cut_off=cut_off)
        self._show(rest)
        native = self._native_calls()
        written = without_copies(written, native)
        calls = written + native if self._written_first else native + written
        text = "".join(self._text)
        if self._leaks and (thought := self._leaks.thought) and (calls or text[thought:].strip()):
            reasoning, text = reasoning + text[:thought], text[thought:].lstrip()
        if last_thought and not (calls or text.strip() or cut_off):
            calls, reasoning = last_thought, "".join(self._shown_reasoning)
        message = AssistantMessage(
            text if cut_off else text.rstrip(),  # a continuation is joined on, so its last space matters
            tuple(calls),
            reasoning,
            (self.stream.reasoning_field or self._splitter.field) if reasoning else "",
            self.stream.usage,
        )
        return Reply(message, cut_off)

    def _native_calls(self) -> list[Call]:
        raws, cut_off = self.stream.calls, self.stream.cut_off
        # The last call of a cut-off reply never runs: some servers close its JSON for it.
        whole, last = (raws[:-1], raws[-1:]) if cut_off else (raws, [])
        repairs = self._repairs and not cut_off
        calls = [call for raw in whole for call in parse_calls(raw.name, raw.arguments, repairs=repairs)]
        return calls + [Call(raw.name or "unnamed", {}, problem=CUT_OFF) for raw in last]

    def _take(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self._take_text(event.text)
        elif isinstance(event, ReasoningDelta):
            self._take_reasoning(event.text)
        else:
            if isinstance(event, Drafting) and self._written_first is None:
                self._has_acted = True
                self._written_first = bool(self._leaks and self._leaks.holding)
            self._emit(event)

    def _take_text(self, text: str) -> None:
        if text.strip():
            self._has_acted = True
            self._end_reasoning()
        shown = self._reader.feed(text)
        self._show(shown)
        if self._quiet or (not shown and (not self._leaks or self._leaks.holding)):
            self._draft(text)

    def _take_reasoning(self, text: str) -> None:
        self._reasoning.append(text)
        self._thought_bytes += len(text.encode(errors="replace"))
        if self._leaks:
            self._thoughts = self._thoughts or self._leaks.for_reasoning()
        self._show_reasoning(self._thoughts.feed(text) if self._thoughts else text)
        if self._thoughts and self._thoughts.holding:
            self._draft(text)

    def _end_reasoning(self) -> list[Call]:
        """Shows what was held of the reasoning, and gives the calls that it ended with."""
        reader, self._thoughts = self._thoughts, None
        if reader is None:
            return []
        self._show_reasoning(reader.finish("", cut_off=self.stream.cut_off)[0])
        return reader.last_calls

    def _draft(self, text: str) -> None:
        self._unshown += len(text)
        self._emit(Drafting(self._quiet or "a call", self._unshown))

    def _show_reasoning(self, text: str) -> None:
        if text:
            self._shown_reasoning.append(text)
            self._emit(ReasoningDelta(text))

    def _show(self, text: str) -> None:
        if text:
            self._text.append(text)
            if not self._quiet:
                self._emit(TextDelta(text))


class RawCall:
    def __init__(self, index: int | None, call_id: str) -> None:
        self.index = index
        self.id = call_id
        self.name = ""
        self.size = 0
        self._pieces: list[str] = []
        self._braces = _Braces()

    def add(self, piece: str) -> None:
        self.size += len(piece)
        self._braces.follow(piece)
        if piece.isspace() and self._pieces and self._pieces[-1].rstrip().endswith("}"):
            self._pieces[-1] += piece  # so that the piece which ends the object stays the last
        elif piece:
            self._pieces.append(piece)

    @property
    def arguments(self) -> str:
        joined = "".join(self._pieces)
        if len(self._pieces) < 2 or not _is_whole(last := self._pieces[-1]) or _is_whole(joined):
            return joined
        # Some servers send all the arguments so far in each piece, or all of them again at the end.
        repeated = last.startswith(joined[: -len(last)]) or all(map(last.startswith, self._pieces))
        return last if repeated else joined

    def is_over_at(self, call_id: str, name: str, piece: str) -> bool:
        """Some servers number every call 0, or none at all: then a name after whole arguments starts the next."""
        if not name:
            return False
        if call_id and self.id not in ("", call_id):
            return True
        return not (name == self.name and piece.isspace()) and self._is_complete()

    def echoes(self, earlier: "RawCall") -> bool:
        """A server may close a call by sending its name, or all of it, once more."""
        if self.name != earlier.name or self.index != earlier.index or self.id not in ("", earlier.id):
            return False
        return not self.size or (bool(self.id) and self.arguments == earlier.arguments)

    def _is_complete(self) -> bool:
        """Asked at every piece by a server that repeats the name, so the whole is read only when it may be."""
        if not self._pieces or not (last := self._pieces[-1]).rstrip().endswith("}"):
            return False
        sent_again = last.startswith(self._pieces[0]) and _is_whole(last)
        return (self._braces.one_object or sent_again) and _is_whole(self.arguments)


class ChunkAssembler:
    """Feed it chunks; it yields what is new in each, and holds the whole."""

    def __init__(self) -> None:
        self.reasoning_field = ""
        self.finish_reason: str | None = None
        self.usage: Usage | None = None
        self.cache_reported = False
        self._calls: list[RawCall] = []
        self._latest: dict[tuple[str, int | None], RawCall] = {}  # by id and index, either or neither
        self._compared = 0  # how many calls there were at the last look for copies

    @property
    def calls(self) -> list[RawCall]:
        calls = [call for call in self._calls if call.name or call.arguments.strip() not in ("", "{}")]
        return calls[:1] + [call for earlier, call in pairwise(calls) if not call.echoes(earlier)]

    @property
    def cut_off(self) -> bool:
        return self.finish_reason in _AT_THE_LIMIT

    def ends_before_copies(self) -> bool:
        """Once its calls only go round in a circle, the reply is those that came before."""
        if len(self._calls) == self._compared:
            return False
        self._compared, whole = len(self._calls), self.calls[:-1]
        first_at = {(call.name, call.arguments): at for at, call in reversed(list(enumerate(whole)))}
        kept = whole[: max(first_at.values(), default=0) + 1]
        if len(whole) - len(kept) < _ENOUGH_COPIES:
            return False
        self._calls, self.finish_reason = kept, "tool_calls"
        return True

    def feed(self, chunk: Json) -> Iterator[TextDelta | ReasoningDelta | Drafting | Progress]:
        self._read_usage(chunk)
        if progress := _object(chunk.get("prompt_progress")):
            cached = _number(progress.get("cache"))
            done, total = _number(progress.get("processed")) - cached, _number(progress.get("total")) - cached
            yield Progress("Reading", max(done, 0), max(total, 0), "tokens")
        for choice in _objects(chunk.get("choices"))[:1]:
            self.finish_reason = _text(choice.get("finish_reason")) or self.finish_reason
            delta = _object(choice.get("delta"))
            if name := next((name for name in _REASONING_FIELDS if _text(delta.get(name))), None):
                self.reasoning_field = name
                yield ReasoningDelta(delta[name])
            content = delta.get("content")
            if text := _text(content) or "".join(_text(part.get("text")) for part in _objects(content)):
                yield TextDelta(text)
            for piece in _objects(delta.get("tool_calls") or delta.get("function_call")):
                call = self._add_to_call(piece)
                yield Drafting(call.name or "a call", call.size)

    def _add_to_call(self, piece: Json) -> RawCall:
        function = _object(piece.get("function")) or piece
        name, arguments = _text(function.get("name")), function.get("arguments")
        text = "" if not arguments else arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = self._call_for(piece.get("index"), _text(piece.get("id")), name, text)
        if name != call.name:  # some servers repeat the name, others send it in pieces
            call.name += name
        call.add(text)
        return call

    def _call_for(self, index: Any, call_id: str, name: str, text: str) -> RawCall:
        index = index if isinstance(index, int) else None
        earlier = self._latest.get((call_id, index)) or self._latest.get(("", index))
        if earlier and not earlier.is_over_at(call_id, name, text):
            return earlier
        call = RawCall(index, call_id)
        self._calls.append(call)
        self._latest |= dict.fromkeys(product((call_id, ""), (index, None)), call)
        return call

    def _read_usage(self, chunk: Json) -> None:
        usage, timings = _object(chunk.get("usage")), _object(chunk.get("timings"))
        if not usage:
            return
        cached = _object(usage.get("prompt_tokens_details")).get("cached_tokens", timings.get("cache_n"))
        self.cache_reported = cached is not None
        self.usage = Usage(
            _number(usage.get("prompt_tokens")), _number(usage.get("completion_tokens")), _number(cached)
        )


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _number(value: Any) -> int:
    return value if isinstance(value, int) and 0 <= value < _MOST_TOKENS else 0


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


class _Braces:
    """Counts those outside strings."""

    def __init__(self) -> None:
        self._depth = self._objects = 0
        self._quoted = self._escaping = False

    @property
    def one_object(self) -> bool:
        return self._objects == 1 and not self._depth and not self._quoted

    def follow(self, piece: str) -> None:
        for mark in _MARKS.findall("\\" * self._escaping + piece):
            self._escaping = mark == "\\"
            self._quoted ^= mark == '"'
            if mark in "{}" and not self._quoted:
                self._depth += 1 if mark == "{" else -1
                self._objects += not self._depth


def _is_whole(arguments: str) -> bool:
    if not arguments.rstrip().endswith("}"):
        return False
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return False
    return True


class RepeatDetector:
    def __init__(self, *, writing_a_file: bool) -> None:
        self._enough = _ENOUGH | ({"content": _ENOUGH["arguments"]} if writing_a_file else {})
        self._tails = dict.fromkeys(_ENOUGH, "")
        self._unchecked = 0

    def noticed_in(self, chunk: Json) -> bool:
        for name, text in _texts(chunk):
            self._tails[name] = (self._tails[name] + text)[-_LONGEST_UNIT * _FEWEST_REPEATS :]
            self._unchecked += len(text)
            if self._unchecked >= _CHECK_EVERY:
                self._unchecked = 0
                if _repeating_unit(self._tails[name], self._enough[name]):
                    return True
        return False


def _repeating_unit(text: str, enough: int) -> int:
    """The length of a piece that the last `enough` characters only repeat; else 0."""
    if len(text) < enough:
        return 0
    probe, end = text[-_PROBE:], len(text) - 1
    while (earlier := text.rfind(probe, max(len(text) - _LONGEST_UNIT - _PROBE, 0), end)) >= 0:
        unit = len(text) - _PROBE - earlier
        span = max(enough, unit * _FEWEST_REPEATS)
        if len(text) >= span and text[-span:-unit] == text[unit - span :]:
            return unit
        end = earlier + _PROBE - 1
    return 0


def without_repeats(text: str) -> str:
    """Left in the history, the repeats would only be taken up again."""
    unit = _repeating_unit(text, _ENOUGH["content"] - _CHECK_EVERY)
    end = len(text)
    while unit and end >= 2 * unit and text[end - unit : end] == text[end - 2 * unit : end - unit]:
        end -= unit
    return text[:end]


def _texts(chunk: Json) -> list[tuple[str, str]]:
    try:
        delta = chunk["choices"][0]["delta"]
        parts = [
            *delta.items(),
            *(("arguments", call["function"]["arguments"]) for call in delta.get("tool_calls") or ()),
        ]
    except (KeyError, IndexError, TypeError, AttributeError):
        return []
    return [(name, text) for name, text in parts if name in _ENOUGH and isinstance(text, str)]
