"""A command line as the simple commands in it."""

import re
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
_POWERSHELL_HOME = re.compile(r"^(?:~|\$home|\$env:userprofile)(?=$|[/\\])", re.IGNORECASE)


def from_powershell(text: str, home: str) -> Script:
    """Only one command of bare words is understood. The rest is cut up roughly, for the deny rules."""
    parts = []
    for piece in re.split(r"[;|&\n(){}]", text.replace("`", "")):
        found = (word.strip("'\"") for word in re.findall(r""""[^"]*"|'[^']*'|[^\s<>,]+""", piece))
        if words := [_POWERSHELL_HOME.sub(lambda _: home, word) for word in found]:
            parts.append(Part([Word(word, pattern=word if "*" in word else "") for word in words]))
    return Script(parts, plain=bool(_PLAIN_POWERSHELL.fullmatch(text)))
