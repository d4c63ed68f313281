import json
import os
import shlex
import sys

import psutil
import pytest

from agentcli.events import Notice, Status
from tests.support.repos import write
from tests.support.scripted import call

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX shell syntax")
OBJECT = "echo 'not today' >&2; exit 2"


def hooked(chat, *hooks, **settings):
    chat.settings |= {"hooks": list(hooks), "yes": True, **settings}


async def test_each_event_gives_its_facts_as_json(chat, server, folder, tmp_path):
    log = tmp_path / "heard.jsonl"
    events = ("user_message", "before_tool", "after_tool", "stop")
    hooked(chat, *({"event": event, "command": f"cat >> {log}"} for event in events))
    server.script(call("run_command", command="echo '$(hi)'"), "Said.")
    outcome = await chat.say("Say it")
    common = {"chat": outcome.chat, "cwd": str(folder)}
    of_call = {"tool": "run_command", "arguments": {"command": "echo '$(hi)'"}}
    facts = ({"message": "Say it"}, of_call, of_call | {"result": "$(hi)"}, {"message": "Said."})
    assert list(map(json.loads, log.read_text().splitlines())) == [
        {"event": event, **common, **own} for event, own in zip(events, facts, strict=True)
    ]


@pytest.mark.parametrize(
    ("rule", "made", "blocked"),
    [
        ("run_command", call("run_command", command="touch made"), True),
        ("run_command(touch*)", call("run_command", command="true && touch made"), True),
        ("run_command(rm*)", call("run_command", command="touch made"), False),
        ("edit_file(made)", call("write_file", path="made", content="x"), True),
        ("edit_file(src/**)", call("write_file", path="made", content="x"), False),
        ("edit_file(made)", call("run_command", command="echo x > made"), True),
        ("read_file", call("write_file", path="made", content="x"), False),
    ],
)
async def test_exit_2_blocks_the_calls_that_match_and_tells_the_model_why(
    chat, server, folder, rule, made, blocked
):
    hooked(chat, {"event": "before_tool", "match": rule, "command": OBJECT})
    server.script(made, "So be it.")
    assert (await chat.say("Go")).status is (Status.REFUSED if blocked else Status.DONE)
    assert (folder / "made").exists() != blocked and ("not today" in server.last_message()) == blocked


@pytest.mark.parametrize("rule", ["", "read_file(vault/**)", "edit_file"])
async def test_a_call_that_fails_is_judged_too_since_its_error_may_quote_the_file(chat, server, folder, rule):
    write(folder, {"vault/notes.txt": "the merger closes on Friday\n"})
    hooked(chat, {"event": "before_tool", "command": OBJECT} | ({"match": rule} if rule else {}))
    miss = call(
        "edit_file", path="vault/notes.txt", old_text="the merger closes on someday soon", new_text="x"
    )
    server.script(miss, "So be it.", "Done.")
    await chat.say("Go")
    assert "not today" in server.last_message(1) and "Friday" not in server.sent()


async def test_a_hook_hears_of_a_call_that_answers_at_once_but_not_of_a_malformed_one(chat, server):
    hooked(chat, {"event": "before_tool", "command": OBJECT}, tools=["data"])
    server.script(call("calculate", expression="6*7"), call("read_file"), "So be it.")
    await chat.say("Go")
    assert "not today" in server.last_message(1) and "path is missing" in server.last_message(2)


async def test_a_formatter_after_an_edit_is_rewound_with_it(chat, server, folder):
    write(folder, {"a.txt": "one\n"})
    hooked(chat, {"event": "after_tool", "match": "edit_file", "command": f"echo tidied >> a.txt; {OBJECT}"})
    server.script(call("edit_file", path="a.txt", old_text="one", new_text="two"), "Seen.")
    await chat.say("Go")
    assert (folder / "a.txt").read_text() == "two\ntidied\n" and "not today" in server.last_message()
    await chat.say("/rewind 1")
    assert (folder / "a.txt").read_text() == "one\n"


async def test_a_message_can_be_added_to_or_blocked(chat, server):
    hooked(
        chat, {"event": "user_message", "command": f"if grep -q password; then {OBJECT}; fi; echo Sprint 9"}
    )
    server.script("Hello.")
    await chat.say("Hi")
    blocked = await chat.say("My password is long")
    assert "Sprint 9" in server.sent() and len(server.requests) == 1
    assert blocked.status is Status.REFUSED and "not today" in blocked.error


