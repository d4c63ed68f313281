"""Finding `<tool_call>` blocks in a reply's text."""

import json
from collections.abc import Sequence
from dataclasses import replace

from agentcli.messages import Call, ToolSpec
from agentcli.model.calls import parse_call
from agentcli.model.thinking import held_back

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"


class CallReader:
    """`expected` says that calls were asked for in this form; otherwise they leaked, and count as repaired."""

    def __init__(self, tools: Sequence[ToolSpec], *, expected: bool) -> None:
        self._expected = expected
        self._shown: list[str] = []
        self._held = ""
        self._in_call = False

    def feed(self, text: str) -> str:
        self._held += text
        shown = ""
        while not self._in_call:
            before, marker, after = self._held.partition(_OPEN)
            if not marker:
                keep = len(before) - held_back(before, _OPEN)
                shown, self._held = shown + before[:keep], before[keep:]
                break
            # Inside a code span or fence it is an example, not a call.
            self._in_call = ("".join(self._shown) + shown + before).count("`") % 2 == 0
            shown, self._held = (
                (shown + before, marker + after) if self._in_call else (shown + before + marker, after)
            )
        self._shown.append(shown)
        return shown

    def finish(self, reasoning: str, *, cut_off: bool) -> tuple[str, list[Call]]:
        if not self._in_call:
            return self._held, []
        calls, rest = [], self._held
        while _OPEN in rest:
            call, rest = _next_call(rest.partition(_OPEN)[2].lstrip(), cut_off=cut_off)
            calls.append(replace(call, repaired=not self._expected))
        return "", calls


def _next_call(text: str, *, cut_off: bool) -> tuple[Call, str]:
    try:
        written, end = json.JSONDecoder(strict=False).raw_decode(text)
        return parse_call(str(written["name"]), json.dumps(written.get("arguments", {}))), text[end:]
    except (ValueError, KeyError, TypeError, RecursionError):
        block, closed, rest = text.partition(_CLOSE)
        if cut_off and not closed:
            return parse_call("", block, cut_off=True), ""
        return Call(
            "unnamed", {}, problem='write a call as {"name": …, "arguments": {…}} in valid JSON.'
        ), rest
