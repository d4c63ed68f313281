"""From an editor's prompt to a message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from agentcli.workspace.project import Project

_LINES = re.compile(r"L(\d+)(?:[:-]L?(\d+))?")


@dataclass
class Typed:
    text: str = ""
    material: str = ""
    images: tuple[str, ...] = ()


def read(blocks: Sequence[object], project: Project) -> Typed:
    """A file of the project becomes an @mention, so that it is read as it is on disk, where edits land."""
    typed = Typed()
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                typed.text += block.text
            case schema.ImageContentBlock():
                typed.images += (f"data:{block.mime_type};base64,{block.data}",)
            case schema.ResourceContentBlock():
                typed.text += f" {_mention(block.uri, project) or block.uri} "
            case schema.EmbeddedResourceContentBlock(resource=resource):
                if mention := _mention(resource.uri, project):
                    typed.text += f" {mention} "
                elif isinstance(resource, schema.TextResourceContents):
                    typed.material += f"[{resource.uri}]\n{resource.text}\n\n"
    return Typed(typed.text.strip(), typed.material.strip(), typed.images)


def _mention(uri: str, project: Project) -> str:
    try:
        parts = urlsplit(uri)
        path = Path(url2pathname(parts.path)).resolve()
        if parts.scheme != "file" or not project.contains(path) or not path.exists():
            return ""
    except (ValueError, OSError):
        return ""
    lines = _LINES.fullmatch(parts.fragment)
    return f'@"{project.show(path)}"' + (f":{lines[1]}-{lines[2] or lines[1]}" if lines else "")
