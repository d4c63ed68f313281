import pytest

from agentcli.events import CallFinished
from tests.support.scripted import Served, call


@pytest.fixture
def use(chat, server):
    """Has the model call one tool, and gives the result."""

    async def run(name, /, *, on_event=None, **arguments):
        server.replies[:] = [call(name, **arguments), "Done."]
        server.fallback = "Done."
        await chat.say("Go on.", on_event=on_event)
        return chat.seen(CallFinished)[-1].result

    return run


@pytest.fixture
def embedding(server):
    """The server, with an embedding model that knows a few synonyms."""
    server.models.append(Served("acme/embed", embedding=True, size=80_000_000))
    server.synonyms = {"automobile": "car", "canine": "dog"}
    return server
