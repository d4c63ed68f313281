"""Reading a settings file or a prompt, however an editor saved it."""

import codecs
from pathlib import Path

from agentcli.errors import UsageError

_FILE_LIMIT = 1_000_000


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_FILE_LIMIT + 1)
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from None
    if len(data) > _FILE_LIMIT:
        raise UsageError(f"{path} is over 1 MB, too large for settings or a prompt. Check the path.")
    return data


def decode(data: bytes) -> str:
    # What Notepad and PowerShell write: UTF-8 or UTF-16 with a BOM, or the Western code page.
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode(read_bytes(path))
