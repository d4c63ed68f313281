"""The command that a request spells out, or that runs a script which it names."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from agentcli.workspace.projects import checks

_PROGRAMS = (
    r"python3?|pytest|uv|node|npm|npx|pnpm|yarn|sh|bash|make|cargo|go|cc|gcc|g\+\+|clang"
    r"|ruby|perl|git|ls|cat|wc"
)
_VARIABLES = r"(?:[A-Z_][A-Z_\d]*=\S* )*"
_PROGRAM = rf"(?:(?:[\w.~/-]*/)?bin/)?(?:python3\.\d+|{_PROGRAMS})"
_BEGINNING = re.compile(rf"{_VARIABLES}(?:\./|{_PROGRAM}(?![\w/-]|\.[a-z]))")
_QUOTED = re.compile(r"(?P<run>\b(?i:run|execute):? )?(?:`([^`\n]+)`|\"([^`\"\n]+)\"|\(([^`\"()\n]+)\))")
# Unquoted, a command ends at the first word that could as well be English.
_ARGUMENT = (
    r"(?:-m \w[\w.]*|--?\w[\w=./-]*(?<!\.)|&&|[\w./-]*[\d./][\w/-]*(?<!\.)"
    r"|test|build|status|install|run \w+)"
)
_SPELLED = re.compile(
    rf"(?<![\w./-]){_VARIABLES}(?:{_PROGRAM}(?: {_ARGUMENT})+|\./\w[\w./-]*(?<!\.)(?: {_ARGUMENT})*"
    r"|pytest|(?<=run )make)(?![\w/-])"
)
_WITH_ARGUMENTS = re.compile(
    rf"(?: (?:with|on|for)(?: the)?(?: arguments?| flag| input)?)?((?: [`\"]?{_ARGUMENT}(?![\w/-])[`\"]?)*)"
)
_INTERPRETERS = {".js": "node", ".mjs": "node", ".sh": "bash", ".rb": "ruby", ".pl": "perl"}


def spelled_out(text: str) -> str | None:
    """A quoted one is taken whole or not at all: a part of `docker exec db sh a.sh` would run elsewhere."""
    for quoted in _QUOTED.finditer(text):
        words = (quoted[2] or quoted[3] or quoted[4]).strip()
        is_an_aside = quoted[4] and not _SPELLED.match(words)  # "(make sure it works)"
        if not is_an_aside and (_BEGINNING.match(words) or (quoted["run"] and _SPELLED.search(words))):
            return words
    unquoted = _QUOTED.sub(lambda quoted: quoted[0] if quoted[4] else ";", text)
    return match[0] if (match := _SPELLED.search(unquoted)) else None


def for_script(python: Sequence[str], path: str, following: str) -> str | None:
    """How to run a file, with any arguments that follow its name in the request."""
    suffix = PurePosixPath(path).suffix
    program = python if suffix == ".py" else _INTERPRETERS.get(suffix, "").split()
    arguments = re.sub('[`"]', "", match[1]).split() if (match := _WITH_ARGUMENTS.match(following)) else []
    return checks.chained([(*program, _operand(path), *arguments)]) if program else None


def _operand(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
