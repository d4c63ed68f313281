"""Running the calls of one reply: in order, but sub-agents that only read side by side."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import partial
from itertools import groupby

from agentcli.agent.session import Session
from agentcli.events import Channel
from agentcli.messages import Call, Result, ToolMessage
from agentcli.tools.context import Assignment


async def run(
    session: Session, calls: Sequence[Call], channel: Channel
) -> AsyncIterator[tuple[Call, Result]]:
    """Each result is in the chat by the time that it is given."""
    for together, run_of_calls in groupby(calls, partial(_may_run_beside_others, session)):
        for batch in [list(run_of_calls)] if together else ([call] for call in run_of_calls):
            for call, result in zip(batch, await _at_once(session, batch, channel), strict=True):
                yield call, result


def skip_the_rest(session: Session, calls: Sequence[Call]) -> None:
    """Strict templates want a result for every call."""
    answered = {one.call_id for one in session.view.messages if isinstance(one, ToolMessage)}
    for call in (call for call in calls if call.id not in answered):
        skipped = Result("Error: not run, since the calls before it repeated.", ok=False, summary="not run")
        session.chat.append(ToolMessage(call.id, call.name, skipped))


async def _at_once(session: Session, calls: list[Call], channel: Channel) -> list[Result]:
    kept: dict[int, Result] = {}
    places = asyncio.Semaphore(session.config.settings.parallel_agents)

    async def one(number: int) -> Result:
        async with places:
            keep = partial(kept.__setitem__, number)
            return await session.dispatcher.run(calls[number], session.tool_context(), channel, keep=keep)

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(one(number)) for number in range(len(calls))]
        return [task.result() for task in tasks]
    finally:  # in the order of the calls, which strict templates want, also after a cancellation
        for number in sorted(kept):
            session.chat.append(ToolMessage(calls[number].id, calls[number].name, kept[number]))


def _may_run_beside_others(session: Session, call: Call) -> bool:
    if (
        call.name != "delegate"
        or session.config.settings.parallel_agents == 1
        or session.toolbox.is_off(call.name)
    ):
        return False
    given = call.arguments
    assignment = Assignment(
        "", str(given.get("role") or ""), given.get("readonly") is True, tools=given.get("tools") is not False
    )
    return session.subagents().only_reads(assignment)
