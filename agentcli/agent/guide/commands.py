"""The command that a request spells out, or that runs a script which it names."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from agentcli.workspace.projects import checks

_PROGRAMS = (
    r"python3?|pytest|uv|node|npm|npx|pnpm|yarn|sh|bash|make|cargo|go|cc|gcc|g\+\+|clang"
    r"|ruby|perl|git|ls|cat|wc"
)
_QUOTED = re.compile(rf"[`(\"]((?:\./|(?:{_PROGRAMS})\b)[^`\"()\n]*)[`)\"]")
# Unquoted, a command ends at the first word that could as well be English.
_ARGUMENT = (
    r"(?:-m \w[\w.]*|--?\w[\w=./-]*(?<!\.)|&&|[\w./-]*[\d./][\w/-]*(?<!\.)"
    r"|test|build|status|install|run \w+)"
)
_SPELLED = re.compile(
    rf"(?<![\w./-])(?:(?:{_PROGRAMS})(?: {_ARGUMENT})+|\./\w[\w./-]*(?<!\.)(?: {_ARGUMENT})*"
    r"|pytest|(?<=run )make)(?![\w/-])"
)
_WITH_ARGUMENTS = re.compile(
    rf"(?: (?:with|on|for)(?: the)?(?: arguments?| flag| input)?)?((?: [`\"]?{_ARGUMENT}(?![\w/-])[`\"]?)*)"
)
_INTERPRETERS = {".js": "node", ".mjs": "node", ".sh": "bash", ".rb": "ruby", ".pl": "perl"}


def spelled_out(text: str) -> str | None:
    for quoted in _QUOTED.finditer(text):
        if quoted[0][0] != "(" or _SPELLED.match(quoted[1]):  # not "(make sure it works)"
            return quoted[1].strip()
    return match[0] if (match := _SPELLED.search(text)) else None


def for_script(python: Sequence[str], path: str, following: str) -> str | None:
    """How to run a file, with any arguments that follow its name in the request."""
    suffix = PurePosixPath(path).suffix
    program = python if suffix == ".py" else _INTERPRETERS.get(suffix, "").split()
    arguments = re.sub('[`"]', "", match[1]).split() if (match := _WITH_ARGUMENTS.match(following)) else []
    return checks.chained([(*program, _operand(path), *arguments)]) if program else None


def _operand(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
