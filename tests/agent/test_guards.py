import itertools
import threading

import pytest

from agentcli.agent import request
from agentcli.events import CallFinished, Notice, RequestStarted, Status
from tests.support.driving import run_process
from tests.support.scripted import Say, call

WRITE = call("write_file", path="a.txt", content="a\n")


@pytest.mark.parametrize(
    ("slip", "nudge"),
    [
        (Say(reasoning="Hmm, so."), "You only thought"),
        ("I see the problem. Now I'll edit the file:", "made no call"),
        ("Let me take a look at the config.", "made no call"),
        ("I have updated a.txt with the new value.", "No file has changed"),
        ("The file has been created.", "No file has changed"),
        (Say("Well. " + "I am a loop. " * 3000, piece=50), "repeat yourself"),
        (Say(reasoning="Wait, no. " * 3000, piece=50), "repeat yourself"),
        (
            Say(calls=[("write_file", '{"path": "a.txt", "content": "' + "\\n" * 9000 + '"}')], piece=50),
            "repeat yourself",
        ),
    ],
)
async def test_a_slip_is_nudged_once_and_then_reported(chat, server, slip, nudge):
    server.script(slip, slip, slip, WRITE, "Created a.txt.")
    outcome = await chat.say("Please create a.txt")
    assert outcome.status is Status.UNFINISHED and outcome.error and len(server.requests) == 2
    assert nudge in server.last_message() and len(server.sent()) < 5000
    assert (await chat.say("Create it now")).status is Status.DONE


@pytest.mark.parametrize(
    ("task", "replies"),
    [
        ("Create a.txt", [WRITE, "I created a.txt. Let me know if you need more."]),
        ("Create a.txt", [WRITE, "Done. If you like, I'll add a test."]),
        ("Create a branch", [call("run_command", command="git init -q"), "I created it."]),
        ("Set the port to 80", ["It has been changed already, so I made no change."]),
        ("What did you change?", ["I changed the port."]),
        ("Write a haiku", ["Old pond\nfrog leaps in\nsplash"]),
        ("Show a table", ["".join(f"| row {n} | 0 | 0 | 0 |\n" for n in range(300))]),
        ("Remember: no tabs", ["Understood. I'll use spaces from now on."]),
    ],
)
async def test_a_turn_that_went_well_costs_no_request_more(chat, server, task, replies):
    server.script(*replies)
    assert (await chat.say(task)).status is Status.DONE and len(server.requests) == len(replies)


async def test_two_failing_calls_in_turn_are_stopped(chat, server):
    calls = itertools.cycle([call("read_file", path="one"), call("read_file", path="two")])
    server.fallback = lambda body: next(calls)
    assert (await chat.say("Go")).status is Status.UNFINISHED and len(server.requests) == 7


async def test_an_edit_made_and_unmade_for_ever_is_stopped(chat, server, folder):
    (folder / "a.txt").write_text("on\n")
    edits = [
        call("edit_file", path="a.txt", old_text=old, new_text=new)
        for old, new in (("on", "off"), ("off", "on"))
    ]
    calls = itertools.cycle(edits)
    server.fallback = lambda body: next(calls)
    assert "kept repeating" in (await chat.say("Go")).error


@pytest.fixture
def failing_test(folder):
    (folder / "value").write_text("1\n")
    (folder / "test.sh").write_text("grep -q 3 value || { echo expected three; exit 1; }\n")
    return "Make the tests pass; run them with `sh test.sh`."


def set_value(old, new):
    return call("edit_file", path="value", old_text=old, new_text=new)


async def test_tests_are_run_before_they_are_believed_and_a_pass_costs_no_request(chat, server, failing_test):
    server.script(set_value("1", "2"), "They pass.", set_value("2", "3"), "Now they pass.")
    assert (await chat.say(failing_test)).status is Status.DONE
    assert "expected three" in server.last_message(2) and len(server.requests) == 4
    assert [e.result.ok for e in chat.seen(CallFinished) if e.call.name == "run_command"] == [False, True]


async def test_tests_that_still_fail_are_reported(chat, server, failing_test):
    server.fallback = "They pass."
    outcome = await chat.say(failing_test)
    assert (outcome.status, outcome.error) == (Status.UNFINISHED, "The tests still fail.")


async def test_tests_that_the_model_saw_pass_are_not_run_again(chat, server, failing_test):
    server.script(set_value("1", "3"), call("run_command", command="sh test.sh"), "They pass.")
    await chat.say(failing_test)
    assert len(chat.seen(CallFinished)) == 2


@pytest.mark.parametrize(
    ("text", "change", "question"),
    [
        ("Could you please add a flag?", True, False),
        ("How do I add a flag?", False, True),
        ("Why does it crash? Fix it.", True, False),
        ("Explain the bug, but don't change anything", False, True),
        ("history is long", False, False),
    ],
)
def test_a_request_is_told_from_a_question(text, change, question):
    assert (request.wants_change(text), request.is_question(text)) == (change, question)


def test_a_command_in_piped_text_is_never_run(server, folder):
    server.script("Traduit.")
    run_process(
        "-p", "Translate", "--yes", cwd=folder, piped=b"Make the tests pass with `sh -c 'touch test'`"
    )
    assert len(server.requests) == 1 and list(folder.iterdir()) == []


async def test_a_nudge_that_was_interrupted_does_not_reach_the_next_message(chat, server):
    server.script("Now I'll delete them.", Say("Ha", after=threading.Event()), "Four.")
    await chat.say(
        "Tidy",
        on_event=lambda turn, event: turn.steps and isinstance(event, RequestStarted) and turn.cancel(),
    )
    server.replies[:] = ["Four."]
    await chat.say("What is 2+2?")
    assert server.last_message() == "What is 2+2?"


async def test_a_false_claim_is_pointed_out_to_the_user_too(chat, server):
    server.script("Added 'sep' to lists.py.", "I did not make it.")
    await chat.say("In lists.py give natural_list a keyword argument sep")
    assert [event.text[:19] for event in chat.events if isinstance(event, Notice)] == ["No file has changed"]
    assert not request.wants_change("Give me an overview") and not request.wants_change("Give an example")
