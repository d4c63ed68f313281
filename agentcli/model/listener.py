"""Listening to a reply until it ends, stalls, repeats itself or has thought for long enough."""

import asyncio
from contextlib import aclosing, suppress

from agentcli.messages import Json
from agentcli.model.faults import Fault, Kind
from agentcli.model.servers.base import Server
from agentcli.model.stream import RepeatDetector, ReplyReceiver
from agentcli.model.transport import Transport

_LAST_WORDS_SECONDS = 3  # for the usage chunk, from a server that never closes its stream
_SILENT_CALLS = 6  # a server that sends each call whole is silent while a long file is written


class Listener:
    def __init__(self, server: Server, stall_seconds: float) -> None:
        self._transport = Transport(server.api)
        self._stall = stall_seconds * (1 if server.streams_calls else _SILENT_CALLS)
        self._hurries = 0  # a count, since sub-agents may be thinking side by side

    def hurry(self) -> None:
        self._hurries += 1

    async def receive(
        self,
        body: Json,
        receiver: ReplyReceiver,
        watch: RepeatDetector | None = None,
        budget: int | None = None,
    ) -> bool:
        """Whether the reply had to be stopped for repeating itself. A thought is stopped after `budget` tokens."""
        stream, hurries, clock = receiver.stream, self._hurries, asyncio.get_running_loop().time
        # No limit until the first token: a prefill can be silent for many minutes.
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit, aclosing(self._transport.chunks(body)) as chunks:
                async for chunk in chunks:
                    receiver.feed(chunk)
                    if watch and stream.ends_before_copies():
                        return False
                    if watch and watch.noticed_in(chunk):
                        stream.finish_reason = "length"
                        return True
                    most = budget if hurries == self._hurries else 0
                    if most is not None and receiver.thought_tokens > most and not stream.finish_reason:
                        stream.finish_reason = "length"
                        return False
                    if receiver.first_token_at or stream.finish_reason:
                        wait = _LAST_WORDS_SECONDS if stream.finish_reason else self._stall
                        limit.reschedule(clock() + wait)
        if stream.finish_reason is None:
            raise Fault(Kind.DROPPED, "The server's reply ended before it was finished")
        return False

    async def close(self) -> None:
        await self._transport.close()
