"""Noticing that a turn has gone wrong. No guard costs a request on a turn that goes well."""

import json
from collections import deque
from dataclasses import dataclass

from agentcli.messages import Call, Result
from agentcli.model.prompt import Reply

_WARN_AT, _STOP_AT = 2, 4
_RECENT_CALLS = 12  # reading a file again much later is no loop
_MAX_CONTINUATIONS = 5


@dataclass(frozen=True)
class Objection:
    """Either words that send the model back to work, or why the turn ends here."""

    nudge: str = ""
    stop: str = ""


class Guards:
    """The guards of one turn."""

    def __init__(self) -> None:
        self._recent: deque[tuple[str, str, str]] = deque(maxlen=_RECENT_CALLS)
        self._continued = 0
        self._nudged: set[str] = set()

    def after_call(self, call: Call, result: Result) -> Objection | None:
        if result.changed:
            self._recent.clear()  # the same call may well give something else now
        key = (call.name, json.dumps(call.arguments, sort_keys=True), result.text)
        self._recent.append(key)
        if self._recent.count(key) >= _STOP_AT:
            return Objection(stop=f"The model kept repeating the same {call.name} call, so it was stopped.")
        if self._recent.count(key) >= _WARN_AT:
            return Objection(
                nudge="You made this call before, with the same result. Do something else, or answer."
            )
        return None

    def after_answer(self, reply: Reply) -> Objection | None:
        if reply.cut_off and reply.message.text.strip():
            self._continued += 1
            if self._continued > _MAX_CONTINUATIONS:
                return Objection(stop="The reply kept reaching the length limit, so it is incomplete.")
            return Objection(
                nudge="Your reply was cut off. Continue from the very next character; repeat nothing."
            )
        if reply.message.text.strip():
            return None
        return self._once(
            "empty", "Your reply was empty. Call a tool, or answer.", "The model gave no answer."
        )

    def _once(self, kind: str, nudge: str, stop: str) -> Objection:
        if kind in self._nudged:
            return Objection(stop=stop)
        self._nudged.add(kind)
        return Objection(nudge=nudge)
