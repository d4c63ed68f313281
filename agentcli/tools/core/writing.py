"""write_file and edit_file. They describe a change; the dispatcher has it approved and written."""

from dataclasses import replace
from pathlib import Path

from agentcli import tokens
from agentcli.errors import ToolError
from agentcli.messages import Result
from agentcli.policy import secrets
from agentcli.policy.intents import Change
from agentcli.tools.core.reading import check_text_file, count_lines, inside, readable
from agentcli.tools.tool import tool
from agentcli.tools.workbench import Workbench
from agentcli.workspace import diffs, edits, placeholders, syntax
from agentcli.workspace.changes import FileChange, check_writable
from agentcli.workspace.document import Document, Splice
from agentcli.workspace.text import MAX_EDIT_BYTES, decode, fingerprint_of, plain_line_ends

_ECHO_TOKENS = 200
_ECHO_BLOCKS = 3
_ECHO_MARGIN = 80


@tool(group="core")
def write_file(bench: Workbench, path: str, content: str, append: bool = False) -> Change:
    """Create a file, replace all of it, or append."""
    file = inside(bench.project, path)
    shown = bench.project.show(file)
    if path.endswith(("/", "\\")):
        raise ToolError(f"{path} names a folder. Give a file's path; its folders are made for you.")
    check_size(shown, len(content))
    with readable(shown):
        before = load(bench, file) if file.exists() else None
    document = Document(before or b"")
    content = secrets.unmask(content, document.text)
    if append:
        splice = Splice(len(document.text), len(document.text), _appended(document.text, content))
    else:
        _check_rewrite(bench, shown, document, content)
        splice = Splice(0, len(document.text), content)
    # An empty file has no line ends to keep, so it gets those of `content`.
    after = document.spliced([splice._replace(text=plain_line_ends(splice.text)) if before else splice])
    verb = "Created" if before is None else "Appended to" if append else "Wrote"
    return described(bench, FileChange(file, before, after), verb, echo=False)


@tool(group="core")
def edit_file(bench: Workbench, path: str, old_text: str, new_text: str, replace_all: bool = False) -> Change:
    """Replace text that occurs once in a file."""
    file = inside(bench.project, path)
    if not old_text:
        raise ToolError("old_text is empty. Give the text to replace, or use write_file to create or append.")
    document = Document(load(bench, file))
    old, new = (secrets.unmask(plain_line_ends(text), document.text) for text in (old_text, new_text))
    try:
        splices, slip = edits.find(document.text, old, new, every=replace_all, forgiving=bench.repairs)
    except ToolError as miss:
        # It quotes a few lines, and one line of a private key is a secret only to the whole file.
        raise ToolError(secrets.mask(str(miss), secrets_in(document.text))) from None
    check_size(path, sum(len(splice.text) for splice in splices))
    after = document.spliced(splices)
    if after == document.data:
        raise ToolError("this edit changes nothing. Make new_text differ from old_text.")
    verb = "Edited" if len(splices) == 1 else f"Edited {len(splices)} places in"
    change = described(bench, FileChange(file, document.data, after), verb, echo=True)
    if not slip:
        return change
    return replace(change, result=replace(change.result, summary=f"{change.result.summary}, ignoring {slip}"))


def secrets_in(text: str) -> list[str]:
    return list(secrets.masked_values(text).values())


def load(bench: Workbench, file: Path) -> bytes:
    shown = bench.project.show(file)
    check_text_file(bench.project, file)
    with readable(shown):
        check_size(shown, file.stat().st_size)
        check_writable(file)  # before the user is asked to approve in vain
        return file.read_bytes()


def check_size(shown: str, size: int) -> None:
    if size > MAX_EDIT_BYTES:
        raise ToolError(f"{shown} is or would be over the {MAX_EDIT_BYTES // 10**6} MB limit. Use a command.")


def check_seen(bench: Workbench, shown: str, document: Document) -> None:
    if document.text and shown not in bench.seen:
        raise ToolError(f"{shown} exists and you have not read it. Read it first, or use edit_file.")
    if document.text and bench.seen[shown] != fingerprint_of(document.data):
        raise ToolError(f"{shown} changed since you read it. Read it again first.")


def _check_rewrite(bench: Workbench, shown: str, document: Document, content: str) -> None:
    check_seen(bench, shown, document)
    if document.text and (line := placeholders.introduced(document.text, plain_line_ends(content))):
        raise ToolError(f'"{line}" would replace real text. Write the whole file, or use edit_file.')


def _appended(text: str, content: str) -> str:
    """Whole lines start on a line of their own, even if the file has no final newline."""
    joins_last_line = text and not text.endswith("\n") and not content.startswith(("\n", "\r"))
    return "\n" + content if joins_last_line and content.endswith("\n") else content


def described(bench: Workbench, change: FileChange, verb: str, *, echo: bool) -> Change:
    shown, after = bench.project.show(change.path), change.after or b""
    check_size(shown, len(after))
    if change.before == after:
        return Change((), Result(f"{shown} already has this content.", summary="no change"))
    old_text, new_text = decode(change.before or b""), decode(after)
    old, new = diffs.split_lines(old_text), diffs.split_lines(new_text)
    blocks = diffs.changed_blocks(old, new)
    added = sum(block.new_end - block.new_start for block in blocks)
    summary = f"+{added} -{added + len(old) - len(new)}"
    lines = [f"{verb} {shown} ({summary if echo else count_lines(len(new))})."]
    if error := syntax.introduced_error(change.path, old_text, new_text):
        lines.append(f"It now has a syntax error: {error}. Fix it.")
        summary += ", syntax error"
    if echo:
        lines.append(echoed(blocks, old_text, new_text, min(_ECHO_TOKENS, bench.result_tokens // 2)))
    known = not old_text or bench.seen.get(shown) == fingerprint_of(change.before or b"")
    seen = {shown: fingerprint_of(after)} if known else {}
    return Change((change,), Result("\n".join(lines), summary=summary, changed=(shown,), seen=seen))


def echoed(blocks: list[diffs.Block], old_text: str, new_text: str, room: int) -> str:
    # Masked before it is cut to size, which could part a secret from the name that gives it away.
    old, new = (diffs.split_lines(secrets.mask(text)) for text in (old_text, new_text))
    return secrets.mask(_echo(blocks, old, new, room), secrets_in(old_text))


def _echo(blocks: list[diffs.Block], old: list[str], new: list[str], room: int) -> str:
    """The changed lines as they now are, which saves the model a read."""
    parts = []
    for block in blocks[:_ECHO_BLOCKS]:
        lines = new[block.new_start : block.new_end]
        if not lines:
            parts.append(f"[removed at line {block.new_start + 1}]")
            continue
        if block.old_start < block.old_end:
            lines[0] = diffs.around_difference(old[block.old_start], lines[0], _ECHO_MARGIN)[1]
        parts.append(f"[line {block.new_start + 1}]\n" + "".join(lines).removesuffix("\n"))
    whole = "\n".join(parts)
    start = whole if tokens.fits(whole, room) else tokens.head(whole, room)
    return start if start == whole and len(blocks) <= _ECHO_BLOCKS else start + "\n[…]"
