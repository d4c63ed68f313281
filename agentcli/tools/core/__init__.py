"""The eight tools that every chat starts with."""

from agentcli.tools.core.commands import run_command
from agentcli.tools.core.organising import load_tools, todo
from agentcli.tools.core.reading import read_file
from agentcli.tools.core.searching import grep, list_files
from agentcli.tools.core.writing import edit_file, write_file

TOOLS = (read_file, write_file, edit_file, grep, list_files, run_command, todo, load_tools)
