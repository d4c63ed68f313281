"""Token counts without a tokenizer.

Characters divided by four is wrong by a factor of three or more on hex, minified code and Chinese, which
is how windows overflow. This counts the pieces that tokenizers really split text into.
"""

import re

_ASCII_PIECE = re.compile(
    r"[A-Z]?[a-z]{1,8}|[A-Z]{1,3}|[0-9]| (?=[0-9])|\n[ \t]{0,24}|[ \t]{2,16}|[!-/:-@\[-`{-~]{1,2}"
)
_LONGEST_PIECE = 25


def estimate(text: str) -> int:
    """About how many tokens `text` takes, erring a little high."""
    pieces = _ASCII_PIECE.subn("", text)[1]
    # Small vocabularies spend about one token on each byte past the first of a non-ASCII character.
    return pieces + len(text.encode("utf-8", "replace")) - len(text)


def head(text: str, tokens: int) -> str:
    """The longest start of `text` that fits in `tokens`."""
    return text[: _fitting_length(text, tokens, from_end=False)]


def tail(text: str, tokens: int) -> str:
    """The longest end of `text` that fits in `tokens`."""
    return text[len(text) - _fitting_length(text, tokens, from_end=True) :]


def fits(text: str, tokens: int) -> bool:
    """Whether `text` fits, at a cost that depends on `tokens` and not on the text's length."""
    return len(text) <= tokens * _LONGEST_PIECE and estimate(text) <= tokens


def _fitting_length(text: str, tokens: int, *, from_end: bool) -> int:
    low, high = 0, min(len(text), max(tokens, 0) * _LONGEST_PIECE)
    while low < high:
        middle = (low + high + 1) // 2
        if estimate(text[-middle:] if from_end else text[:middle]) <= tokens:
            low = middle
        else:
            high = middle - 1
    return low
