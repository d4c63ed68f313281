"""The user's answer to "trust this project?", kept where the project cannot bring its own."""

from pathlib import Path

from agentcli.settings.folders import Folders, project_key
from agentcli.store import private

FORMAT = 1


def accepted(folders: Folders, root: Path) -> str | None:
    """The hash of what the user last accepted in this project."""
    return private.read_document(_path(folders, root), FORMAT).get("accepted")


def declined(folders: Folders, root: Path) -> str | None:
    return private.read_document(_path(folders, root), FORMAT).get("declined")


def save(folders: Folders, root: Path, digest: str, *, accept: bool) -> None:
    answer = {"project": str(root), "accepted" if accept else "declined": digest}
    private.write_document(_path(folders, root), FORMAT, answer)


def _path(folders: Folders, root: Path) -> Path:
    return folders.data / "trust" / f"{project_key(root)}.json"
