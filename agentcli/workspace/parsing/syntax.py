"""Notice at once when a change breaks a file's syntax."""

import json
import re
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING

from agentcli.workspace.parsing import grammars

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_CHECKED_CHARACTERS = 500_000  # a syntax tree takes about a hundred times its text's memory

# Only grammars that ast-grep ships: it panics on any other name.
_GRAMMARS = {
    "bash": ".sh .bash",
    "c": ".c",
    "cpp": ".cc .cpp .cxx .h .hh .hpp",
    "csharp": ".cs",
    "css": ".css",
    "dart": ".dart",
    "elixir": ".ex .exs",
    "go": ".go",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs",
    "kotlin": ".kt .kts",
    "lua": ".lua",
    "php": ".php",
    "python": ".py .pyi .pyw",
    "ruby": ".rb",
    "rust": ".rs",
    "scala": ".scala",
    "swift": ".swift",
    "tsx": ".tsx",
    "typescript": ".ts .mts .cts",
    "yaml": ".yaml .yml",
}
GRAMMAR_OF = {suffix: name for name, suffixes in _GRAMMARS.items() for suffix in suffixes.split()}
_WITH_COMMENTS = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|deno|\.?devcontainer|\.eslintrc|\.vscode/[^/]*)\.json$"
)
_NEWER_PYTHON = {
    (3, 12): r"""^\s*type \w|\b(?:def|class) \w+\[|\bf["'].*\{""",
    (3, 14): r"""\bt["']|^\s*except [\w.]+,""",
}


def introduced_error(path: PurePath, before: str, after: str) -> str | None:
    """The error in `after`, unless `before` had one too, as it may in a dialect the parser lacks."""
    check = _CHECKS.get(path.suffix.lower())
    if (
        check is None
        or _WITH_COMMENTS.search(path.as_posix())
        or max(len(before), len(after)) > MAX_CHECKED_CHARACTERS
    ):
        return None
    try:
        error = check(after)
        return error if error and not (before.strip() and check(before)) else None
    except (RecursionError, MemoryError):  # nested too deeply to judge
        return None


def certain_error(path: str, before: str, after: str) -> str | None:
    """Macros, templates and new CSS confuse a grammar, so there the brackets must bear it out."""
    grammar = GRAMMAR_OF.get(PurePath(path).suffix.lower())
    in_doubt = grammar in ("c", "cpp", "css") or (grammar == "yaml" and "{{" in after)
    if in_doubt and all(after.count(pair[0]) == after.count(pair[1]) for pair in ("()", "[]", "{}")):
        return None
    return introduced_error(PurePath(path), before, after)


def is_checked(path: str) -> bool:
    return PurePath(path).suffix.lower() in _CHECKS


def is_exact(path: str) -> bool:
    """Whether the language's own parser judges it, and not a grammar that comes close."""
    return _CHECKS.get(PurePath(path).suffix.lower()) in (_python, _json, _toml)


def _python(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<edit>", "exec", dont_inherit=True)
    except SyntaxError as error:
        if _may_be_newer_python(error) and not _by_grammar("python", text):
            return None
        return f"line {error.lineno or 1}: {error.msg}"
    except ValueError as error:
        return str(error)
    return None


def _may_be_newer_python(error: SyntaxError) -> bool:
    """The project's Python may know more than the one that runs us."""
    newer = (pattern for version, pattern in _NEWER_PYTHON.items() if sys.version_info < version)
    return not isinstance(error, IndentationError) and any(re.search(p, error.text or "") for p in newer)


def _json(text: str) -> str | None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        return f"line {error.lineno}: {error.msg}"
    return None


def _toml(text: str) -> str | None:
    import tomllib

    try:
        tomllib.loads(text)
    except ValueError as error:
        return str(error)
    return None


def parse(grammar: str, text: str) -> "SgNode":
    return grammars.parse(grammar, text.removesuffix("\n") + "\n")  # some grammars need the last newline


def _by_grammar(language: str, text: str) -> str | None:
    if not grammars.has(language):
        return None
    root = parse(language, text)
    if broken := root.find(kind="ERROR"):
        return f"line {broken.range().start.line + 1}: cannot be parsed"
    # The parser recovers from a missing token by adding an empty one.
    for empty in root.find_all(pattern="$$TOKEN", regex="^$"):
        if not empty.is_named():
            return f"line {empty.range().start.line + 1}: missing {empty.kind()}"
    return None


_CHECKS: dict[str, Callable[[str], str | None]] = {
    **{suffix: partial(_by_grammar, name) for suffix, name in GRAMMAR_OF.items()},
    ".py": _python,
    ".pyi": _python,
    ".pyw": _python,
    ".json": _json,
    ".toml": _toml,
}
