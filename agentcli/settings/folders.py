"""Where the user's settings and data live. Nothing of ours is ever kept in a project."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentcli.errors import UsageError


@dataclass(frozen=True)
class Folders:
    config: Path
    data: Path
    cache: Path
    home: Path = Path("~")  # where other agents keep their skills

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Folders":
        if home := environment.get("AGENTCLI_HOME"):
            root = Path(os.path.expanduser(home)).resolve()
            return cls(root, root, root / "cache")
        import platformdirs

        found = platformdirs.PlatformDirs("agentcli", appauthor=False)
        with suppress(RuntimeError):
            if found.user_data_path.is_absolute():  # an older platformdirs leaves the ~ standing
                return cls(found.user_config_path, found.user_data_path, found.user_cache_path)
        raise UsageError("There is no home folder for settings and chats. Set HOME or AGENTCLI_HOME.")

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def chats(self) -> Path:
        return self.data / "chats"

    @property
    def memories(self) -> Path:
        return self.data / "memory" / "memories.db"

    @property
    def snapshots(self) -> Path:
        return self.data / "snapshots"

    @property
    def models(self) -> Path:
        return self.cache / "models"

    @property
    def logs(self) -> Path:
        return self.data / "logs"


def project_key(root: Path) -> str:
    """A file name that stands for a project folder."""
    readable = "".join(c if c.isascii() and c.isalnum() else "-" for c in root.name)[:40]
    return f"{readable}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
