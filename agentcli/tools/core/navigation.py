"""What read_file adds so that a model finds its way in a file: an outline, line numbers, a search, a log's failures."""

import re
from dataclasses import replace
from pathlib import Path

from agentcli import tokens
from agentcli.errors import ToolError
from agentcli.messages import Result
from agentcli.tools import failures
from agentcli.tools.code.symbols.definitions import Definition, defined_in
from agentcli.tools.code.symbols.languages import language_of
from agentcli.tools.code.symbols.sources import SourceFile
from agentcli.tools.context import ToolContext
from agentcli.tools.wording import count_lines, first_that_fit
from agentcli.workspace.text import clipped, stream_decoded

_MAX_PARSED_BYTES = 2_000_000
_MAX_SEARCHED = 20_000_000  # characters; grep is the tool for more
_FEWEST_DEFINITIONS = 3
_OUTLINE_TOKENS = 1200
_NUMBERED_LINES = 80  # numbers add a third to the tokens, so a longer stretch has them only in an index
_INDEX_TOKENS = 120
_FAILURE_TOKENS = 500
_LOG_START_TOKENS = 400
_LINE_CHARACTERS = 200
_TITLE_CHARACTERS = 60
_TEST_BLOCK = re.compile(
    r"""(\s*)(?:\w+\.)?(?:test|it|describe|context|suite)(?:\.\w+)?[( ](['"`])(.+?)\2(?:,| do)"""
)
_PAGE = re.compile(r"(?s)(\[[^\n]*lines (\d+)-(\d+) of \w+[^\n]*\])\n(.*?)(\n\[More: offset=\d+\])?")


def improved(
    ctx: ToolContext, path: Path, page: Result, *, offset: int, limit: int | None, query: str
) -> Result:
    """`page` is the plain stretch of the text that was asked for: a part of the file, or any if there is a `query`."""
    if query:
        return _search(ctx, path, page, query)
    if not (parts := _PAGE.fullmatch(page.text)) or "from column" in parts[1] or ctx.weak:
        return page
    header, body, more = parts[1], parts[4], parts[5] or ""
    first, last = int(parts[2]), int(parts[3])
    if limit is None and offset == 1 and (outline := _outline(ctx, path, header)):
        return outline
    if limit is None and more and not language_of(path.name):
        return _with_failures(ctx, path, page, header, body, first)
    if not ctx.capable:
        return page
    if last - first < _NUMBERED_LINES:
        text = f"{header}\n{numbered(body, first)}{more}"
    else:
        starts = [
            f"{one.names[-1]} {one.place.line}"
            for one in _definitions(ctx, path)
            if first <= one.place.line <= last
        ]
        index = ", ".join(first_that_fit(starts, _INDEX_TOKENS, []))
        text = f"{header}\n{body}" + f"\n[Lines: {index}]" * bool(index) + more
    return replace(page, text=text) if tokens.fits(text, ctx.result_tokens) else page


def numbered(text: str, first: int) -> str:
    """edit_file takes these numbers off again, should the model copy them."""
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(text.split("\n"), first))


def _source(ctx: ToolContext, path: Path) -> SourceFile | None:
    language = language_of(path.name)
    if language is None or path.stat().st_size > _MAX_PARSED_BYTES:
        return None
    return SourceFile(path, ctx.project.show(path), language, path.read_bytes())


def _definitions(ctx: ToolContext, path: Path) -> list[Definition]:
    source = _source(ctx, path)
    return [one for one in defined_in(source) if not one.is_local] if source else []


def _outline(ctx: ToolContext, path: Path, header: str) -> Result | None:
    """As deep as fits. The model has not seen the file's text, so it does not count as read."""
    defined = [
        (one.depth, one.first, f"{one.names[-1]} {one.first}-{one.last}") for one in _definitions(ctx, path)
    ]
    if len(found := max(defined, _test_blocks(ctx, path), key=len)) < _FEWEST_DEFINITIONS:
        return None
    room, total = min(ctx.result_tokens - 80, _OUTLINE_TOKENS), re.findall(r" of (\w+)", header)[-1]
    while True:
        rows = ["  " * depth + label for depth, _, label in found]
        deepest = max(depth for depth, _, _ in found)
        outer = [entry for entry in found if entry[0] < deepest]
        if tokens.fits("\n".join(rows), room) or len(outer) < _FEWEST_DEFINITIONS:
            break
        found = outer
    shown = first_that_fit(rows, room + 30, [])
    rest = [f"… and {len(left)} more, from line {left[0][1]}"] if (left := found[len(shown) :]) else []
    lines = [
        f"[{ctx.project.show(path)}: {total} lines, too long to show. Its outline, with lines:]",
        *shown,
        *rest,
        "[Read a part with offset and limit, or a definition with query=NAME.]",
    ]
    return Result("\n".join(lines), summary=f"outline of {total} lines")


