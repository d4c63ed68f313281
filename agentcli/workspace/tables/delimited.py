"""The rows of a CSV or TSV file, whatever its separator."""

import csv
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from agentcli.errors import ToolError
from agentcli.workspace.tables.cells import Cell, meaning
from agentcli.workspace.tables.wording import count
from agentcli.workspace.text import stream_text

Row = tuple[int, list[Cell]]  # its number in the file, from 1, and its trimmed cells

LONGEST_LINE = 10_000_000
_SEPARATORS = "\t;|,"  # on a tie the rarer wins, since commas are also in text and numbers
_NO_SEPARATOR = "\x1f"
_SAMPLE_LINES = 200
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_GUARDED = re.compile(r'^="(.*)"$')  # how exports keep Excel from dropping leading zeros


def lines_of(path: Path) -> Iterator[str]:
    """Each line with its end. Text that looks the same is made the same."""
    unfinished = ""
    for piece in stream_text(path):
        whole, end, unfinished = (unfinished + piece).rpartition("\n")
        if len(unfinished) > LONGEST_LINE:
            raise ToolError(f"{path.name} has a line of over {LONGEST_LINE:,} characters. Use grep.")
        if end:
            yield from (line + "\n" for line in plain(whole).split("\n"))
    if unfinished:
        yield plain(unfinished) + "\n"


def plain(text: str) -> str:
    # A mark in the middle is left when two files are joined.
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\0", "").replace("\ufeff", "")


class Delimited:
    def __init__(self, path: Path) -> None:
        csv.field_size_limit(LONGEST_LINE)
        self._path = path
        sample = list(islice(lines_of(path), _SAMPLE_LINES))
        declared = _DECLARED.fullmatch(sample[0]) if sample else None
        self._skipped = 1 if declared else 0
        self.separator = declared[1] if declared else _separator(sample)
        self._unclosed: list[int] = []

    def rows(self) -> Iterator[Row]:
        self._unclosed = []
        lines = islice(lines_of(self._path), self._skipped, None)
        return _records(lines, self.separator, self._skipped + 1, self._unclosed)

    @property
    def notes(self) -> list[str]:
        if not self._unclosed:
            return []
        where = f"{count(len(self._unclosed), 'row')} (first: row {self._unclosed[0]})"
        return [f"A quote is never closed in {where}; it is read as part of the text."]


def _separator(sample: list[str]) -> str:
    best, best_score = _NO_SEPARATOR, 0
    for separator in _SEPARATORS:
        widths = [len(cells) for _, cells in _records(sample, separator, 1, []) if any(cells)]
        split = [width for width in widths if width > 1]
        # A title or a footer is not split; in a file of one column, a few lines are by chance.
        if len(split) * 2 >= len(widths) > 0 or (len(split) > 1 and min(widths[-2:]) > 1):
            score = len(split) + Counter(split).most_common(1)[0][1]
            best, best_score = (separator, score) if score > best_score else (best, best_score)
    lines = [line.strip() for line in sample if line.strip()]
    numbers_only = all(meaning(line).kind in ("number", "missing") for line in lines[1:])
    return _NO_SEPARATOR if best == "," and "," not in lines[0] and numbers_only else best


def _records(lines: Iterable[str], separator: str, number: int, unclosed: list[int]) -> Iterator[Row]:
    taken: list[str] = []  # the lines of the record in hand
    again: deque[str] = deque()
    rest = iter(lines)

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(rest, "")):
            taken.append(line)
            yield line

    while True:
        # Strict, or one stray quote would swallow every row up to the next.
        try:
            for record in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                if '="' in taken[0]:
                    record = [_GUARDED.sub(r"\1", cell) for cell in record]
                yield number, list(map(str.strip, record))
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            cells, is_closed = _forgiven("".join(taken), separator)
            if cells is None or (not is_closed and len(taken) > 1):
                again.extendleft(reversed(taken[1:]))
                del taken[1:]
                cells, is_closed = _forgiven(taken[0], separator)
            unclosed.extend([] if is_closed else [number])
            yield number, cells or []
            number += len(taken)
            taken.clear()


def _forgiven(record: str, separator: str) -> tuple[list[Cell] | None, bool]:
    """A record with padding after a quote, \\" for a quote, or quotes that are only text. None if it is several."""
    between = re.escape(separator)
    end = rf'" *(?={between}|\n\Z)'
    field = re.compile(rf' *"((?:""|[^"])*+){end}| *"((?:\\"|[^"])*+){end}|[^{between}\n]*')
    cells: list[Cell] = []
    start, is_closed = 0, True
    while start < len(record):
        found = field.match(record, start)
        assert found
        if found[1] is not None:
            cells.append(found[1].replace('""', '"').strip())
        elif found[2] is not None:
            cells.append(found[2].replace('\\"', '"').strip())
        else:
            cells.append(text := found[0].strip())
            is_closed = is_closed and not (text.startswith('"') and text.count('"') % 2)
        start = found.end() + 1
        if record[found.end()] == "\n" and start < len(record):
            return None, False
    return cells, is_closed
