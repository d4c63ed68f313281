"""Noticing loops, and replies that stop short. No guard costs a request on a turn that goes well.

Only facts end a turn. What is read from a reply's words earns one reminder, which the model may pass over.
"""

import json
import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

from agentcli.messages import Call, Message, Result, ToolMessage
from agentcli.model.prompt import Reply

_WARN_AT, _STOP_AT = 2, 4
_RECENT_CALLS = 12  # reading a file again much later is no loop
_LEADS_ON = (":", "：", ":**", ":*")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_ANNOUNCES = re.compile(
    r"(?:^|[,:;—–-] )\W*(?:(?:now|next|first|then|so|ok(?:ay)?|finally|but|also),? )*"
    r"(?:let me(?! know)|let['’]s|i(?:['’]ll| will|['’]m going to| am going to| (?:still |also )?need to)"
    r"(?! (?:be|keep|leave|not|never|remember|stop|wait|hold|need|know)\b)) ",
    re.IGNORECASE,
)
_LEAVES_IT_OPEN = re.compile(
    r"\?|^\W*(?:if|once|when|unless|after)\b"
    r"|\b(?:you|your (?:go|say|approval|confirmation|answer|reply|decision|choice)"
    r"|tell me|next time|from now|in (?:the )?future)\b",
    re.I,
)
_DONE = "updated|changed|modified|edited|fixed|created|added|removed|deleted|renamed|moved|replaced|written|wrote|saved"
_CLAIM = rf" ?(?:now |just |successfully )*(?:{_DONE})\b(?! nothing| no\b)"
_CLAIMS = re.compile(
    rf"(?:\bi(?:['’]ve| have)?|\b(?:has|have)(?: now)? been|\b(?:is|are) now|^done[.!,:]?){_CLAIM}", re.I
)
_ADMITS = re.compile(
    r"\b(?:already|no changes?|nothing|(?:could|can|did|was)(?: ?not|n['’]t)|unable)\b", re.IGNORECASE
)

ANNOUNCED = "The reply ends as if a step were to follow, and no tool was called."
UNCHANGED = "No file has changed since the user's message."
REPEATED = "You made this call before, with the same result. Do something else, or answer."


@dataclass(frozen=True)
class Objection:
    """Either words that send the model back to work, or why the turn ends here."""

    nudge: str = ""
    stop: str = ""


@dataclass(frozen=True)
class _Slip:
    nudge: str
    stop: str
    nudges: int = 1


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


class Guards:
    """The guards of one message. With `active` off, only a cut-off reply is continued."""

    def __init__(self, *, active: bool) -> None:
        self._active = active
        self._recent: deque[tuple[str, str, str]] = deque(maxlen=_RECENT_CALLS)
        self._slips: Counter[_Slip] = Counter()
        self._reminded: set[str] = set()
        self.has_warned = False  # of a repeated call

    def after_call(self, call: Call, result: Result) -> Objection | None:
        if result.ok:  # it is at work again, so an earlier stumble is forgiven
            del self._slips[_EMPTY], self._slips[_ONLY_THOUGHT]
            self._reminded.discard(ANNOUNCED)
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
            self.has_warned = True
            return Objection(REPEATED)
        return None

    def forget_all_but(self, in_view: Sequence[Message]) -> None:
        """To fetch again what a compaction took away is no loop."""
        shown = {one.result.text for one in in_view if isinstance(one, ToolMessage)}
        kept = (key for key in self._recent if key[2] in shown or key[2].startswith(("changed", "Error")))
        self._recent = deque(kept, _RECENT_CALLS)

    def after_reply(self, reply: Reply) -> Objection | None:
        """For one without calls: whether it is an answer at all."""
        slip = _slip_in(reply)
        if slip is None or not (self._active or slip is _CUT_OFF):
            return None
        self._slips[slip] += 1
        return Objection(stop=slip.stop) if self._slips[slip] > slip.nudges else Objection(slip.nudge)

    def once(self, reminder: str) -> list[str]:
        """The reminder, unless it has been given."""
        if reminder in self._reminded:
            return []
        self._reminded.add(reminder)
        return [reminder]


def announces(answer: str) -> bool:
    """Whether it ends by leading on to a step."""
    text = answer.rstrip()
    last = _SENTENCE_END.split(text[-400:])[-1]
    return text.endswith(_LEADS_ON) or bool(_ANNOUNCES.search(last) and not _LEAVES_IT_OPEN.search(last))


def claims_a_change(answer: str, *, bare: bool) -> bool:
    """`bare` also counts one with no subject, such as "Added the flag"."""
    text = answer.strip()
    return bool(
        (_CLAIMS.search(text) or (bare and re.match(_CLAIM, text, re.I))) and not _ADMITS.search(text)
    )


def _slip_in(reply: Reply) -> _Slip | None:
    if reply.runaway:
        return _RUNAWAY
    if not reply.message.text.strip():
        return _ONLY_THOUGHT if reply.message.reasoning.strip() else _EMPTY
    return _CUT_OFF if reply.cut_off else None