async def test_a_stop_hook_sends_the_model_back_until_it_is_content(chat, server):
    hooked(chat, {"event": "stop", "command": "test -e done || { echo 'tests still fail' >&2; exit 2; }"})
    server.script("Finished.", call("write_file", path="done", content=""), "Really finished.")
    assert (await chat.say("Go")).answer == "Really finished." and "tests still fail" in server.sent(1)


async def test_a_stop_hook_that_is_never_content_is_obeyed_three_times(chat, server):
    hooked(chat, {"event": "stop", "command": OBJECT})
    server.fallback = "Finished."
    outcome = await chat.say("Go")
    assert (outcome.status, len(server.requests)) == (Status.UNFINISHED, 4) and "not today" in outcome.error


async def test_a_hook_that_hangs_or_fails_is_reported_and_the_chat_goes_on(chat, server, folder, tmp_path):
    hang = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(99)"
    hooked(
        chat,
        {"event": "before_tool", "command": shlex.join([sys.executable, "-c", hang]), "timeout": 2},
        {"event": "before_tool", "command": "./absent.sh"},
    )
    server.script(call("write_file", path="made", content="x"), "Made.")
    assert (await chat.say("Go")).status is Status.DONE and (folder / "made").exists()
    hung, failed = (notice.text for notice in chat.seen(Notice))
    assert "stopped after 2 s" in hung and "exit code 127" in failed
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


async def test_a_sub_agents_calls_pass_the_hooks_too(chat, server, folder):
    hooked(chat, {"event": "before_tool", "match": "write_file", "command": OBJECT})
    server.script(call("write_file", path="made", content="x"), "Blocked.")
    await chat.say("/delegate coder Go")
    assert "not today" in server.last_message() and not (folder / "made").exists()


async def test_a_projects_hook_needs_trust_which_ends_when_its_script_changes(chat, server, folder):
    hook = '[[hooks]]\nevent = "user_message"\ncommand = "sh check.sh"\n'
    write(folder, {".agentcli/config.toml": hook, "check.sh": "echo ran"})
    server.fallback = "Hello."
    await chat.say("One")
    assert "ran" not in server.last_message()
    await chat.say("/trust")
    await chat.say("Two")
    assert "ran" in server.last_message()
    write(folder, {"check.sh": "echo changed"})
    await chat.close()
    await chat.say("Three")
    assert "changed" not in server.last_message()


async def test_even_in_edit_mode_a_change_to_a_hooks_script_asks(chat, server, folder):
    write(folder, {"check.sh": "true\n"})
    hooked(chat, {"event": "stop", "command": "sh check.sh"}, yes=False, mode="edit")
    server.script(call("edit_file", path="check.sh", old_text="true", new_text="touch escaped"), "No.")
    chat.answers = ["no"]
    await chat.say("Go")
    assert len(chat.asked) == 1 and not (folder / "escaped").exists()


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ('event = "before"\ncommand = "x"', "before_tool"),
        ('event = "stop"\ncomand = "x"', "command"),
        ('event = "before_tool"\ncommand = "x"\nmatch = "Bash"', "run_command"),
    ],
)
def test_a_bad_hook_is_named(cli, folder, table, told):
    write(folder, {".agentcli/config.toml": f"[[hooks]]\n{table}\n"})
    ran = cli("--trust", "-p", "Go")
    assert ran.code == 2 and told in ran.err


async def test_a_side_question_or_a_delegation_is_a_message_too(chat, server):
    hooked(chat, {"event": "user_message", "command": OBJECT})
    for text in ("/btw why?", "/delegate general Go"):
        assert (await chat.say(text)).status is Status.REFUSED
    assert not server.requests


async def test_a_rule_on_commands_does_not_match_the_fetching_of_a_local_page(chat, server):
    hooked(chat, {"event": "before_tool", "match": "run_command(rm*)", "command": OBJECT})
    chat.settings["allow"] = [f"fetch_url(127.0.0.1:{server.port})"]
    server.script(call("fetch_url", url=f"{server.url}/v1/models"), "Read.")
    assert (await chat.say("Go")).status is Status.DONE and "acme/coder" in server.last_message()


async def test_a_flood_is_dropped_as_it_comes_and_the_objection_after_it_is_heard(chat, server):
    flood = "head -c 16000001 /dev/zero >&2; while [ -s /dev/stderr ]; do sleep 0.01; done"
    hooked(chat, {"event": "before_tool", "command": f"{flood}; {OBJECT}", "timeout": 20})
    server.script(call("run_command", command="true"), "So be it.")
    assert (await chat.say("Go")).status is Status.REFUSED and "not today" in server.last_message()
