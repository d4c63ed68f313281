"""The second half of "decide, then write": a short side request for a file's text, turned into an ordinary call."""

import re
from dataclasses import replace
from difflib import SequenceMatcher

from agentcli import tokens
from agentcli.errors import ToolError
from agentcli.events import Channel
from agentcli.messages import Call, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Prompt
from agentcli.tools.core.reading import check_text_file, inside
from agentcli.tools.workbench import Workbench
from agentcli.workspace import text

_SYSTEM = "You write files. Reply with the file's complete text in one code block, and nothing else."
_BLOCK = re.compile(r"^(`{3,})[^\n`]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_NEW_TOKENS = 700


async def write(call: Call, task: str, bench: Workbench, model: Model, channel: Channel) -> Call:
    path = str(call.arguments["path"])
    try:
        old = _present_text(bench, path)
        request = f"Task: {task}\n\nWrite the file {path}."
        if old:
            request = f"Here is {path}:\n```\n{old.rstrip()}\n```\n\nTask: {task}\n\nWrite the whole updated {path}."
        limit = _NEW_TOKENS + tokens.estimate(old)
        prompt = Prompt(_SYSTEM, [UserMessage(request)], max_tokens=limit, aside=True, quiet=path)
        reply = await model.reply(prompt, channel)
        if reply.cut_off and not _BLOCK.search(reply.message.text):
            raise ToolError(f"the text for {path} did not end, so nothing was written.")
        new = _code(reply.message.text, old)
        if not old:
            return replace(call, name="write_file", arguments={"path": path, "content": new})
        return replace(call, name="edit_file", arguments={"path": path, **_as_edit(old, new)})
    except ToolError as error:
        return replace(call, problem=str(error))


def _present_text(bench: Workbench, path: str) -> str:
    file = inside(bench.project, path)
    if not file.exists():
        return ""
    check_text_file(bench.project, file)
    old = text.read_text(file, text.MAX_EDIT_BYTES)
    if not bench.may_read(file) or not tokens.fits(old, bench.result_tokens):
        raise ToolError(f"{path} cannot be rewritten whole. Change it with a command.")
    return bench.mask(old)


def _code(answer: str, old: str) -> str:
    """Models often show the old text first, so the last block that differs from it is the file."""
    blocks = [match[2] for match in _BLOCK.finditer(answer)] or [answer.strip() + "\n"]
    return next((block for block in reversed(blocks) if block.strip() != old.strip()), blocks[0])


def _as_edit(old: str, new: str) -> dict[str, str]:
    """The smallest run of whole lines that occurs once and holds every difference."""
    before, after = old.rstrip("\n").split("\n"), new.rstrip("\n").split("\n")
    changes = [
        op for op in SequenceMatcher(None, before, after, autojunk=False).get_opcodes() if op[0] != "equal"
    ]
    if not changes:
        raise ToolError("the new text is the same as the old, so nothing changed.")
    if sum(end - start for tag, start, end, _, _ in changes if tag == "delete") > max(3, len(before) // 2):
        raise ToolError("the new text dropped most of the file, so nothing was written.")
    lead, trail = changes[0][1], len(before) - changes[-1][2]
    while True:
        lead, trail = max(lead - 1, 0), max(trail - 1, 0)
        old_text = "\n".join(before[lead : len(before) - trail])
        if (old_text.strip() and old.count(old_text) == 1) or lead == trail == 0:
            return {"old_text": old_text, "new_text": "\n".join(after[lead : len(after) - trail])}
