"""Writing our own files: readable by the user alone, and never half written."""

import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from agentcli.errors import AgentError
from agentcli.messages import Json

_READ_BYTES = 1 << 18


def make_folder(path: Path) -> Path:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def replace(path: Path, data: bytes) -> None:
    with _blaming(path):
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
    data = "".join(json.dumps(record) + "\n" for record in records).encode()
    with _blaming(path), _open_to_append(path) as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            data = data if file.read(1) == b"\n" else b"\n" + data
        while data:  # it takes only a part when the disk fills, and the next try says so
            data = data[file.write(data) :]


def _open_to_append(path: Path) -> io.FileIO:
    opening = partial(io.FileIO, path, "ab+", opener=lambda name, flags: os.open(name, flags, 0o600))
    try:
        return opening()
    except FileNotFoundError:
        make_folder(path.parent)
        return opening()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """A failed write names no file, or a temporary one, and the user must know which disk it is."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


def read_lines(path: Path) -> Iterator[Json]:
    """The records of a JSON Lines file, passing over any line that was torn."""
    from pydantic_core import from_json  # three times as fast as `json`, and stricter

    with path.open("rb", buffering=_READ_BYTES) as file:
        for line in file:
            try:
                record = from_json(line, cache_strings="keys")
            except ValueError:
                record = _salvaged(line)
            if isinstance(record, dict):
                yield record


def _salvaged(line: bytes) -> object:
    """It may hold half a surrogate pair, or have a BOM from an editor or NULs from a power cut before it."""
    try:
        return json.JSONDecoder().raw_decode(line.decode("utf-8", "replace").lstrip("\ufeff\0 \t"))[0]
    except (ValueError, RecursionError):
        return None


def check_format(record: Json, newest: int, path: Path) -> None:
    version = record.get("format", 1)
    if isinstance(version, int) and version > newest:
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
