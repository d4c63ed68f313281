"""Seeing through the programs that run other programs."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from agentcli.policy.shell.script import Part, Script
from agentcli.policy.shell.words import Word

SHELLS = frozenset(
    ["sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su", "script", "pwsh", "powershell", "cmd"]
)

# The options that take a value, and how many other words come before the wrapped command.
_WRAPPERS: dict[str, tuple[str, int]] = {
    **dict.fromkeys(("command", "builtin", "coproc", "nohup", "setsid"), ("", 0)),
    **dict.fromkeys(("busybox", "unbuffer", "chronic", "pkexec"), ("", 0)),
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C --unset --chdir", 0),
    "exec": ("-a", 0),
    "time": ("-f -o", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "strace": ("-e -o -p -s", 0),
    "caffeinate": ("-t -w", 0),
    "xargs": ("-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file", 0),
    "parallel": ("-j -n", 0),
    "npx": ("-p --package", 0),
    "timeout": ("-k -s --signal --kill-after", 1),
    "flock": ("-w -E", 1),
    "chroot": ("", 1),
    "taskset": ("", 1),
}
_RUNNERS = {"uv": "run", "poetry": "run", "pipenv": "run", "pdm": "run", "bundle": "exec", "npm": "exec"}
_EVALUATORS = {"eval", "watch", "trap", "iex", "invoke-expression"}
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_GIT_VALUES = (
    "-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix --shallow-file"
)
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*|--?command|/c", re.IGNORECASE)
_MAX_DEPTH = 12

Parse = Callable[[str], Script]


@dataclass
class Unwrapped:
    parts: list[Part]  # each part, then whatever it runs
    opaque: bool = False  # something runs that we cannot name
    forks_for_ever: bool = False


def unwrap(script: Script, parse: Parse, depth: int = 0) -> Unwrapped:
    found = Unwrapped([], depth > _MAX_DEPTH, script.forks_for_ever)
    for part in script.parts if depth <= _MAX_DEPTH else ():
        found.parts.append(part)
        found.opaque |= bool(part.words) and bool(part.words[0].pattern or not part.words[0].literal)
        texts = _texts_run(part)
        if part.program in SHELLS and not texts and not _skip_options(part.words[1:], ""):
            found.opaque |= not part.fed and "--version" not in part.argv
            texts = [
                part.fed,
                *(" ".join(one.argv[1:]) for one in script.parts if one.program in ("echo", "printf")),
            ]
        for inner in (Script([Part(words) for words in _commands_run(part) if words]), *map(parse, texts)):
            if inner.parts:
                deeper = unwrap(inner, parse, depth + 1)
                found.parts += deeper.parts
                found.opaque |= deeper.opaque
                found.forks_for_ever |= deeper.forks_for_ever
    return found


def is_wrapper(part: Part) -> bool:
    """Whether its arguments are another command's, which is judged by itself."""
    return part.program in SHELLS or (part.program != "find" and bool(_commands_run(part)))


def git_arguments(part: Part) -> list[str]:
    """From the subcommand on."""
    return [word.text for word in _skip_options(part.words[1:], _GIT_VALUES)]


def expand_git_alias(alias: str, part: Part) -> str:
    """The line that runs when the part's subcommand has this definition."""
    return f"{alias[1:] if alias.startswith('!') else 'git ' + alias} {shlex.join(git_arguments(part)[1:])}"


def _commands_run(part: Part) -> list[list[Word]]:
    program, argv, rest = part.program, part.argv, part.words[1:]
    if program == "command" and argv[1:2] in (["-v"], ["-V"]):
        return []
    if program in _WRAPPERS:
        values, skipped = _WRAPPERS[program]
        return [_skip_options(_skip_options(rest, values)[skipped:], "")]
    if argv[1:2] == [_RUNNERS.get(program)]:
        return [_skip_options(rest[1:], "--with --python --project -p")]
    if program == "find":
        starts = [number + 1 for number, word in enumerate(argv) if word in _FIND_ACTIONS]
        ends = [number for number, word in enumerate(argv) if word in (";", "+")]
        return [part.words[start : next((end for end in ends if end > start), None)] for start in starts]
    return []


def _texts_run(part: Part) -> list[str]:
    program, argv = part.program, part.argv
    if program in _EVALUATORS:
        return [" ".join(word.text for word in _skip_options(part.words[1:], "-n"))]
    for number, word in enumerate(argv[1:-1], 2):
        if (program in (*SHELLS, "flock") and _SCRIPT_FLAG.fullmatch(word)) or (program, word) == (
            "env",
            "-S",
        ):
            rest = [one for one in argv[number:] if one != "--"]
            return [" ".join(rest)] if program in ("env", "cmd", "pwsh", "powershell") else rest[:1]
    if program == "git":  # an alias that is defined on the spot
        aliases = [word.partition("=")[2] for word in argv if word.lower().startswith("alias.")]
        return [expand_git_alias(alias, part) for alias in aliases]
    return []


def _skip_options(words: list[Word], taking_values: str) -> list[Word]:
    position, valued = 0, taking_values.split()
    while position < len(words) and re.match(r"-|\w+=", words[position].text):
        position += 2 if words[position].text in valued else 1
    return words[position:]
