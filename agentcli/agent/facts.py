"""What a turn really did, whatever the model says of it: the files that changed, and what was run since."""

import posixpath
import re
from dataclasses import dataclass, field

from agentcli.events import Ran
from agentcli.messages import Call, Result
from agentcli.wording import some_of
from agentcli.workspace.projects.file_kinds import IS_CODE, IS_PROSE

_EDITORS = {"edit_file", "write_file", "edit_lines", "apply_patch", "replace_in_files"}
_RUNNERS = {"run_command", "check", "run_code"}
_RUNS_TESTS = re.compile(r"\b(?:py|c|vi|unit)?test|\bjest\b|\br?spec\b|\btox\b|make check")
_LAUNCHER = re.compile(
    r"(?:.*/)?(?:python[\d.]*|py|node|np[mx]|pnpm|yarn|bun|deno|uv|poetry|make|cargo|go|(?:ba)?sh|mvn|dotnet|gradlew?)"
)
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_HIDES_A_FAILURE = re.compile(r"[|;\n]|(?<![&>])&(?![&>])")  # the exit code is then only the last part's
_SHOWN_FILES = 5
_SHOWN_RUNS = 3
_COMMAND_WIDTH = 60


@dataclass
class Facts:
    changed: dict[str, None] = field(default_factory=dict)  # an ordered set
    runs: dict[str, Ran] = field(default_factory=dict)  # since the last change; the latest of each command
    unchecked: list[str] = field(default_factory=list)  # code that changed, with nothing run since
    failed_edits: dict[str, None] = field(default_factory=dict)  # files whose last edit failed
    commands: list[str] = field(default_factory=list)
    acted: bool = False  # on something other than files, perhaps
    refused: bool = False
    # From `outcome.inspect`, which looks at the files themselves.
    broken: dict[str, str] = field(default_factory=dict)  # path -> its syntax error
    weakened: str = ""
    restored: set[str] = field(default_factory=set)  # they changed, and are as they were again
    removed: set[str] = field(default_factory=set)
    unwatched: bool = False  # something may have changed files unseen
    worth_telling: bool = False
    _prose_since: bool = False

    def record(self, call: Call, result: Result) -> None:
        self.refused |= result.refused
        self.acted |= result.acted
        self.unwatched |= result.ok and call.arguments.get("background") is True
        self._follow_edits(call, result)
        is_run = result.ran and call.name in _RUNNERS
        self.commands += [call.subject] if is_run else []
        code = [path for path in result.changed if IS_CODE.search(path)]
        # A build or a test may leave files behind. Any other command that changes files is a change.
        is_check = is_run and (not result.changed or runs_tests(call) or bool(self.unchecked and not code))
        is_news = call.name != "delegate" or not self.changed.keys() >= set(result.changed)
        if is_check:
            self.runs.pop(command := _command_of(call), None)
            self.runs[command] = Ran(command, _passed(call, result))
            self.unchecked, self._prose_since = [], False
        elif result.changed and is_news:
            self._prose_since = all(map(IS_PROSE.search, result.changed))
            self.runs = self.runs if self._prose_since else {}
            self.unchecked = list(dict.fromkeys([*self.unchecked, *code]))
        self.changed |= dict.fromkeys(result.changed)

    def _follow_edits(self, call: Call, result: Result) -> None:
        if result.changed:  # a failed edit of many files, or of none, is made good by whichever succeeds
            self.failed_edits = {
                path: None
                for path in self.failed_edits
                if path and not any(f"/{path}".endswith(f"/{changed}") for changed in result.changed)
            }
        if call.name not in _EDITORS or result.summary == "interrupted":
            return
        named = str(call.arguments.get("path") or "").replace("\\", "/")
        path = named and posixpath.normpath(named)
        if result.ok or result.refused:
            self.failed_edits.pop(path, None)
        else:
            self.failed_edits[path] = None

    @property
    def problems(self) -> list[str]:
        found = [f"{path} does not parse ({error})." for path, error in self.broken.items()]
        found = found[:_SHOWN_FILES] + [f"Nor do {len(found) - _SHOWN_FILES} more."] * (
            len(found) > _SHOWN_FILES
        )
        found += [self.failed_edit] if self.failed_edits else []
        return found + ([f"Existing tests were weakened in {self.weakened}."] if self.weakened else [])

    @property
    def failed_edit(self) -> str:
        named = [path for path in self.failed_edits if path]
        return (
            f"The last edit of {some_of(named, _SHOWN_FILES)} failed." if named else "The last edit failed."
        )

    @property
    def line(self) -> str:
        runs = ", ".join(map(_told, list(self.runs.values())[-_SHOWN_RUNS:]))
        if changed := [path for path in self.changed if path not in self.restored]:
            since = "Before the last change to the docs" if self._prose_since else "Since then"
            parts = [
                _listed("Changed", [path for path in changed if path not in self.removed]),
                _listed("Removed", [path for path in changed if path in self.removed]),
                f"{since}: {runs}." if runs else "Nothing was run since.",
            ]
        else:
            parts = [
                "No change to a file was seen." if self.unwatched else "No file changed.",
                runs and f"{runs}.",
            ]
        return " ".join(filter(None, [*parts, *self.problems]))


def runs_tests(call: Call) -> bool:
    """By its program or script. `sed -i … test_a.py` only names a test."""
    if call.name != "run_command":
        return (call.name, call.action) == ("check", "test")
    parts = (part.split() for part in re.split(r"[;&|\n]", _QUOTED.sub("", call.subject.partition("<<")[0])))
    return any(
        _RUNS_TESTS.search(
            " ".join(words) if _LAUNCHER.fullmatch(words[0]) else words[0].removeprefix("test")
        )
        for words in parts
        if words
    )


def _listed(verb: str, paths: list[str]) -> str:
    return f"{verb} {some_of(paths, _SHOWN_FILES)}." if paths else ""


def _command_of(call: Call) -> str:
    return call.subject if call.name == "run_command" else f"{call.name} {call.subject}"


def _passed(call: Call, result: Result) -> bool | None:
    hidden = call.name == "run_command" and _HIDES_A_FAILURE.search(_QUOTED.sub("", call.subject).strip())
    return None if hidden and result.ok else result.ok


def _told(ran: Ran) -> str:
    command = " ".join(re.sub(r"^cd \S+ && ", "", ran.command).split())
    shown = command if len(command) <= _COMMAND_WIDTH else f"{command[: _COMMAND_WIDTH - 1]}…"
    return (
        f"`{shown}` " + {True: "passed", False: "failed", None: "ran, with its exit code hidden"}[ran.passed]
    )