def _test_blocks(ctx: ToolContext, path: Path) -> list[tuple[int, int, str]]:
    """The depth, line and label of each `test("…")`. These are calls, so they define nothing."""
    source, found, indents = _source(ctx, path), [], list[int]()
    for number, line in enumerate(source.text.split("\n") if source else [], 1):
        if block := _TEST_BLOCK.match(line[:_LINE_CHARACTERS]):
            indents = [*(indent for indent in indents if indent < len(block[1])), len(block[1])]
            found.append((len(indents) - 1, number, f"{clipped(block[3], _TITLE_CHARACTERS)} {number}"))
    return found


def _with_failures(ctx: ToolContext, path: Path, page: Result, header: str, body: str, first: int) -> Result:
    """Of a log, the start and the failures say more than a page of what went well."""
    start = tokens.head(body, min(_LOG_START_TOKENS, ctx.result_tokens // 3)).rpartition("\n")[0]
    last = first + start.count("\n")
    text, limit_note = _text(path)
    rest = text.split("\n", last)[-1]
    if not (
        start and (failed := failures.lines(rest, min(_FAILURE_TOKENS, ctx.result_tokens // 2), last + 1))
    ):
        return page
    if int(failed[-1].partition(":")[0]) <= first + body.count("\n"):
        return page  # it shows them all
    header = re.sub(r"lines \d+-\d+", f"lines {first}-{last}", header)
    more = f"[More: offset={last + 1} limit=200]"
    lines = [header, start, "[Failures further on:]", *failed, *limit_note, more]
    return replace(page, text="\n".join(lines), summary=f"lines {first}-{last}, and the failures")


def _search(ctx: ToolContext, path: Path, page: Result, query: str) -> Result:
    shown, (text, limit_note) = ctx.project.show(path), _text(path)
    lines = text.split("\n")
    name = re.sub(r"^(?:async )?(?:def|class|function|func|fn) +|\(.*", "", query)
    if named := [one for one in _definitions(ctx, path) if f".{one.name}".endswith(f".{name}")]:
        parts = [
            f"[{shown}: {one.name}, lines {one.first}-{one.last}]\n"
            + _stretch(ctx, "\n".join(lines[one.first - 1 : one.last]), one.first)
            for one in named
        ]
        return replace(page, text="\n".join(parts), summary=f"lines {named[0].first}-{named[0].last}")
    wanted = query.casefold()
    hits = [f"{n}: {line[:_LINE_CHARACTERS]}" for n, line in enumerate(lines, 1) if wanted in line.casefold()]
    if not hits:
        if not page.summary.startswith("lines "):
            return page  # some models describe what they are after, and this is all of the file
        if limit_note:
            raise ToolError(f"{shown} is too long for query, and its start has no {query[:60]!r}. Use grep.")
        raise ToolError(f"{shown} has no definition or line with {query[:60]!r}. Read it without query.")
    fitting = first_that_fit(hits, ctx.result_tokens // 2, [])
    rest = [f"[… and {len(hits) - len(fitting):,} more]"] * (len(hits) > len(fitting))
    found = count_lines(len(hits))
    rows = [f"[{shown}: {found} with it]", *fitting, *rest, *limit_note]
    return Result("\n".join(rows), summary=f"{found} with it")


def _stretch(ctx: ToolContext, text: str, first: int) -> str:
    return numbered(text, first) if ctx.capable and text.count("\n") < _NUMBERED_LINES else text


def _text(path: Path) -> tuple[str, list[str]]:
    """As much as is searched, and a line that says so if that is not all."""
    pieces, size = list[str](), 0
    for piece, _ in stream_decoded(path):
        if piece and size > _MAX_SEARCHED:
            lines = sum(one.count("\n") for one in pieces)
            return "".join(pieces), [f"[Searched only up to line {lines + 1}. grep searches it all.]"]
        pieces.append(piece)
        size += len(piece)
    return "".join(pieces), []
