"""Slips that have one reading for one tool only: its parameters' names, its choices, and split arguments."""

import re
from collections.abc import Callable

from agentcli.messages import Json
from agentcli.model.tool_names import folded

_CLI = {"args": "command cmd subcommand arguments argv command_line"}
_PAGES = "page page_range page_number page_numbers"
_SKILL = "skill skill_name"

# Tool -> parameter -> other names for it.
ALIASES = {
    "manage_file": {"action": "operation op", "path": "src from old_path", "to": "dst target new_name"},
    "apply_patch": {"diff": "patch patch_text input content text unified_diff"},
    "edit_lines": {
        "start": "start_line line_start from_line first_line line line_number",
        "end": "end_line line_end to_line last_line",
        "text": "content new_text new_content new_string replacement lines code",
    },
    "replace_in_files": {
        "pattern": "find search_text",
        "replacement": "replace replace_with new new_text new_string new_str",
        "glob": "files path file",
        "literal": "fixed_strings",
    },
    "job": {"action": "operation", "id": "job job_id job_number", "text": "pattern until input stdin"},
    "git": _CLI,
    "github": _CLI,
    "symbols": {"name": "symbol symbol_name old_name query", "new_name": "to new rename_to"},
    "check": {"kind": "type check action", "args": "arguments flags options"},
    "run_code": {"language": "lang", "code": "script snippet source_code content", "flags": "options"},
    "packages": {"names": "name package packages package_name"},
    "web_search": {"query": "q search search_query search_term keywords", "lang": "language"},
    "fetch_url": {"url": "uri link address", "selector": "css css_selector"},
    "research": {"question": "query topic"},
    "browser": {"target": "url element ref element_id", "text": "value key"},
    "look": {"path": "image image_path", "question": "prompt query", "pages": _PAGES},
    "convert": {"path": "input input_path src", "to": "output output_path format target", "pages": _PAGES},
    "query_data": {"path": "database db db_path csv", "query": "sql sql_query statement jsonpath q"},
    "calculate": {"expression": "expr formula query input"},
    "remember": {"text": "content fact memory note", "tags": "tag", "id": "memory_id"},
    "recall": {"query": "text search q keywords"},
    "forget": {"id": "memory_id memory"},
    "load_skill": {"name": _SKILL},
    "save_skill": {"name": _SKILL, "content": "instructions"},
    "define_tool": {"name": "tool tool_name", "code": "content source source_code"},
    "delegate": {"task": "prompt instructions", "role": "agent agent_type subagent_type"},
    "desktop": {"text": "content message url"},
}

# Tool -> choice -> other words for it.
CHOICES = {
    "manage_file": {
        "move": "mv",
        "copy": "cp",
        "delete": "rm del",
        "mkdir": "create_directory",
        "info": "stat",
    },
    "job": {
        "output": "status logs log read poll",
        "input": "send write",
        "stop": "cancel terminate",
        "list": "ls",
    },
    "symbols": {"definition": "def define", "references": "refs usages callers", "outline": "list"},
    "check": {
        "test": "pytest",
        "types": "type typecheck type_check mypy",
        "format": "fmt",
        "build": "compile",
    },
    "run_code": {"javascript": "nodejs"},
    "packages": {"install": "add"},
    "browser": {"open": "goto visit", "type": "fill", "eval": "evaluate"},
    "remember": {"global": "user personal", "project": "local repo workspace"},
    "recall": {"memory": "memories", "files": "file"},
}

_FILE_NAMES = ("path", "file", "filepath", "filename")
_FILE_HEADER = re.compile(r"^[ \t]*(?:diff --git |--- \S|\+\+\+ \S|\*\*\* \w+ File:).*", re.MULTILINE)


def joined(tool: str, arguments: Json) -> Json:
    """With what was given in two parameters put into the one that the tool has."""
    return _JOINERS[tool](arguments) if tool in _JOINERS else arguments


def _patch_and_path(arguments: Json) -> Json:
    key = next((key for key in arguments if folded(key) in _FILE_NAMES), "")
    name = next((name for name in ("diff", *ALIASES["apply_patch"]["diff"].split()) if name in arguments), "")
    path, diff = arguments.get(key), arguments.get(name)
    if not (isinstance(path, str) and isinstance(diff, str) and path and path.isprintable()):
        return arguments
    rest = {other: value for other, value in arguments.items() if other != key}
    hunk = re.search(r"^@@", diff, re.MULTILINE)
    start = hunk.start() if hunk else len(diff)
    if headers := _FILE_HEADER.findall(diff, 0, start):
        named = re.compile(rf"[ /]{re.escape(path.removeprefix('./'))}(?!\S)")
        return rest if any(map(named.search, headers)) else arguments
    if not hunk:
        return arguments
    old, new = ("", "") if re.match(r"[/\\~]|[A-Za-z]:", path) else ("a/", "b/")
    return rest | {name: f"{diff[:start]}--- {old}{path}\n+++ {new}{path}\n{diff[start:]}"}


def _subcommand_and_args(arguments: Json) -> Json:
    key = next((key for key in ("command", "subcommand") if key in arguments), "")
    word, args = arguments.get(key), arguments.get("args")
    if not (isinstance(word, str) and isinstance(args, str) and re.fullmatch(r"[a-z-]+", word)):
        return arguments
    rest = {other: value for other, value in arguments.items() if other != key}
    return rest if args.split()[:1] == [word] else rest | {"args": f"{word} {args}".strip()}


_JOINERS: dict[str, Callable[[Json], Json]] = {
    "apply_patch": _patch_and_path,
    "git": _subcommand_and_args,
    "github": _subcommand_and_args,
}
