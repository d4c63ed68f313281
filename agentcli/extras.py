"""The optional parts of the program: whether they are installed, and how to add one."""

import json
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from agentcli.errors import ToolError


def installed(*modules: str) -> bool:
    return all(find_spec(module) for module in modules)


def require(extra: str, *modules: str) -> None:
    """For a tool that is about to import these."""
    if not installed(*modules):
        raise ToolError(f"this needs agentcli's {extra} extra. Ask the user to run: {install_command(extra)}")


def install_command(extra: str) -> str:
    """The command that adds an extra, in the way that this copy was installed."""
    source = f"{_checkout()}[{extra}]"
    if (Path(sys.prefix) / "pipx_metadata.json").exists():
        words = ["pipx", "install", "--force", source]
    elif (Path(sys.prefix) / "uv-receipt.toml").exists():
        words = ["uv", "tool", "install", "--force", source]
    else:
        words = [sys.executable, "-m", "pip", "install", source]
    if sys.platform == "win32":
        return " ".join(f'"{word}"' if " " in word or word == source else word for word in words)
    return shlex.join(words)


def _checkout() -> str:
    from importlib.metadata import PackageNotFoundError, distribution
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    beside = Path(__file__).parents[1]
    if (beside / "pyproject.toml").exists():
        return str(beside)
    try:
        origin = urlsplit(json.loads(distribution("agentcli").read_text("direct_url.json") or "")["url"])
        if origin.scheme == "file":
            return url2pathname(origin.path)
    except (PackageNotFoundError, ValueError, KeyError):
        pass
    return "PATH-TO-THE-AGENTCLI-CHECKOUT"
