"""Other agents' names for parameters. One that could change what a call does is mapped or refused."""

import math
from collections.abc import Callable
from typing import Any

from agentcli.errors import ToolError
from agentcli.messages import Json
from agentcli.model.tool_names import folded
from agentcli.tools.repair import groups, values
from agentcli.tools.tool import Tool

LOOKING = {"read_file", "grep", "list_files"}  # a lost option costs these nothing but a longer answer

# An alias counts only for a tool that has the parameter, and has none by the alias's own name.
_ALIASES = {
    "path": "file file_path file_name absolute_path relative_path target_file source source_path"
    " dir dir_path directory directory_path folder target_directory",
    "to": "destination destination_path dest new_path",
    "content": "contents text file_text file_content file_contents data body code",
    "old_text": "old old_string old_str old_content search search_text find",
    "new_text": "new new_string new_str new_content replace replace_text replace_with replacement",
    "replace_all": "all global allow_multiple all_occurrences",
    "command": "cmd script command_line shell_command",
    "timeout": "timeout_s timeout_sec timeout_secs timeout_seconds",
    "offset": "start start_line line_start from_line start_line_one_indexed",
    "limit": "max_lines num_lines line_count",
    "pattern": "regex query search search_term",
    "glob": "pattern include include_pattern file_pattern glob_pattern",
    "mode": "output_mode",
    "context": "context_lines -C",
    "ignore_case": "case_insensitive -i",
    "items": "todos tasks plan steps task_list",
    "group": "name group_name",
    "text": "plan",
    "background": "run_in_background is_background",
}
_WRAPPERS = ("arguments", "args", "parameters", "params", "input")

# Words for a person, which ask nothing of the tool.
_REMARKS = {
    *("description", "explanation", "instruction", "justification", "reason", "summary", "thought"),
    *("requiresapproval", "securityrisk", "taskprogress", "linecount", "yieldtimems", "maxoutputtokens"),
}
# Options that are harmless at these values, since the tools do that anyway. Any other is harmless when off.
_USUAL: dict[str, tuple[Any, ...]] = {
    "encoding": ("utf-8", "utf8"),
    "mode": ("w", "write", "overwrite", "rewrite"),
    "expectedreplacements": ("1",),
    **dict.fromkeys(("overwrite", "create", "createdirs", "createdirectories"), ("true",)),
    **dict.fromkeys(("cwd", "workdir", "directory", "dirpath", "workingdirectory"), (".", "./", "")),
}
_OFF = ("false", "")


def fitted(tool: Tool, arguments: Json) -> Json:
    """Raises ToolError for arguments that ask for what the tool cannot do."""
    schemas: Json = tool.spec.parameters["properties"]
    if tool.spec.parameters.get("additionalProperties"):  # an MCP tool that takes any name as it stands
        return arguments
    own = {folded(alias): name for name in schemas for alias in _ALIASES.get(name, "").split()}
    aliases, choices = groups.ALIASES.get(tool.name, {}), groups.CHOICES.get(tool.name, {})
    own |= {folded(alias): name for name in schemas for alias in aliases.get(name, "").split()}
    own |= {folded(name): name for name in schemas}
    result: Json = {}
    unknown: Json = {}
    for key, value in groups.joined(tool.name, _unwrapped(arguments, schemas)).items():
        if name := key if key in schemas else own.get(folded(key)):
            _put(result, name, values.typed(value, name, schemas[name], choices))
        elif value is not None:
            unknown[key] = value
    for key, value in unknown.items():
        for name, converted in _converted(tool.name, key, value, result).items():
            _put(result, name, converted)
    return values.with_json_content(result) if tool.name == "write_file" else result


def _unwrapped(arguments: Json, schemas: Json) -> Json:
    """`{"arguments": {…}}`, or the whole call again, or a list of one edit."""
    for key, value in arguments.items():
        if key in schemas or key not in (*_WRAPPERS, "edits"):
            continue
        inner = values.decoded(value)
        inner = inner[0] if isinstance(inner, list) and len(inner) == 1 else inner
        dropped = (key, "name") if key in _WRAPPERS else (key,)
        rest = {name: other for name, other in arguments.items() if name not in dropped}
        if isinstance(inner, dict) and not rest.keys() & inner.keys():
            return rest | inner
    return arguments


def _put(result: Json, name: str, value: Any) -> None:
    if result.get(name) is None:
        result[name] = value
    elif value is not None and value != result[name]:
        raise ToolError(f"{name} is given twice, with different values.")


def _converted(tool: str, key: str, value: Any, known: Json) -> Json:
    conversion = _CONVERSIONS.get((tool, folded(key)))
    if conversion and (converted := conversion(value, known)) is not None:
        return converted
    if tool in LOOKING or folded(key) in _REMARKS or str(value).lower() in _USUAL.get(folded(key), _OFF):
        return {}
    raise ToolError(f"{tool} has no parameter {key[:40]}.")


def _milliseconds(value: Any, known: Json) -> Json | None:
    count = values.integer(value)
    return None if count is None else {"timeout": math.ceil(min(count, 10**9) / 1000)}


def _last_line(value: Any, known: Json) -> Json | None:
    first, last = max(values.integer(known.get("offset")) or 1, 1), values.integer(value)
    return {"limit": last - first + 1} if last and last >= first else None


def _line_range(value: Any, known: Json) -> Json | None:
    match values.decoded(value):
        case [int(first), last]:
            return {"offset": first} | (_last_line(last, {"offset": first}) or {})
    return None


def _append_mode(value: Any, known: Json) -> Json | None:
    return {"append": True} if str(value).lower() in ("a", "a+", "append") else None


def _case_sensitive(value: Any, known: Json) -> Json | None:
    return {"ignore_case": True} if str(value).lower() == "false" else None


def _exact_text(value: Any, known: Json) -> Json | None:
    """Under the names of edit_file, it is text and no regular expression."""
    return {"pattern": value} | ({} if "literal" in known else {"literal": True})


_CONVERSIONS: dict[tuple[str, str], Callable[[Any, Json], Json | None]] = {
    **{("run_command", f"timeout{unit}"): _milliseconds for unit in ("ms", "millis", "milliseconds")},
    **{("read_file", key): _last_line for key in ("end", "endline", "lineend", "toline")},
    **{("read_file", key): _line_range for key in ("viewrange", "linerange", "lines")},
    **{("replace_in_files", key): _exact_text for key in ("old", "oldtext", "oldstring", "oldstr")},
    ("write_file", "mode"): _append_mode,
    ("grep", "casesensitive"): _case_sensitive,
}
