import asyncio
import threading
from itertools import islice, product

from agentcli.events import Notice, RequestStarted
from agentcli.model.address import ServerAddress
from agentcli.terminal.repl import preload
from tests.support.driving import Driver
from tests.support.scripted import Raw, Say, as_prompt

STORY = " ".join(f"On day {day} it rained." for day in range(60))


async def read_ahead(chat, server, expected=1):
    """As the REPL does when it is idle. Returns when the server has the request."""
    if not chat.session.connection.current:
        await chat.say("/model acme/coder")
    await preload.read_ahead(chat.app)
    async with asyncio.timeout(30):
        while len(server.read_ahead) < expected:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def foreseen(server):
    return as_prompt(server.read_ahead[-1]).removesuffix("Hello\n")


async def test_the_first_request_extends_what_was_read_ahead(chat, server, folder):
    (folder / "AGENTS.md").write_text("Indent with tabs.")
    await read_ahead(chat, server)
    assert chat.session.chat.branch == []
    server.script("Hi.")
    await chat.say("What now?")
    assert "Indent with tabs." in foreseen(server)
    assert server.sent() == foreseen(server) + "What now?\n"


async def test_a_resumed_chat_is_read_ahead_whole_and_one_that_goes_on_is_not(chat, server, folder):
    server.script(STORY, "Yes.")
    await chat.say("Tell a story")
    await read_ahead(chat, server, expected=0)
    await chat.say("Is it true?")
    assert server.read_ahead == []
    later = Driver(folder)
    later.app.resume(chat.session.chat.id)
    await read_ahead(later, server)
    server.script("No.")
    await later.say("Really?")
    await later.close()
    assert STORY in foreseen(server) and server.sent().startswith(foreseen(server))


async def test_for_a_weak_model_the_question_that_comes_first_is_read_before_each_message(chat, server):
    server.models[0].id = "acme/coder-3b"
    await chat.say("/model acme/coder-3b")
    for count, text in enumerate(("Who are you?", "And why?"), 1):
        await read_ahead(chat, server, expected=count)
        first = len(server.requests)
        server.script('{"answer": "answer in words"}', '{"action": "answer", "text": "So it is."}')
        assert (await chat.say(text)).answer == "So it is."
        read = as_prompt(server.read_ahead[-1]).rpartition("Hello")[0]
        assert as_prompt(server.requests[first]).startswith(read + text)


async def test_a_message_waits_for_the_reading_that_it_gains_by(chat, server):
    done = threading.Event()
    server.reading_ahead = Say("Hi", finish="length", before=done)
    server.script(lambda body: f"Read already: {done.is_set()}")
    await read_ahead(chat, server)
    asyncio.get_running_loop().call_later(0.3, done.set)
    assert (await chat.say("Go")).answer == "Read already: True"


async def test_the_reading_of_a_chat_that_was_left_holds_up_nothing(chat, server, folder):
    server.script(STORY, "Fresh.")
    await chat.say("Tell a story")
    later, never = Driver(folder), threading.Event()
    later.app.resume(chat.session.chat.id)
    server.reading_ahead = Say("Hi", before=never)
    await read_ahead(later, server)
    await later.say("/new")
    async with asyncio.timeout(30):
        assert (await later.say("Go")).answer == "Fresh."
    await later.close()
    never.set()


async def test_a_failed_reading_is_not_repeated_and_spoils_nothing(chat, server):
    server.reading_ahead = Raw(500, "no")
    await read_ahead(chat, server)
    await read_ahead(chat, server)
    server.script("Fine.")
    assert (await chat.say("Go")).answer == "Fine."
    assert len(server.read_ahead) == 1


async def test_it_leaves_a_handoff_note_for_the_chat_itself(chat, server):
    await chat.say("/memory handoff Finish the lexer.")
    await read_ahead(chat, server)
    server.script("Will do.")
    await chat.say("Go on")
    assert "Finish the lexer." in foreseen(server) and "Finish the lexer." in server.sent()


async def test_nothing_is_read_ahead_when_it_is_off_or_the_server_is_elsewhere(server, folder, monkeypatch):
    for flags, local in (({"read_ahead": False}, True), ({}, False)):
        monkeypatch.setattr(ServerAddress, "is_local", local)
        monkeypatch.setenv("NO_PROXY", "*")
        chat = Driver(folder, **flags)
        await read_ahead(chat, server, expected=0)
        server.script("Fine.")
        await chat.say("Go")
        await chat.close()
    assert server.read_ahead == []


async def test_stopping_a_message_also_drops_a_reading_that_hangs(chat, server):
    never = threading.Event()
    server.reading_ahead = Say("Hi", before=never)
    server.script("Fine.")
    await read_ahead(chat, server)
    await chat.say("Go", on_event=lambda turn, event: isinstance(event, RequestStarted) and turn.cancel())
    async with asyncio.timeout(30):
        assert (await chat.say("Go")).answer == "Fine."
    never.set()


async def test_a_reading_that_the_server_cut_does_not_hide_the_cut(chat, server, folder):
    words = map("".join, product("abcdef", repeat=5))
    server.script(*(" ".join(islice(words, 1000)) for _ in "ABCD"))
    for part in "ABCD":
        await chat.say(f"Describe {part}")
    server.fallback, server.truncates = "Yes, in a few plain words.", True
    server.usage = lambda body, reply, true=server.usage: cut_in_half(true(body, reply))
    later = Driver(folder)
    later.app.resume(chat.session.chat.id)
    await read_ahead(later, server)
    await later.say("Really?")
    await later.close()
    assert any("cut the prompt in silence" in notice.text for notice in later.seen(Notice))


def cut_in_half(usage):
    return usage | {"prompt_tokens": min(usage["prompt_tokens"], 2600)}


async def test_a_model_that_the_server_has_unloaded_is_not_loaded_by_reading_ahead(chat, server):
    await chat.say("/model acme/coder")
    chat.session.connection.current._last_used -= 3600
    server.models[0].context = None
    await read_ahead(chat, server, expected=0)
    await asyncio.wait([chat.session.connection.current._ahead._task])
    assert server.read_ahead == []


async def test_a_cloud_model_is_sent_nothing_ahead(chat, server):
    server.kind, server.models[0].remote_host = "ollama", "https://cloud.example"
    chat.settings["model"] = server.models[0].id
    await read_ahead(chat, server, expected=0)
    server.script("Fine.")
    assert (await chat.say("Go")).answer == "Fine." and server.read_ahead == []
