"""Highlighting code one line at a time, so that a line can be printed as soon as it is whole."""

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType
from pygments.util import ClassNotFound
from rich.text import Text

from agentcli.terminal.repl.paint import plain

_STYLES = {
    Token.Comment: "dim",
    Token.Keyword: "magenta",
    Token.Operator.Word: "magenta",
    Token.Name.Tag: "magenta",
    Token.Name.Function: "bold",
    Token.Name.Class: "bold",
    Token.Name.Builtin: "cyan",
    Token.Literal.Number: "cyan",
    Token.Literal.String: "green",
    Token.Generic.Inserted: "green",
    Token.Generic.Deleted: "red",
}
_MAX_CONTEXT = 40  # lines of an open string or comment that are lexed again
_MAX_LINE = 500


class Highlighter:
    def __init__(self, language: str) -> None:
        self._open: list[str] = []
        try:
            self._lexer: Lexer | None = get_lexer_by_name(language, stripnl=False) if language else None
        except ClassNotFound:
            self._lexer = None

    def line(self, line: str, *, whole: bool = True) -> Text:
        if self._lexer is None or len(line) > _MAX_LINE:
            return plain(line)
        text, kind = plain(""), Token.Text
        for kind, value in self._lexer.get_tokens("\n".join([*self._open, plain(line).plain]) + "\n"):
            text.append(value, _style(kind))
        if whole:
            still_open = bool({Token.Literal.String, Token.Comment.Multiline} & set(kind.split()))
            self._open = [*self._open, plain(line).plain] if still_open else []
            del self._open[1:-_MAX_CONTEXT]  # the first line holds the opening quote
        return text.split("\n", allow_blank=True)[-2]


def _style(kind: _TokenType) -> str:
    return next((_STYLES[parent] for parent in reversed(kind.split()) if parent in _STYLES), "")
