"""A command line as the simple commands in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from agentcli.policy.shell.words import Word


@dataclass
class Part:
    words: list[Word]
    assignments: list[str] = field(default_factory=list)
    inputs: list[Word] = field(default_factory=list)  # files that redirects read
    outputs: list[Word] = field(default_factory=list)  # and write, other than /dev/null
    fed: str = ""  # a here-document or here-string

    @property
    def argv(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def program(self) -> str:
        """The name without its folder, case or `.exe`."""
        return re.split(r"[/\\]", self.words[0].text)[-1].lower().removesuffix(".exe") if self.words else ""


@dataclass
class Script:
    parts: list[Part] = field(default_factory=list)  # also those in substitutions, loops and functions
    plain: bool = True  # only literal words, joined by `;`, `&&`, `||` and `|`: we know all that it does
    forks_for_ever: bool = False


_PLAIN_POWERSHELL = re.compile(r"[A-Za-z][\w.-]*(?: +[\w./\\:=-]+)* *", re.ASCII)
_BARE_WORD = r"[A-Za-z0-9_./\\:=-]+"
_QUOTES = "'‘’‚‛"  # PowerShell takes each for an apostrophe
_GIT_WORD = re.compile(rf"({_BARE_WORD})|'((?:[^{_QUOTES}]|[{_QUOTES}]{{2}})*)'")
# Only git: a script such as npm.cmd would hand a quoted & on to cmd.
_QUOTED_GIT = re.compile(rf"git(?: +(?:{_GIT_WORD.pattern}))* *")
_MANGLED = re.compile(r'"|\\\Z|\A\Z')  # Windows PowerShell does not pass these on as they are
_POWERSHELL_HOME = re.compile(r"^(?:~|\$home|\$env:userprofile)(?=$|[/\\])", re.IGNORECASE)


def from_powershell(text: str, home: str) -> Script:
    """Only one command of bare words is understood, and git's may be in single quotes."""
    if not _QUOTED_GIT.fullmatch(text):
        return Script(_rough_parts(text, home), plain=bool(_PLAIN_POWERSHELL.fullmatch(text)))
    argv = [bare or re.sub(f"[{_QUOTES}](.)", r"\1", quoted) for bare, quoted in _GIT_WORD.findall(text)]
    exact = Part([Word(word) for word in argv])
    if "'" in text and any(map(_MANGLED.search, argv)):
        return Script([exact, *_rough_parts(text, home)], plain=False)
    return Script([exact])


def for_powershell(argv: Sequence[str]) -> str:
    """The line that stands for these words."""
    return " ".join(
        word if re.fullmatch(_BARE_WORD, word) else "'" + re.sub(f"([{_QUOTES}])", r"\1\1", word) + "'"
        for word in argv
    )


def _rough_parts(text: str, home: str) -> list[Part]:
    """Good enough for the deny rules."""
    parts = []
    for piece in re.split(r"[;|&\n(){}]", text.replace("`", "")):
        found = (word.strip("'\"") for word in re.findall(r""""[^"]*"|'[^']*'|[^\s<>,]+""", piece))
        if words := [_POWERSHELL_HOME.sub(lambda _: home, word) for word in found]:
            parts.append(Part([Word(word, pattern=word if "*" in word else "") for word in words]))
    return parts
