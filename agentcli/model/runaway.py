"""Noticing a reply that repeats itself without end."""

from agentcli.messages import Json

# A file may well repeat a line, so a call's arguments get more rope than prose.
_ENOUGH = {"content": 1500, "reasoning_content": 2500, "reasoning": 2500, "arguments": 8000}
_FEWEST_REPEATS = 6
_LONGEST_UNIT = 1500
_CHECK_EVERY = 200  # characters
_PROBE = 60


class Runaway:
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
                if repeating_unit(self._tails[name], self._enough[name]):
                    return True
        return False


def repeating_unit(text: str, enough: int) -> int:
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
    unit = repeating_unit(text, _ENOUGH["content"] - _CHECK_EVERY)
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
