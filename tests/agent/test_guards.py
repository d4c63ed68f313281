import itertools
import threading

import pytest

from agentcli.agent import guards
from agentcli.events import CallFinished, Notice, RequestStarted, Status
from tests.support.driving import run_process
from tests.support.repos import write
from tests.support.scripted import Say, call
from tests.support.wording import tells

WRITE = call("write_file", path="a.txt", content="a\n")


@pytest.mark.parametrize(
    ("slip", "nudge"),
    [
        (Say(reasoning="Hmm, so."), "You only thought"),
        (Say("Well. " + "I am a loop. " * 3000, piece=50), "repeat yourself"),
        (Say(reasoning="Wait, no. " * 3000, piece=50), "repeat yourself"),
        (
            Say(calls=[("write_file", '{"path": "a.txt", "content": "' + "\\n" * 9000 + '"}')], piece=50),
            "repeat yourself",
        ),
    ],
)
async def test_what_is_no_answer_is_nudged_once_and_then_reported(chat, server, slip, nudge):
    server.script(slip, slip, slip, WRITE, "Created a.txt.")
    outcome = await chat.say("Please create a.txt")
    assert outcome.status is Status.UNFINISHED and outcome.error and len(server.requests) == 2
    assert nudge in server.last_message() and len(server.sent()) < 5000
    assert (await chat.say("Create it now")).status is Status.DONE


STOPS_SHORT = [
    ("I see the problem. Now I'll edit the file:", guards.ANNOUNCED),
    ("Jetzt lege ich die Datei an:", guards.ANNOUNCED),
    ("Let me take a look at the config.", guards.ANNOUNCED),
    ("I have updated a.txt with the new value.", guards.UNCHANGED),
    ("Created a.txt.", guards.UNCHANGED),
    ("Voici le fichier.\n```\na\n```", guards.UNCHANGED),
]


@pytest.mark.parametrize(("first", "reminder"), STOPS_SHORT)
async def test_a_reminder_is_shown_and_comes_once_and_the_first_answer_stands(chat, server, first, reminder):
    server.script(first, second := "Now I will really do it:")
    outcome = await chat.say("Please create a.txt")
    assert (outcome.status, outcome.answer, outcome.facts) == (Status.DONE, first, "No file changed.")
    assert tells(server.last_message(), "not from the user", reminder)
    reminded, added = chat.seen(Notice)
    assert tells(reminded.text, "Reminded", reminder) and tells(added.text, "added", second)


@pytest.mark.parametrize("first", [first for first, _ in STOPS_SHORT])
async def test_after_a_reminder_and_a_call_the_new_answer_counts(chat, server, first):
    server.script(first, WRITE, "There it is.")
    outcome = await chat.say("Please create a.txt")
    assert (outcome.answer, outcome.files_changed) == ("There it is.", ("a.txt",))


@pytest.mark.parametrize(
    "answer",
    [
        "Now let me test it:",
        "Good. Next, I'll update the docs.",
        "That failed, so I need to look at the log.",
        "**The fix:**",
        "次にテストを実行します：",
    ],
)
def test_an_announcement_is_known_by_its_ending(answer):
    assert guards.announces(answer) and not guards.announces(f"{answer}\nIt works.")


@pytest.mark.parametrize(
    ("task", "replies"),
    [
        ("Create a.txt", [WRITE, "I created a.txt. Let me know if you need more."]),
        ("Create a.txt", [WRITE, "Done. If you like, I'll add a test."]),
        ("Create a branch", [call("run_command", command="git init -q"), "I created it."]),
        ("Set the port to 80", ["It has been changed already, so I made no change."]),
        ("Don't change anything yet", ["There are two ways. Tell me which and I'll make the change."]),
        ("Write a haiku", ["Old pond\nfrog leaps in\nsplash"]),
        ("Show a table", ["".join(f"| row {n} | 0 | 0 | 0 |\n" for n in range(300))]),
        ("Remember: no tabs", ["Understood. I'll use spaces from now on."]),
    ],
)
async def test_a_turn_that_went_well_costs_no_request_more(chat, server, task, replies):
    server.script(*replies)
    assert (await chat.say(task)).status is Status.DONE and len(server.requests) == len(replies)


@pytest.mark.parametrize("answer", ["I will create it another way:", "I created a.txt."])
async def test_after_a_refusal_no_words_send_the_model_back_to_try_again(chat, server, answer):
    chat.answers = ["no"]
    server.script(WRITE, answer, "done")
    outcome = await chat.say("Please create a.txt")
    assert (outcome.answer, len(server.requests), chat.seen(Notice)) == (answer, 2, [])


async def test_a_plan_may_announce_its_steps(chat, server):
    chat.settings["mode"] = "plan"
    server.script("First I will read the config.", "done")
    assert (await chat.say("Please create a.txt")).status is Status.DONE and len(server.requests) == 1


async def test_an_earlier_change_may_be_told_of(chat, server):
    server.script(WRITE, "Done.", "I created a.txt.")
    await chat.say("Create a.txt")
    assert (await chat.say("What did you change?")).status is Status.DONE and len(server.requests) == 3


def test_a_commit_message_is_an_answer_whatever_it_starts_with(server, folder):
    server.script("Fixed the parser")
    ran = run_process("-p", "Write a commit message for this diff", cwd=folder, piped=b"-a\n+b\n")
    assert (ran.code, ran.out, len(server.requests)) == (0, "Fixed the parser\n", 1)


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


@pytest.mark.parametrize("circle", [["a.txt"], ["a.txt", "b.txt"]])
async def test_a_reply_whose_calls_go_round_in_a_circle_ends_after_one_round(chat, server, folder, circle):
    write(folder, {"first.txt": "1\n", "a.txt": "a\n", "b.txt": "b\n"})
    calls = [("read_file", {"path": path}) for path in ["first.txt", *circle * 8]]
    server.script(Say(calls=calls, after=threading.Event(), finish=None), "Read.")
    assert (await chat.say("Read them")).status is Status.DONE
    assert [one.call.arguments["path"] for one in chat.seen(CallFinished)] == ["first.txt", *circle]


async def test_a_call_that_recurs_between_new_ones_runs_each_time(chat, server, folder):
    pairs = [[("write_file", {"path": f"{n}.txt", "content": "x\n"}), ("list_files", {})] for n in range(8)]
    server.script(Say(calls=[one for pair in pairs for one in pair], finish="tool_calls"), "Made.")
    assert (await chat.say("Please create eight files")).status is Status.DONE
    assert len(chat.seen(CallFinished)) == 16


async def test_a_loop_within_one_reply_is_cut_short_and_warned_of_before_the_turn_ends(chat, server, folder):
    looping = Say(calls=[("list_files", {})] * 6, finish="tool_calls")
    server.script(looping, WRITE, "Created a.txt.")
    assert (await chat.say("Please create a.txt")).status is Status.DONE
    assert len(chat.seen(CallFinished)) == 5 and guards.REPEATED in server.last_message(1)
    server.script(looping, looping)
    assert "kept repeating" in (await chat.say("Again")).error and not server.replies


@pytest.mark.parametrize(
    "task", ["Don't run the tests, they pass already", "Make the tests pass: `make test`"]
)
async def test_no_words_of_a_request_start_a_command(chat, server, folder, task):
    write(folder, {"Makefile": "test:\n\ttouch ran\n"})
    server.script("Very well.")
    assert (await chat.say(task)).status is Status.DONE
    assert not chat.seen(CallFinished) and not (folder / "ran").exists()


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
