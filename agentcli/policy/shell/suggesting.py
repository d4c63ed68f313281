"""The rule that "always" saves for a command: as narrow as is still useful."""

import re
import shlex

from agentcli.policy.shell.script import Part

# Starts of commands whose further arguments only choose what to test, check or build.
_OPEN_ENDED = re.compile(
    r"""(?:(?:uv|poetry|pipenv|pdm)\ run\ |npx\ |bundle\ exec\ |[\w./-]*python[\d.]*\ -m\ |[\w./-]*/)?
        (?:pytest|unittest|mypy|pyright|pylint|flake8|black|ruff\ (?:check|format)|tsc|eslint|prettier|jest|vitest
          |rspec|rubocop|ctest)
    | (?:npm|pnpm|yarn|bun)\ (?:test|run\ [\w:-]+(?<=\w))
    | (?:cargo|go|dotnet|swift|mix)\ (?:test|build|check|clippy|fmt|vet)
    | git\ (?:add|commit|fetch)""",
    re.VERBOSE,
)
# Each use of these deserves a look, even word for word.
_NEVER = re.compile(
    r"rm|rmdir|unlink|shred|dd|truncate|sudo|doas|su|eval|exec|xargs|env|p?kill|killall|remove-item|del|rd|ri|erase"
)
_NEVER_IN_GIT = frozenset({"reset", "clean", "checkout", "restore", "rm"})
_INLINE_CODE = frozenset({"-c", "-e", "--eval", "-Command"})
_MAX_LENGTH = 120


def pattern_for(part: Part) -> str:
    """Empty when no rule would be safe."""
    argv = part.argv
    if not argv or part.outputs or part.assignments or _NEVER.fullmatch(part.program):
        return ""
    for length in range(min(len(argv), 4), 0, -1):
        if _OPEN_ENDED.fullmatch(start := shlex.join(argv[:length])):
            return f"{start}*"
    if _INLINE_CODE.intersection(argv) or (part.program == "git" and _NEVER_IN_GIT.intersection(argv)):
        return ""
    line = shlex.join(argv)
    exact = not any(word.pattern for word in part.words) and "*" not in line
    return line if exact and line.isprintable() and len(line) <= _MAX_LENGTH else ""
