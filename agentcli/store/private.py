"""Writing our own files: readable by the user alone, and never half written."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from agentcli.errors import AgentError
from agentcli.messages import Json


def make_folder(path: Path) -> Path:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def replace(path: Path, data: bytes) -> None:
    handle, temporary = tempfile.mkstemp(dir=make_folder(path.parent), prefix=".new-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
        Path(temporary).replace(path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise


def append_lines(path: Path, records: list[Json]) -> None:
    """Add JSON Lines in one write, on a line of their own even when a kill tore the last one."""
    make_folder(path.parent)
    with open(path, "ab+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        torn = False
        if file.tell():
            file.seek(-1, os.SEEK_END)
            torn = file.read(1) != b"\n"
        file.write(b"\n" * torn + "".join(json.dumps(record) + "\n" for record in records).encode())


def read_lines(path: Path) -> Iterator[Json]:
    """The records of a JSON Lines file, passing over any line that was torn."""
    with path.open("rb") as file:
        for line in file:
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if isinstance(record, dict):
                yield record


def check_format(record: Json, newest: int, path: Path) -> None:
    version = record.get("format", 1)
    if not isinstance(version, int) or version > newest:
        raise AgentError(f"{path} was written by a newer agentcli (format {version}). Upgrade to open it.")


def read_document(path: Path, newest: int) -> Json:
    """A versioned JSON file; empty when it is missing or damaged."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(document, dict):
        return {}
    check_format(document, newest, path)
    return document


def write_document(path: Path, version: int, document: Json) -> None:
    replace(path, json.dumps(document | {"format": version}, indent=1).encode())
