"""read_file, and the checks on a path that the writing tools share."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentcli import tokens as token_count
from agentcli.errors import ToolError
from agentcli.messages import Result
from agentcli.policy.intents import Read
from agentcli.tools.tool import tool
from agentcli.tools.workbench import Workbench
from agentcli.workspace.listing import nearest
from agentcli.workspace.pages import Page, read_page
from agentcli.workspace.project import Project
from agentcli.workspace.text import fingerprint, is_binary

_CHARACTERS_PER_TOKEN = 25  # the most that `tokens.estimate` allows, so a page always overflows its budget
_FRAME_TOKENS = 70  # the header and the last line, without the path
_LEAST_TOKENS = 20


@tool(group="core")
def read_file(
    bench: Workbench, path: str, offset: int = 1, limit: int | None = None, column: int = 1
) -> Read:
    """Read a text file. offset and limit count lines."""
    located = bench.project.locate(path)
    saved = bench.saved_results is not None and located.is_relative_to(bench.saved_results.resolve())
    file = located if saved else inside(bench.project, path)
    return Read(
        file,
        lambda: excerpt(
            bench.project, file, tokens=bench.result_tokens, offset=offset, limit=limit, column=column
        ),
    )


def excerpt(
    project: Project, path: Path, *, tokens: int, offset: int = 1, limit: int | None = None, column: int = 1
) -> Result:
    """As many lines as fit in `tokens`, under a one-line header. Raises ToolError."""
    if offset < 0:
        raise ToolError("offset is a line number, counted from 1.")
    offset, column, shown = max(offset, 1), max(column, 1), project.show(path)
    room = max(tokens - _FRAME_TOKENS - token_count.estimate(shown), _LEAST_TOKENS)
    check_text_file(project, path)
    # Taken first: if the file changes during the read, it must count as unseen.
    mark = fingerprint(path)
    seen = {shown: mark} if mark else {}
    with readable(shown):
        page = read_page(path, offset, column, room * _CHARACTERS_PER_TOKEN + 1)
    if page.lines == 0:
        return Result(f"[{shown} is empty]", summary="0 lines", seen=seen)
    if not page.text:
        raise ToolError(f"{shown} ends at line {page.lines}. Start earlier in the file.")
    text, summary = _framed(page, _fitted(page.text, room, limit), offset, column)
    return Result(f"[{shown}: {text}", summary=summary, seen=seen)


def inside(project: Project, path: str) -> Path:
    """Like `Project.resolve`, but points an invented path to the real one."""
    located = project.locate(path)
    if not project.contains(located):
        hint = _suggestion(project, path) or "Use a relative path, or ask the user for --add-dir."
        raise ToolError(f"{path} is outside the project. {hint}")
    return located


def check_text_file(project: Project, path: Path) -> None:
    shown = project.show(path)
    with readable(shown):
        if not path.exists():
            hint = _suggestion(project, shown) or "Use list_files to find it."
            raise ToolError(f"{shown} does not exist. {hint}")
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{shown} is a folder. Use list_files.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{shown} is a pipe, socket or device. Choose a regular file.")
        with path.open("rb") as file:
            if is_binary(file.read(8192)):
                raise ToolError(
                    f"{shown} is binary ({status.st_size} bytes). Use a command that knows its format."
                )


@contextmanager
def readable(shown: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"cannot read {shown}: {error.strerror or error}. Check the path.") from error


def count_lines(count: int) -> str:
    return "1 line" if count == 1 else f"{count} lines"


def _suggestion(project: Project, path: str) -> str:
    names = nearest(project, path)
    return f"Did you mean {' or '.join(names)}?" if names else ""


def _fitted(text: str, tokens: int, limit: int | None) -> str:
    """Whole lines, or a part of the first if even that does not fit."""
    if limit is not None and 0 < limit <= text.count("\n"):
        text = text.removesuffix(text.split("\n", limit)[-1])
    if token_count.fits(text, tokens):
        return text
    start = token_count.head(text, tokens)
    return start[: start.rfind("\n") + 1] or start


def _framed(page: Page, body: str, offset: int, column: int) -> tuple[str, str]:
    """The result from the middle of its header on, and its summary."""
    last = offset + body.removesuffix("\n").count("\n")
    cut = not body.endswith("\n") and body != page.text
    total = page.lines or "many"
    if cut or column > 1:
        span = f"lines {offset}-{last} of {total}, from column {column}"
    elif (offset, last) == (1, page.lines):
        span = count_lines(last)
    else:
        span = f"lines {offset}-{last} of {total}"
    text = f"{span}]\n" + body.removesuffix("\n")
    if cut:
        text += f"\n[Line cut. More: offset={offset} column={column + len(body)}]"
    elif last != page.lines:
        text += f"\n[More: offset={last + 1}]"
    return text, span
