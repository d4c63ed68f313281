"""Ended from outside in each phase: nothing is left running, and the chat and /rewind go on."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from tests.support import mcp_server
from tests.support.processes import eventually
from tests.support.repos import write
from tests.support.scripted import Say, call
from tests.support.terminal import UP, ctrl

EDIT = call("edit_file", path="a.txt", old_text="old", new_text="new")
SLEEPER = "echo > started; sleep 100"
OWN_TOOL = f'''\
import os
from agentcli import tool
@tool
def own():
    """Does it."""
    os.system({SLEEPER!r})
'''


@pytest.fixture
def never():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def goes_on(cli, server, folder, monkeypatch):
    """Checks that the chat resumes, and that its first edit can still be taken back."""

    def check():
        server.replies[:] = ["Still here."]
        assert cli("-c", "-p", "--no-input", "Again").out == "Still here.\n" and "Begin" in server.sent()
        assert (folder / "a.txt").read_text() == "new\n"
        cli("-c", "-p", "--no-input", "/rewind 1 files")
        assert (folder / "a.txt").read_text() == "old\n"
        assert not list(folder.rglob(".agentcli-*"))

    monkeypatch.delenv("AGENTCLI_NO_INPUT")
    write(folder, {"a.txt": "old\n"})
    return check


@pytest.fixture
def shop(home):
    """An MCP server that outlasts its input, and has a child."""
    args = json.dumps(["-IS", mcp_server.__file__, "stubborn"])
    write(
        home, {"config.toml": f"[mcp_servers.shop]\ncommand = {json.dumps(sys.executable)}\nargs = {args}\n"}
    )


def keep_signalling(process, number):
    """Until it has ended, so that one falls in each step of its leaving."""
    eventually(lambda: process.send_signal(number) or process.poll() is not None)


@pytest.mark.parametrize("phase", ["waiting", "streaming", "approval", "compaction", "prompt"])
def test_sigterm_in_the_chat(here, server, folder, never, goes_on, phase):
    replies, sign = {
        "waiting": ([Say("Late.", before=never)], ""),
        "streaming": ([Say("Half of it", after=never)], "Half of it"),
        "approval": ([call("run_command", command=SLEEPER)], "[y]"),
        "compaction": (["Done.", "Done too.", Say("A summary", after=never)], "Done."),
        "prompt": ([call("run_command", command=SLEEPER, background=True), "Done."], "Done."),
    }[phase]
    server.script(EDIT, *replies)
    chat = here.chat(*(["--mode", "edit"] if phase == "approval" else ["--yes"]), "Begin")
    chat.see(sign)
    if phase == "compaction":
        chat.idle()
        chat.say("Go on")
        chat.see("Done too.")
        chat.idle()
        chat.say("/compact")
    chat.until(lambda: not server.replies)
    chat.child.kill(signal.SIGTERM)
    assert here.leave(chat) == 143 and "Resume with" in chat.text
    goes_on()
    assert phase != "streaming" or "Half of it" in server.sent()


@pytest.mark.parametrize("in_editor", [False, True])
def test_a_message_half_written_outlives_sigterm(here, folder, monkeypatch, in_editor):
    script = 'touch editing; until [ -e saved ]; do sleep 0.05; done; echo " and more" >> "$1"'
    write(folder, {"editor.sh": f"cd {shlex.quote(str(folder))}; {script}"})
    monkeypatch.setenv("VISUAL", shlex.join(["sh", str(folder / "editor.sh")]))
    chat = here.chat()
    chat.see("of 8k")
    chat.press("half a thought")
    chat.see("half a thought")
    if in_editor:
        chat.press(ctrl("g"))
        chat.until((folder / "editing").exists)
    chat.child.kill(signal.SIGTERM)
    (folder / "saved").touch()
    assert here.leave(chat) == 143
    again = here.chat()
    again.see("of 8k")
    again.press(UP)
    again.see("› half a thought" + " and more" * in_editor)
    again.child.kill(signal.SIGTERM)
    here.leave(again)


@pytest.mark.parametrize("told", ["", "trap '' HUP"], ids=["SIGHUP", "no signal"])
def test_a_closed_terminal_ends_the_chat(here, server, folder, goes_on, told):
    here.first(told)
    server.script(EDIT, call("run_command", command=SLEEPER))
    chat = here.chat("--yes", "Begin")
    chat.until((folder / "started").exists)
    assert here.hang_up(chat) == 129
    goes_on()


def test_a_terminal_that_closes_at_a_question_of_print_mode_refuses(here, server, folder, goes_on):
    here.first("trap '' HUP")
    server.script(EDIT, call("run_command", command=SLEEPER), call("run_command", command="rm a.txt"), "No.")
    chat = here.chat("-p", "--mode", "edit", "Begin")
    chat.see("[y]")
    assert here.hang_up(chat) == 4 and not (folder / "started").exists() and not server.replies
    goes_on()


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_no_server_tool_or_job_outlives_it(here, server, folder, home, shop, goes_on, ending):
    write(home, {"tools/own.py": OWN_TOOL})
    server.script(
        EDIT,
        call("shop__state"),
        call("run_command", command="sleep 100", background=True),
        call("run_command", command="sleep 100 &"),
        call("own"),
    )
    process = here.start("-p", "--yes", "Begin")
    eventually(lambda: here.commands().count("sleep 100") == 3 or process.poll() is not None)
    assert process.poll() is None and any("stubborn" in line for line in here.commands()), server.sent()
    process.send_signal(getattr(signal, ending))
    if ending == "SIGKILL":
        eventually(lambda: not here.living())
    assert here.end(process).code == (143 if ending == "SIGTERM" else -9)
    goes_on()


def test_more_signals_do_not_cut_the_closing_short(here, server, shop, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    here.first(f"export TMPDIR='{temporary}'")
    server.script(call("shop__state"), call("shop__freeze"))
    process = here.start("-p", "--yes", "--no-save", "Begin")
    eventually(lambda: not server.replies)
    assert '"pid"' in server.last_message()
    keep_signalling(process, signal.SIGHUP)
    assert "Interrupted." in here.end(process).err
    assert list(temporary.iterdir()) == []


def test_sigterm_at_the_start_leaves_nothing(here, home):
    os.mkfifo(prompt := home.parent / "prompt")
    process = here.start("-p", "--system", f"@{prompt}", "Begin")
    with prompt.open("w"):  # it opens once the settings are being read, and that read never ends
        process.terminate()
        assert here.end(process).code == -signal.SIGTERM and not list(home.glob("chats/*/*"))


def test_a_write_of_many_files_and_its_rewind_are_never_left_half_done(here, server, folder, home, cli):
    names = [f"{number}.txt" for number in range(200)]
    write(folder, {name: f"old {name}\n" for name in names})

    def states():
        assert sorted(path.name for path in folder.iterdir()) == sorted(names)
        return {(folder / name).read_text()[:3] for name in names}

    def stopped_after(journal_lines, *argv):
        process = here.start(*argv)
        eventually(
            lambda: (
                sum(path.read_bytes().count(b"\n") for path in home.glob("chats/*/*/journal.jsonl"))
                >= journal_lines
            )
        )
        process.terminate()
        here.end(process)

    server.script(call("replace_in_files", pattern="old", replacement="new", glob="*.txt"), "Done.")
    stopped_after(1, "-p", "--yes", "Begin")
    assert states() == {"new"}
    server.replies[:] = ["Still here."]
    assert cli("-c", "-p", "Again").code == 0 and "interrupted before" not in server.sent()
    stopped_after(3, "-c", "-p", "/rewind 1")
    assert states() == {"old"}
    assert cli("-c", "-p", "/redo").code == 0 and states() == {"new"}


def test_when_an_editor_goes_its_agent_ends_with_its_command(here, server, folder, goes_on):
    server.script(EDIT, call("run_command", command=SLEEPER))
    process = here.start("acp", "--yes", stdin=subprocess.PIPE)

    def send(method, **params):
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        os.write(process.stdin.fileno(), json.dumps(request).encode() + b"\n")

    send("initialize", protocolVersion=1)
    process.stdout.readline()
    send("session/new", cwd=str(folder), mcpServers=[])
    chat = json.loads(process.stdout.readline())["result"]["sessionId"]
    send("session/prompt", sessionId=chat, prompt=[{"type": "text", "text": "Begin"}])
    eventually((folder / "started").exists)
    process.stdout.close()
    assert here.end(process).code == 0
    goes_on()
