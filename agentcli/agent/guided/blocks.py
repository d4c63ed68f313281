"""Finding a file's text in a reply that was to be one code block."""

import re

_FENCE = re.compile(r"[ \t]*(`{3,})([^`]*)")


def closed(reply: str, *, markdown: bool) -> list[str]:
    """The text of each block that has an end. A `markdown` page may hold blocks of its own."""
    if _is_a_page(reply, markdown):
        return []
    return [block for block in _split(reply, markdown)[0] if block.strip()]


def of_new_file(reply: str, *, markdown: bool) -> list[str]:
    """For a reply that was not cut off, and may lack one fence or both. It could be mere talk."""
    if found := closed(reply, markdown=markdown):
        return found
    text = reply if _is_a_page(reply, markdown) or "```" not in reply else _split(reply, markdown)[1]
    return [text.strip("\n") + "\n"] if text.strip() else []


def _is_a_page(reply: str, markdown: bool) -> bool:
    """Then its code blocks are parts of the file, and none of them is the file."""
    return markdown and reply.lstrip().startswith("# ") and not re.search(r"```(?:markdown|md)\b", reply)


def _split(reply: str, markdown: bool) -> tuple[list[str], str]:
    """The closed blocks, and the one that is still open at the end."""
    blocks: list[str] = []
    lines: list[str] = []
    opening, nested = "", False
    for line in reply.split("\n"):
        fence = _FENCE.fullmatch(line)
        if not opening:
            opening = fence[1] if fence else ""
            continue
        if fence and fence[1] == opening:
            names_a_language = bool(fence[2].strip())
            if not (names_a_language or nested):
                blocks.append("".join(lines))
                opening, lines = "", []
                continue
            nested = markdown and names_a_language
        lines.append(line + "\n")
    return blocks, "".join(lines)
