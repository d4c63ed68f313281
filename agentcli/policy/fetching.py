"""The intent to reach the network."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from agentcli.events import Approval, Channel
from agentcli.messages import Result


class Gate(Protocol):
    async def admit(self, url: str) -> None:
        """Returns once a rule or the person allows this address too, and raises if not."""


@dataclass(frozen=True)
class Fetch:
    """`url` is judged before `perform` runs, and any further address by the gate. Plan mode allows it."""

    url: str
    approval: Approval
    perform: Callable[[Gate, Channel], Awaitable[Result]]
