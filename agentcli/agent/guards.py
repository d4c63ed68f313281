"""Noticing that a turn has gone wrong. No guard costs a request on a turn that goes well."""

import json
from collections import Counter
from dataclasses import dataclass

from agentcli.messages import Call, Result
from agentcli.model.prompt import Reply

_WARN_AT, _STOP_AT = 2, 4


@dataclass(frozen=True)
class Objection:
    """Either words that send the model back to work, or why the turn ends here."""

    nudge: str = ""
    stop: str = ""


class Guards:
    """The guards of one turn."""

    def __init__(self) -> None:
        self._repeats: Counter[tuple[str, str, str]] = Counter()
        self._nudged: set[str] = set()

    def after_call(self, call: Call, result: Result) -> Objection | None:
        if result.changed:
            self._repeats.clear()  # the same call may well give something else now
        key = (call.name, json.dumps(call.arguments, sort_keys=True), result.text)
        self._repeats[key] += 1
        if self._repeats[key] >= _STOP_AT:
            return Objection(stop=f"The model kept repeating the same {call.name} call, so it was stopped.")
        if self._repeats[key] >= _WARN_AT:
            return Objection(
                nudge="You made this call before, with the same result. Do something else, or answer."
            )
        return None

    def after_answer(self, reply: Reply) -> Objection | None:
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
