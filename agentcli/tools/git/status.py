"""`git status` in a few lines of plain words."""

import os
import re
from pathlib import Path

from agentcli import tokens

_BRANCH = re.compile(r"## (No commits yet on )?(.+?)(?:\.\.\.(\S+)(?: \[(.*)\])?)?")
_ENTRY = re.compile(r"([ MTADRCU?!m])([ MTADRCU?!m]) (.+)")
_CONFLICTS = {
    "UU": "",
    "AA": "added by both",
    "DD": "deleted by both",
    "AU": "added by us",
    "UA": "added by them",
    "DU": "deleted by us",
    "UD": "deleted by them",
}
_OUTSIDE = {"??": "Untracked", "!!": "Ignored"}
_KINDS = {"A": "new", "D": "deleted", "C": "copied", "T": "type changed"}
_GROUP_TOKENS = 250
_GROUPS = ("In conflict", "Staged", "Not staged", *_OUTSIDE.values())
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def describe(short: str, git_folder: Path, room: int) -> tuple[str, str]:
    """The text and its summary, from the output of `status --short --branch`."""
    lines: list[str] = []
    groups: dict[str, list[str]] = {name: [] for name in _GROUPS}
    for line in short.split("\n"):
        if branch := _BRANCH.fullmatch(line):
            lines.append(_branch(*branch.groups("")))
        elif entry := _ENTRY.fullmatch(line):
            for group, kind in _places(entry[1], entry[2]):
                # Of a renamed file, only the staged change is the renaming.
                path = entry[3].rpartition(" -> ")[2] if entry[1] == "R" and group != "Staged" else entry[3]
                groups[group].append(f"{path} ({kind})" if kind else path)
        elif line:
            lines.append(line)  # a warning
    marked = (name for mark, name in _OPERATIONS.items() if os.path.lexists(git_folder / mark))
    if operation := next(marked, ""):
        lines.append(
            f"{operation} in progress: add what is resolved, then {operation} --continue (or --abort)"
        )
    filled = {name: paths for name, paths in groups.items() if paths}
    share = min((room - tokens.estimate("\n".join(lines))) // max(len(filled), 1) - 30, _GROUP_TOKENS)
    lines += [f"{name}: {_listed(paths, share)}" for name, paths in filled.items()] or ["Nothing to commit."]
    summary = ", ".join(f"{len(paths):,} {name.lower()}" for name, paths in filled.items())
    return "\n".join(lines), summary or "clean"


def _branch(unborn: str, name: str, upstream: str, distance: str) -> str:
    if name == "HEAD (no branch)":
        return "On no branch (detached HEAD)"
    if unborn:
        return f"On {name}, no commits yet"
    return f"On {name}, tracking {upstream} ({distance or 'level'})" if upstream else f"On {name}"


def _places(staged: str, unstaged: str) -> list[tuple[str, str]]:
    code = staged + unstaged
    if code in _CONFLICTS:
        return [("In conflict", _CONFLICTS[code])]
    if code in _OUTSIDE:
        return [(_OUTSIDE[code], "")]
    sides = (("Staged", staged), ("Not staged", unstaged))
    return [(group, _KINDS.get(letter, "")) for group, letter in sides if letter != " "]


def _listed(paths: list[str], room: int) -> str:
    if tokens.fits(whole := ", ".join(paths), room):
        return whole
    count = max(tokens.head(whole, room).count(", "), 1)
    return f"{', '.join(paths[:count])} and {len(paths) - count:,} more (status --short lists all)"
