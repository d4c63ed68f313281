"""What the tools need of sub-agents, which live in a room above."""

from dataclasses import dataclass
from typing import Protocol

from agentcli.events import Channel
from agentcli.messages import Result


@dataclass(frozen=True)
class Order:
    task: str
    role: str = "general"  # several, with commas between, form a chain
    readonly: bool = False
    review: bool = False
    tools: bool = True


class Delegates(Protocol):
    async def delegate(self, order: Order, channel: Channel) -> Result: ...

    def only_reads(self, order: Order) -> bool: ...
