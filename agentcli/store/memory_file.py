"""Where memories are kept. Apart from `memories`, so that a run without any never imports SQLite."""

from pathlib import Path

from agentcli.settings.folders import Folders


def memory_file(folders: Folders) -> Path:
    return folders.data / "memory" / "memories.db"
