"""Noticing that a turn has gone wrong. No guard costs a request on a turn that goes well."""

import json
import re
from collections import Counter, deque
from dataclasses import dataclass

from agentcli.agent import request
from agentcli.messages import Call, Result
from agentcli.model.prompt import Reply

_WARN_AT, _STOP_AT = 2, 4
_RECENT_CALLS = 12  # reading a file again much later is no loop
_ACTIONS = (
    "read|open|look|check|inspect|examine|search|find|list|run|execute|edit|update|change|modify|fix|create|write"
    "|add|remove|delete|rename|move|replace|apply|implement|make|use|call|start|begin|proceed|try|do"
)
_ANNOUNCES = re.compile(
    rf"\b(?:i(?:['’]ll| will|['’]m going to| am going to| need to)|let me|let['’]s)"
    rf" (?:now |first |next |just |go ahead and |take a )*(?:{_ACTIONS})\b",
    re.IGNORECASE,
)
_LEAVES_IT_OPEN = re.compile(
    r"\?|\b(?:if|once|when|unless|after you|next time|from now|in (?:the )?future)\b", re.I
)
_DONE = "updated|changed|modified|edited|fixed|created|added|removed|deleted|renamed|moved|replaced|written|wrote|saved"
_CLAIMS = re.compile(
    rf"(?:\bi(?:['’]ve| have)?|\b(?:has|have)(?: now)? been|\b(?:is|are) now|^done[.!,:]?|^)"
    rf" ?(?:now |just |successfully )*(?:{_DONE})\b(?! nothing| no\b)",
    re.IGNORECASE,
)
_ADMITS = re.compile(
    r"\b(?:already|no changes?|nothing|(?:could|can|did|was)(?: ?not|n['’]t)|unable)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Objection:
    """Either words that send the model back to work, or why the turn ends here."""

    nudge: str = ""
    stop: str = ""
    warning: str = ""  # for the user, who has read something untrue


@dataclass(frozen=True)
class _Slip:
    nudge: str
    stop: str
    nudges: int = 1
    warning: str = ""


_RUNAWAY = _Slip(
    "You began to repeat yourself, so your reply was stopped. Call a tool, or answer briefly.",
    "The model kept repeating itself, so it was stopped.",
)
_CUT_OFF = _Slip(
    "Your reply was cut off. Continue from the very next character; repeat nothing.",
    "The reply kept reaching the length limit, so it is incomplete.",
    nudges=5,
)
_EMPTY = _Slip("Your reply was empty. Call a tool, or answer.", "The model gave no answer.")
_ONLY_THOUGHT = _Slip(
    "You only thought. Now call a tool, or answer.",
    "The model only thought, and gave no answer. Try --think low.",
)
_ANNOUNCED = _Slip(
    "You said what you would do, but made no call. Make the call now.",
    "The model announced an action and did not take it.",
)
_CLAIMED = _Slip(
    "No file has changed. Make the change with a tool, or say that you did not make it.",
    "The model says that it made a change, but no file changed.",
    warning="No file has changed, whatever it says. The model is being told so.",
)


class Guards:
    """The guards of one turn. With `active` off, only a cut-off reply is continued."""

    def __init__(self, task: str, *, active: bool) -> None:
        self._task = task.partition("\n\n")[
            0
        ]  # what follows may be pasted text, full of other people's orders
        self._active = active
        self._recent: deque[tuple[str, str, str]] = deque(maxlen=_RECENT_CALLS)
        self._slips: Counter[_Slip] = Counter()
        self._acted = False
        self._refused = False

    def after_call(self, call: Call, result: Result) -> Objection | None:
        self._acted |= bool(result.changed) or result.acted
        self._refused |= result.refused
        if result.ok:  # it is at work again, so an earlier stumble is forgiven
            for slip in (_EMPTY, _ONLY_THOUGHT, _ANNOUNCED):
                del self._slips[slip]
        if result.changed and not call.arguments.get("command"):
            # A failing call may well work now. The same edit made and unmade for ever still counts.
            self._recent = deque((key for key in self._recent if key[2].startswith("changed")), _RECENT_CALLS)
        elif result.changed:
            self._recent.clear()
        key = (
            call.name,
            json.dumps(call.arguments, sort_keys=True),
            "changed" * bool(result.changed) + result.text,
        )
        self._recent.append(key)
        repeats = self._recent.count(key) * self._active
        if repeats >= _STOP_AT:
            return Objection(stop=f"The model kept repeating the same {call.name} call, so it was stopped.")
        if repeats >= _WARN_AT:
            return Objection(
                nudge="You made this call before, with the same result. Do something else, or answer."
            )
        return None

    def after_answer(self, reply: Reply) -> Objection | None:
        slip = self._slip_in(reply)
        if slip is None or not (self._active or slip is _CUT_OFF):
            return None
        self._slips[slip] += 1
        if self._slips[slip] > slip.nudges:
            return Objection(stop=slip.stop)
        return Objection(slip.nudge, warning=slip.warning)

    def _slip_in(self, reply: Reply) -> _Slip | None:
        text = reply.message.text.strip()
        if reply.runaway:
            return _RUNAWAY
        if not text:
            return _ONLY_THOUGHT if reply.message.reasoning.strip() else _EMPTY
        if reply.cut_off:
            return _CUT_OFF
        last_sentence = re.split(r"(?<=[.!])\s+|\n+", text[-400:])[-1]
        if (
            _ANNOUNCES.search(last_sentence)
            and not _LEAVES_IT_OPEN.search(last_sentence)
            and not self._refused
        ):
            return _ANNOUNCED
        if (
            not self._acted
            and _CLAIMS.search(text)
            and not _ADMITS.search(text)
            and request.wants_change(self._task)
        ):
            return _CLAIMED
        return None
