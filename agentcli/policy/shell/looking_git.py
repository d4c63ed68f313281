"""The git commands that only look, in a repository whose own settings cannot make them run a program."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agentcli.policy.shell import options
from agentcli.policy.shell.looking import MAX_FILES, Look, Where, resolved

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
_CONTENT = "-pu -U? -SG: --patch --unified? --word-diff? --check --binary"
_HISTORY = f"""{_CHOOSING} {_SUMMARIES} {_CONTENT} -wb -M? --oneline --graph --decorate? --format? --pretty? --date:
    --abbrev-commit --color? --no-color --exit-code --no-ext-diff --summary --no-prefix --no-renames --left-right
    --ignore-all-space --ignore-space-change --relative-date --topo-order --no-decorate"""
_REFS = """--list --contains? --no-contains? --merged? --no-merged? --points-at: --sort: --format: --color?
    --no-color"""
_SUBCOMMANDS = {
    **dict.fromkeys(("diff", "log", "show"), _HISTORY),
    "status": "-sbz -u? --short --branch --porcelain? --untracked-files? --ignored?",
    "blame": "-wse -L: --date:",
    "ls-files": "-cdmoz --cached --others --modified --deleted --exclude-standard",
    "rev-parse": "--abbrev-ref? --short? --show-toplevel --is-inside-work-tree --git-dir --verify",
    "describe": "--tags --always --abbrev?",
    "shortlog": "-sne --all --no-merges --since: --until:",
    "rev-list": f"{_CHOOSING} --count --left-right",
    "merge-base": "--is-ancestor --all",
    "ls-tree": "-rdtl --name-only",
    "show-ref": "--heads --tags",
    "for-each-ref": f"{_REFS} --count:",
    "check-ignore": "-v",
    "grep": "-cEFhHiIlLnPvw -ABCe: --count --line-number --ignore-case --files-with-matches",
    "branch": f"{_REFS} -alrv --all --show-current --remotes --verbose",
    "tag": f"{_REFS} -l -n?",
    "remote": "-v --verbose",
    "remote get-url": "--push --all",
    "reflog": "-n: -# --oneline --date:",
    "reflog show": "-n: -# --oneline --date:",
    "stash list": "",
    "stash show": "--stat --name-only --name-status",
    "worktree list": "--porcelain",
    "config": "--get --global --local",
}
# Given a name, these would make, change or delete something, unless an option says that they list.
_NAMING_WRITES = ("branch", "tag", "remote", "reflog")
_LISTING = ("-l", "--list", "--contains", "--no-contains", "--merged", "--no-merged")
_HARMLESS_SETTING = re.compile(r"user\.(name|email)|init\.defaultbranch|core\.autocrlf", re.IGNORECASE)
# No option makes these change the repository, though one may keep them from being free.
_NEVER_WRITE = re.compile(
    r"diff|log|show|status|blame|grep|shortlog|describe|cat-file|cherry|range-diff|name-rev|version|help"
    r"|ls-(files|tree|remote)|rev-(parse|list)|stash (list|show)|config (-l|--list|--get\S*)"
)
_RUNS_A_PROGRAM = re.compile(
    r"""(filter|gpg|hook|lfs\.(extension|customtransfer))\..* | merge\..*\.driver | core\.alternaterefscommand
    | diff\.(external|submodule|.*\.(textconv|command)) | blame\.ignorerevsfile""",
    re.VERBOSE,
)
_MAX_REPOSITORIES = 20


def look(argv: Sequence[str], where: Where) -> Look | None:
    name, rest = _subcommand(argv[2:] if argv[1:2] == ["--no-pager"] else argv[1:])
    if (given := _understood(name, rest)) is None:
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
    elif name == "grep":
        return _search(given, where)
    elif _shows_content(name, given):
        if (shown := _files_shown(name, given, rest, where)) is None:
            return None
        read += [str(top / path) for path in shown]
    return Look(read=read, listed=[".", *given.operands])


def changes_nothing(arguments: Sequence[str]) -> bool:
    """By its words alone, from the subcommand on. It may still read a secret, or run a filter."""
    if not arguments or any(_NEVER_WRITE.fullmatch(" ".join(arguments[:length])) for length in (1, 2)):
        return not any(word.startswith("--ou") for word in arguments)
    return _understood(*_subcommand(arguments)) is not None


def _subcommand(arguments: Sequence[str]) -> tuple[str, list[str]]:
    length = 2 if " ".join(arguments[:2]) in _SUBCOMMANDS else 1
    return " ".join(arguments[:length]), list(arguments[length:])


def _understood(name: str, rest: list[str]) -> options.Arguments | None:
    if name not in _SUBCOMMANDS or (given := options.split(rest, _SUBCOMMANDS[name])) is None:
        return None
    if name == "config":  # any word after the name would set it, and other settings may hold a token
        return given if len(given.operands) == 1 and _HARMLESS_SETTING.fullmatch(rest[-1]) else None
    return None if name in _NAMING_WRITES and given.operands and not given.has(*_LISTING) else given


def _search(given: options.Arguments, where: Where) -> Look | None:
    """Only of the working tree, since a commit may hold other files."""
    paths = given.operands[not given.has("-e") :]
    if any(path.startswith(("-", ":")) for path in paths):
        return None
    if paths and where.probe("git", "rev-parse", "--revs-only", *paths).stdout:
        return None
    found = where.probe("git", "ls-files", "-z", "--recurse-submodules", "--", *paths)
    if not found.ok or found.stdout.count(0) >= MAX_FILES:
        return None
    files = filter(None, os.fsdecode(found.stdout).split("\0"))
    return Look(listed=[".", *paths], reached=resolved(files, where))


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
