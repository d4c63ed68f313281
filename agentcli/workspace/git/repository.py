"""Reading a git repository. Nothing here writes to it, or starts a program that its settings name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agentcli.errors import AgentError, UsageError
from agentcli.workspace.git import git_state, patches
from agentcli.workspace.git.patches import Patch
from agentcli.workspace.reading import text

MAX_FILE_BYTES = 1_000_000  # a larger file is named, and not compared
MAX_NEW_FILES = 5_000
_MAX_NEW_BYTES = 50_000_000
_SETTINGS = (
    "core.quotePath=false",
    f"core.bigFileThreshold={MAX_FILE_BYTES}",
    "diff.suppressBlankEmpty=false",
)
# Plumbing: `git diff` would refresh the index, and obey the user's colours and prefixes.
_DIFF = ("diff-index", "-p", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
_OPERATIONS = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


class GitError(AgentError):
    """Git is missing, or could not do what was asked."""


class Repository:
    """The whole repository that a folder lies in. Every method waits for git, so call it in a thread."""

    def __init__(self, folder: Path) -> None:
        try:
            from git import Git
        except ImportError:
            raise GitError("git was not found. Install it, or add its folder to PATH.") from None
        # A hook's GIT_DIR and GIT_INDEX_FILE hold at the top of the tree, wherever the hook has moved since.
        start = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder)
        self._environment = git_state.harmless_environment(start)
        self._git = Git(start)
        try:
            self.top = Path(self._line("rev-parse", "--show-toplevel"))
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise GitError(f"{folder} is not in a git repository. `git init` starts one.") from None
        self._git = Git(self.top)

    def head(self) -> str:
        """The current commit; empty before the first."""
        return self._commit("HEAD")

    def own_file(self, name: str) -> Path:
        """Where git keeps such a file as `index`, in a linked work tree and in a hook too."""
        return self.top / self._line("rev-parse", "--git-path", name)

    def changes(self, since: str = "", *, staged: bool = False) -> list[Patch]:
        """What is staged, or else all that differs, new files too: from HEAD, or from where `since` forked."""
        base = self._fork(since) if since else self.head() or self._empty_tree()
        which = ("--cached", "--ita-invisible-in-index") if staged else ()
        tracked = patches.parse(self._run(*_DIFF, *which, base, "--"))
        return [*tracked, *(() if staged else self._new_files())]

    def paths_changed_since(self, commit: str) -> list[str]:
        return self._paths("diff-tree", "-z", "-r", "--name-only", commit or self._empty_tree(), "HEAD", "--")

    def subjects(self, count: int = 20) -> list[str]:
        """The first lines of the latest commits."""
        options = ("--no-show-signature", "--no-merges", "--encoding=UTF-8", "--format=%s", f"-{count}")
        output = self._run("log", *options, check=False).decode("utf-8", "replace")
        return [subject for subject in output.split("\n") if subject]

    def moves_since(self, time: float) -> list[str]:
        """What moved HEAD, oldest first, in the words of git's own log: "commit: Add a flag"."""
        options = ("--no-show-signature", "--date=unix", "--format=%gd %gs", "-100")
        log = self._run("log", "--walk-reflogs", *options, "HEAD", "--", check=False)
        moves = re.findall(r"(?m)^HEAD@\{(\d+)\} (.+)", log.decode("utf-8", "replace"))
        return [what for when, what in reversed(moves) if int(when) > time]

    def conflicts(self) -> list[str]:
        entries = self._paths("ls-files", "-z", "--unmerged")
        return sorted({entry.partition("\t")[2] for entry in entries})

    def operation(self) -> str:
        """The merge, cherry-pick or revert that the next commit would conclude, if any."""
        return next((name for mark, name in _OPERATIONS.items() if self.own_file(mark).exists()), "")

    def prepared_message(self) -> str:
        """The message that git wrote for that operation."""
        path = self.own_file("MERGE_MSG")
        lines = text.read_text(path, MAX_FILE_BYTES).split("\n") if path.is_file() else []
        comment = self._line("config", "core.commentChar", check=False).replace("auto", "") or "#"
        return "\n".join(line for line in lines if not line.startswith(comment)).strip()

    def _fork(self, name: str) -> str:
        if not (commit := self._commit(name)):
            raise UsageError(f"There is no commit {name[:80]!r}. Name one branch, tag or commit.")
        return self._line("merge-base", commit, "HEAD", check=False) or commit

    def _commit(self, name: str) -> str:
        if "\0" in name:
            return ""
        return self._line(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", check=False
        )

    def _empty_tree(self) -> str:
        return self._line("hash-object", "-t", "tree", "--stdin")

    def _new_files(self) -> Iterator[Patch]:
        found = self._paths("ls-files", "-z", "--others", "--exclude-standard")
        if len(found) > MAX_NEW_FILES:
            raise GitError(
                f"There are {len(found):,} new files, and the limit is {MAX_NEW_FILES:,}. "
                "List what is generated in .gitignore, or stage what you mean."
            )
        left = _MAX_NEW_BYTES
        for path in found:
            if not path.endswith("/"):  # a repository of its own
                data = _content(self.top / path, min(left, MAX_FILE_BYTES))
                left -= len(data or b"")
                yield patches.of_new_file(path, data)

    def _paths(self, *arguments: str) -> list[str]:
        return [path for path in os.fsdecode(self._run(*arguments)).split("\0") if path]

    def _line(self, *arguments: str, check: bool = True) -> str:
        return os.fsdecode(self._run(*arguments, check=check)).removesuffix("\n")

    def _run(self, *arguments: str, check: bool = True) -> bytes:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        code, output, errors = self._git.execute(
            ["git", *settings, *arguments],
            env=self._environment,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        if code and check:
            raise GitError(f"git {arguments[0]} failed: {errors.strip()}")
        return b"" if code else bytes(output)


def _content(path: Path, limit: int) -> bytes | None:
    try:
        if path.is_symlink():  # git stores where it points, which may be anywhere
            return os.fsencode(path.readlink())
        return path.read_bytes() if path.is_file() and path.stat().st_size <= limit else None
    except OSError:
        return None
