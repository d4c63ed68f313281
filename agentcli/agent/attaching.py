"""Giving the model what it would look for first, which saves it a step for each."""

from dataclasses import replace

from agentcli import tokens
from agentcli.agent.leads import Leads
from agentcli.errors import ToolError
from agentcli.messages import UserMessage
from agentcli.tools.core.reading import excerpt
from agentcli.tools.workbench import Workbench
from agentcli.workspace.text import fingerprint

_MAX_FILES = 4
_BYTES_PER_TOKEN = 8  # generous: this only spares reading a file that cannot fit


def with_named_files(message: UserMessage, bench: Workbench, room: int) -> UserMessage:
    parts, seen = [message.attached], dict(message.seen)
    named = dict.fromkeys(mention.path for mention in Leads(message.text, bench).mentions)
    for shown in list(named)[:_MAX_FILES]:
        path = bench.project.resolve(shown)
        if shown in seen or not bench.may_read(path) or path.stat().st_size > room * _BYTES_PER_TOKEN:
            continue
        if bench.seen.get(shown) == fingerprint(path):
            continue
        try:
            result = excerpt(bench.project, path, tokens=room * 2)
        except ToolError:
            continue
        if tokens.fits(result.text, room):
            room -= tokens.estimate(result.text)
            parts.append(bench.mask(result.text))
            seen |= result.seen
    return replace(message, attached="\n\n".join(filter(None, parts)), seen=seen)
