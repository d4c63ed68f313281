"""Replies of the kinds that local models send, from the server to the files.

Each case in slips.jsonl names the public report that showed its kind. The outcomes are model-labelled.
"""

import json
import re
from pathlib import Path

import pytest

from agentcli.events import CallStarted, ReasoningDelta, TextDelta
from tests.support.repos import write
from tests.support.scripted import Say

CASES = [json.loads(line) for line in Path(__file__).with_name("slips.jsonl").read_bytes().splitlines()]
MARKUP = re.compile(r'[<>\["]|```')


async def play(chat, server, folder, case):
    write(folder, case["files"])
    reply = case["reply"]
    if case["files"]:
        server.script(Say(calls=[("read_file", {"path": path}) for path in case["files"]]))
    calls = [(call["name"], call["arguments"]) for call in reply.get("tool_calls", [])]
    text, reasoning = reply.get("content", ""), reply.get("reasoning", "")
    server.script(Say(text, calls, reasoning, reply["finish_reason"], reply.get("deltas"), piece=7))
    server.fallback = "That is all."
    await chat.say("Go on.")
    files = {path: folder / path for path in case["expect"]["files"]}
    return {path: file.read_bytes().decode() if file.exists() else None for path, file in files.items()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_a_slip_has_the_right_outcome(chat, server, folder, case):
    assert await play(chat, server, folder, case) == case["expect"]["files"]
    made = [event.call for event in chat.seen(CallStarted)][len(case["files"]) :]
    if case["kind"] in ("leak", "arguments", "name"):
        assert all(call.repaired for call in made)
        assert not MARKUP.search("".join(event.text for event in chat.seen(TextDelta | ReasoningDelta)))
    if case["kind"] == "not-a-call":
        assert made == []
        assert "".join(event.text for event in chat.seen(TextDelta)).startswith(case["reply"]["content"])


@pytest.mark.parametrize(
    "name", ["qwen-xml-no-opener", "reasoning-qwen-xml", "args-fenced", "name-bash", "edit-spaces-for-tabs"]
)
async def test_nothing_is_repaired_when_repairs_are_off(chat, server, folder, name):
    chat.settings["repairs"] = False
    case = next(case for case in CASES if case["id"] == name)
    untouched = {path: case["files"].get(path) for path in case["expect"]["files"]}
    assert await play(chat, server, folder, case) == untouched
