"""What a `Fetch` asks before each further address that it meets, such as a redirect's."""

from collections.abc import Awaitable, Callable

from agentcli.events import Answer, Approval
from agentcli.messages import Call, Result
from agentcli.policy import network
from agentcli.policy.decision import Decision
from agentcli.policy.policy import Policy
from agentcli.tools.approving import Refused

Settle = Callable[[Decision, Approval], Awaitable[Answer | Result]]


class Gatekeeper:
    def __init__(self, policy: Policy, call: Call, settle: Settle) -> None:
        self._policy = policy
        self._call = call
        self._settle = settle

    async def admit(self, url: str) -> None:
        decision = network.decide(url, self._call.name, self._policy.rules, yes=self._policy.yes)
        if isinstance(refused := await self._settle(decision, Approval("Fetch this?", url)), Result):
            raise Refused(refused)
