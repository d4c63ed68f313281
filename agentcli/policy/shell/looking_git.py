"""The git commands that only look, in a repository whose own settings cannot make them run a program."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agentcli.policy.shell import options
from agentcli.policy.shell.looking import Look, Where

# Even `git diff` may refresh the index, which fires a hook, or fetch a missing object.
VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_CONFIG_PARAMETERS": "'core.hooksPath=/dev/null' 'core.fsmonitor='",
}

_CHOOSING = """-n: -# --cached --staged --all --max-count: --skip: --since: --until: --after: --before: --author:
    --grep: --no-merges --merges --first-parent --follow --reverse --diff-filter: -i"""
_SUMMARIES = "--stat? --shortstat --numstat --name-only --name-status -s --no-patch --quiet"
_CONTENT = "-pu -U? -SG: --patch --unified? --word-diff? --check"
_HISTORY = f"""{_CHOOSING} {_SUMMARIES} {_CONTENT} -wb -M? --oneline --graph --decorate? --format? --pretty? --date:
    --abbrev-commit --color? --no-color --exit-code --no-ext-diff --summary"""
_SUBCOMMANDS = {
    **dict.fromkeys(("diff", "log", "show"), _HISTORY),
    "status": "-sbz -u? --short --branch --porcelain? --untracked-files? --ignored?",
    "blame": "-wse -L: --date:",
    "ls-files": "-cdmoz --cached --others --modified --deleted --exclude-standard",
    "rev-parse": "--abbrev-ref? --short? --show-toplevel --is-inside-work-tree --git-dir --verify",
    "describe": "--tags --always --abbrev?",
    "shortlog": "-sne --all",
}
_WITHOUT_OPERANDS = {
    "branch": "-arv --all --list --show-current --remotes",
    "tag": "-l --list",
    "remote": "-v",
    "stash list": "",
}
_RUNS_A_PROGRAM = re.compile(
    r"""(filter|gpg|hook|lfs\.(extension|customtransfer))\..* | merge\..*\.driver | core\.alternaterefscommand
    | diff\.(external|submodule|.*\.(textconv|command)) | blame\.ignorerevsfile""",
    re.VERBOSE,
)
_MAX_REPOSITORIES = 20


def look(argv: Sequence[str], where: Where) -> Look | None:
    arguments = list(argv[2:] if argv[1:2] == ["--no-pager"] else argv[1:])
    length = 2 if arguments[:1] == ["stash"] else 1
    name, rest = " ".join(arguments[:length]), arguments[length:]
    known = (_SUBCOMMANDS | _WITHOUT_OPERANDS).get(name)
    if known is None or (given := options.split(rest, known)) is None:
        return None
    if given.operands and name in _WITHOUT_OPERANDS:
        return None
    found = where.probe("git", "rev-parse", "--show-toplevel")
    if not found.ok:
        # It will only say so. Any other would compare plain files, or read a bare repository.
        return Look() if name == "status" and not found.timed_out else None
    top = Path(os.fsdecode(found.stdout).removesuffix("\n"))
    if not where.folder.is_relative_to(top) or not _is_tame(top, where):
        return None
    # `HEAD:path` starts from the top, and `HEAD:./path` from here.
    blobs = [word.rpartition(":")[2] for word in given.operands if ":" in word]
    read = [path if path.startswith(("./", "../")) else str(top / path) for path in blobs]
    if name == "blame":
        read += given.operands
    elif _shows_content(name, given):
        if (shown := _files_shown(name, given, rest, where)) is None:
            return None
        read += [str(top / path) for path in shown]
    return Look(read=read, listed=[".", *given.operands])


def _is_tame(top: Path, where: Where) -> bool:
    """Submodules count, since git looks into each with that one's settings."""
    repositories = [top]
    for repository in repositories:  # grows as it goes
        there = replace(where, folder=repository)
        settings = there.probe("git", "config", "--list", "--show-scope", "--name-only", "-z")
        fields = settings.output.split("\0")
        own = [
            name
            for scope, name in zip(fields[::2], fields[1::2], strict=False)
            if scope in ("local", "worktree")
        ]
        if (
            not settings.ok
            or any(map(_RUNS_A_PROGRAM.fullmatch, own))
            or len(repositories) > _MAX_REPOSITORIES
        ):
            return False
        if not (index := there.probe("git", "ls-files", "--stage", "-z")).ok:
            return False
        links = re.findall(rb"(?:^|\0)160000 [^\t]*\t([^\0]+)", index.stdout)
        inner = (repository / os.fsdecode(link) for link in links)
        repositories += [folder for folder in inner if os.path.lexists(folder / ".git")]
    return True


def _shows_content(name: str, given: options.Arguments) -> bool:
    if any(options.is_among(option, _CONTENT) for option, _ in given.options):
        return True
    return name in ("diff", "show") and not any(
        options.is_among(option, _SUMMARIES) for option, _ in given.options
    )


def _files_shown(name: str, given: options.Arguments, arguments: list[str], where: Where) -> list[str] | None:
    chosen = [f"-{value}" for value in given.values("-#")]
    for option, value in given.options:
        if option != "-#" and options.is_among(option, _CHOOSING):
            chosen += [option, value] if value else [option]
    paths = arguments[arguments.index("--") :] if given.has("--") else []
    revisions = given.operands[: len(given.operands) - max(len(paths) - 1, 0)]
    names = ["--name-only", "-z", "--no-renames", "--no-relative", "--format="]
    shown = where.probe(
        "git", name, *chosen, *names, *(word for word in revisions if ":" not in word), *paths
    )
    if name == "show" and revisions and all(":" in word for word in revisions):
        return []
    if shown.timed_out or any(":" in word for word in revisions):
        return None
    return [path.lstrip("\n") for path in os.fsdecode(shown.stdout).split("\0") if path]
