"""The numbers at the head of a GGUF file. The gguf package takes seconds here: it parses every token."""

import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

STRING, ARRAY = 8, 9
FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
LONGEST_KEPT = 1024  # names and per-layer lists are shorter; vocabularies and templates are skipped


def read_shape(path: Path) -> dict[str, Any]:
    """The architecture's keys without their prefix, such as `context_length`. Empty if unreadable."""
    values: dict[str, Any] = {}
    try:
        with path.open("rb") as file:
            magic, _version, _tensors, count = struct.unpack("<4sIQQ", file.read(24))
            for _ in range(count if magic == b"GGUF" else 0):
                key = _value(file, STRING)
                if not key:
                    break
                values[key] = _value(file, _number(file, "I"))
    except (OSError, ValueError, KeyError, OverflowError, RecursionError, struct.error):
        return {}  # llama.cpp will say what is wrong with the file
    prefix = f"{values.get('general.architecture')}."
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def _number(file: BinaryIO, code: str) -> Any:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]


def _value(file: BinaryIO, kind: int) -> Any:
    if kind == STRING:
        length = _number(file, "Q")
        if length <= LONGEST_KEPT:
            return file.read(length).decode("utf-8", "replace")
        file.seek(length, os.SEEK_CUR)
        return None
    if kind != ARRAY:
        return _number(file, FORMATS[kind])
    item, length = _number(file, "I"), _number(file, "Q")
    if length <= LONGEST_KEPT:
        return [_value(file, item) for _ in range(length)]
    if item == STRING:
        for _ in range(length):
            file.seek(_number(file, "Q"), os.SEEK_CUR)
    else:
        file.seek(length * struct.calcsize(FORMATS[item]), os.SEEK_CUR)
    return None
