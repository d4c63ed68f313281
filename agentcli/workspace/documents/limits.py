"""What every format shares: the size limit, and the words for a file that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager

from agentcli import extras
from agentcli.errors import AgentError, ToolError

MAX_BYTES = 200_000_000


def require(*modules: str) -> None:
    extras.require("documents", *modules)


def check_size(name: str, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise ToolError(
            f"{name} is {size / 1e6:,.1f} MB, over the {limit // 10**6} MB limit. Ask the user for a part of it."
        )


def encrypted(name: str) -> ToolError:
    return ToolError(f"{name} is encrypted. Ask the user for a copy without a password.")


def damaged(name: str, why: str) -> ToolError:
    return ToolError(
        f"{name} is damaged or cut short ({why[:120].rstrip('.')}). Ask the user for another copy."
    )


@contextmanager
def parsing(name: str) -> Iterator[None]:
    """Parsers raise errors of every type on a damaged file."""
    try:
        yield
    except AgentError:
        raise
    except Exception as error:
        raise damaged(name, str(error) or type(error).__name__) from error
