"""What the user has typed before, for Up and Ctrl+R."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import History

from agentcli.store import private

FORMAT = 1
_KEPT = 2000
_LONGEST = 20_000


class TypedHistory(History):
    def __init__(self, path: Path | None) -> None:
        """With no path it lasts only for this run."""
        super().__init__()
        self._path = path

    def load_history_strings(self) -> Iterable[str]:
        if self._path is None or not self._path.is_file():
            return []
        records = (record for record in private.read_lines(self._path) if record.get("format") == FORMAT)
        return reversed(deque((str(record.get("text", "")) for record in records), maxlen=_KEPT))

    def store_string(self, string: str) -> None:
        if self._path and len(string) <= _LONGEST:
            with suppress(OSError):
                private.append_lines(self._path, [{"format": FORMAT, "text": string}])
