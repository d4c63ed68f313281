"""Other agents' names for tools, and what templates stick on a name."""

import re
from collections.abc import Collection

from agentcli.messages import Json

# Our tool, the arguments that the other name implies, and the other names.
_ALIASES: tuple[tuple[str, Json, str], ...] = (
    ("read_file", {}, "read view cat open_file view_file file_read read_text_file get_file_contents"),
    ("write_file", {}, "write create create_file write_to_file save_file file_write create_new_file"),
    ("write_file", {"append": True}, "append append_file append_to_file"),
    ("edit_file", {}, "edit multi_edit replace str_replace search_replace replace_in_file file_edit"),
    ("edit_file", {}, "replace_text replace_text_in_file replace_string_in_file search_and_replace"),
    ("run_command", {}, "bash sh shell powershell terminal run exec execute exec_command execute_command"),
    ("run_command", {}, "execute_bash run_shell run_shell_command shell_command local_shell run_bash"),
    ("run_command", {}, "run_terminal_cmd run_terminal_command run_in_terminal"),
    ("grep", {}, "rg ripgrep grep_search grep_files search_files search_file_content search_in_files"),
    (
        "list_files",
        {},
        "ls list list_dir list_directory read_dir print_tree glob find find_files file_search",
    ),
    ("todo", {}, "todos todo_write write_todos update_todos update_todo_list update_plan"),
    ("present_plan", {}, "exit_plan_mode"),
    ("enter_plan", {}, "enter_plan_mode"),
    ("manage_file", {"action": "delete"}, "delete_file remove_file"),
    ("manage_file", {"action": "move"}, "move_file rename_file"),
    ("manage_file", {"action": "copy"}, "copy_file"),
    ("manage_file", {"action": "mkdir"}, "mkdir make_directory create_directory"),
    ("apply_patch", {}, "patch apply_diff"),
    ("edit_lines", {}, "replace_lines"),
    ("replace_in_files", {}, "replace_across_files"),
    ("job", {}, "jobs"),
    ("job", {"action": "output"}, "bash_output"),
    ("job", {"action": "stop"}, "kill_shell kill_bash"),
    ("watch", {}, "watch_files"),
    ("git", {}, "git_command run_git"),
    ("github", {}, "gh"),
    ("project_overview", {}, "analyze_project"),
    ("symbols", {"action": "outline"}, "outline list_code_definition_names"),
    ("symbols", {"action": "definition"}, "find_symbol find_definition go_to_definition"),
    ("symbols", {"action": "references"}, "find_references"),
    ("check", {"kind": "test"}, "run_tests"),
    ("run_code", {"language": "python"}, "run_python execute_python"),
    ("run_code", {"language": "javascript"}, "run_javascript"),
    ("packages", {"action": "install"}, "install_package pip_install"),
    ("desktop", {"action": "copy"}, "write_clipboard"),
    ("remember", {}, "save_memory add_memory"),
    ("recall", {}, "search_memory recall_memory"),
    ("forget", {}, "delete_memory"),
    ("load_skill", {}, "skill use_skill activate_skill"),
    ("save_skill", {}, "create_skill"),
    ("define_tool", {}, "create_tool"),
    ("delegate", {}, "subagent spawn_agent run_subagent"),
    ("list_models", {}, "get_models"),
    ("fetch_url", {}, "fetch web_fetch"),
    ("web_search", {}, "search_web google_search duckduckgo_search"),
    ("research", {}, "deep_research"),
    ("browser", {"action": "open"}, "browser_navigate"),
    ("look", {}, "view_image analyze_image"),
    ("convert", {}, "convert_document"),
    ("query_data", {}, "query_database query_csv"),
    ("calculate", {}, "calculator"),
)
# One tool whose `command` says what it does.
_EDITORS = {"strreplaceeditor", "strreplacebasededittool", "fileeditor", "texteditor"}
_EDITOR_COMMANDS = {"view": "read_file", "create": "write_file", "str_replace": "edit_file"}

_PREFIX = re.compile(r"^(?:(?:to=|(?:functions?|tools?|call|default_api|repo_browser|container)[.:/=_]))+")
_SUFFIX = re.compile(r"(?:commentary|analysis|json|tool)+$")
_NAME = re.compile(r"[\w.=/-]+(?::[^\W\d][\w.-]*)*")


def folded(name: str) -> str:
    """`oldText`, `old_text` and `OLD-TEXT` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


_BY_ALIAS = {folded(alias): (name, implied) for name, implied, known in _ALIASES for alias in known.split()}


def resolved(name: str, arguments: Json, tools: Collection[str]) -> tuple[str, Json]:
    """The name of the tool that is meant, or `name` when there is none."""
    if name in tools or not (written := _NAME.search(name[:200])):
        return name, arguments
    bare = folded(_PREFIX.sub("", written[0].lower()).rpartition(":")[2])
    for key in (folded(name), bare, _SUFFIX.sub("", bare)):
        if len(own := [tool for tool in tools if folded(tool) == key]) == 1:
            return own[0], arguments
        if key in _EDITORS and (meant := _EDITOR_COMMANDS.get(str(arguments.get("command")))):
            return meant, {field: value for field, value in arguments.items() if field != "command"}
        if key in _BY_ALIAS and _BY_ALIAS[key][0] in tools:
            return _BY_ALIAS[key][0], _BY_ALIAS[key][1] | arguments
    return name, arguments


def is_known(name: str, arguments: Json, declared: Collection[str]) -> bool:
    """Whether a tool may go by this name: a declared one, one in the table, or an MCP server's."""
    tools = {*declared, *(tool for tool, _, _ in _ALIASES)}
    return resolved(name, arguments, tools)[0] in tools or bool(re.fullmatch(r"[\w-]+__[\w-]+", name[:200]))
