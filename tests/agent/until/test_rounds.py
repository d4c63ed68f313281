"""Working until a check passes."""

import pytest

from agentcli.events import Checked, Notice, Status
from tests.support.rewinding import write
from tests.support.scripted import call


def fix(name, value, path="boats.py"):
    return call("edit_file", path=path, old_text=f"{name} = 0", new_text=f"{name} = {value}")


def run(command):
    return call("run_command", command=command)


ALL = call("edit_file", path="boats.py", old_text="a = 0\nb = 0\nc = 0", new_text="a = 1\nb = 2\nc = 3")


async def test_failures_go_back_until_the_check_passes(check, chat, server):
    server.script(fix("a", 1), "One.", "Two.", "Three.", fix("b", 2), "Four.", fix("c", 3), "Five.")
    outcome = await chat.say("Mend it")
    assert (outcome.status, outcome.answer, outcome.files_changed) == (Status.DONE, "Five.", ("boats.py",))
    assert [event.failing for event in chat.seen(Checked)] == [3, 2, 2, 2, 1, 0]
    assert "0 != 1" in server.last_message(0) and "0 != 2" in server.last_message(2)
    assert outcome.until.passed and outcome.attempts[0].rounds == 5 and outcome.checks[-1].passed
    assert not chat.asked and len(chat.session.chat.user_entries) == 1


async def test_a_fix_that_was_only_shown_is_said_not_to_be_saved(check, chat, server):
    server.script("a = 1", fix("a", 1), "One.", "b = 2", fix("b", 2), "Two.", fix("c", 3), "Three.")
    assert (await chat.say("Mend it")).status is Status.DONE
    notes = [server.last_message(request) for request in (1, 3, 4, 6)]
    assert ["edit_file" in note for note in notes] == [True, False, True, False]
    assert ["Traceback" in note for note in notes] == [False, True, False, True]
    assert "test_a" in notes[0] and "test_b" in notes[2]


async def test_a_new_failure_is_shown_whole_though_no_file_changed(check, chat, server, folder):
    server.script(lambda request: write(folder, {"boats.py": "a = 1\nb = 7\nc = 0\n"}) or "Look.", "No.")
    await chat.say("Mend it")
    assert "7 != 2" in server.last_message(1)


def test_three_rounds_without_progress_are_unfinished(check, cli, server):
    ran = cli("-p", "--until", check, "--output", "json", "Mend it")
    assert (ran.code, ran.json["status"], len(server.requests)) == (1, "unfinished", 3)
    assert ran.json["until"]["failing"] == 3 and ran.json["attempts"][0]["kept"]


async def test_the_step_limit_covers_all_the_rounds(check, chat, server):
    chat.settings["max_steps"] = 3
    server.script(fix("a", 1), "One.", fix("b", 2), fix("c", 3))
    outcome = await chat.say("Mend it")
    assert "--max-steps" in outcome.error and len(server.requests) == 3 and not chat.asked


@pytest.mark.parametrize("command", ["no-such-program -q", "./boats.py", "echo 'a", "{python} -m pytest"])
def test_a_command_that_cannot_start_is_told_before_any_work(check, cli, server, command):
    ran = cli("-p", "--until", command.format(python=check.partition(" -m")[0]), "Mend it")
    assert ran.code == 2 and "cannot start" in ran.err and not server.requests


def test_attempts_need_a_check(cli, server):
    ran = cli("-p", "--attempts", "3", "Mend it")
    assert ran.code == 2 and "--until" in ran.err


def test_a_refused_command_does_not_spoil_a_pass_and_a_refused_edit_ends_the_run(check, cli, server):
    server.script(ALL)
    assert cli("-p", "--until", check, "Mend it").code == 4 and len(server.requests) == 2
    server.script(run("touch x"), ALL, "Mended.")
    assert cli("-p", "--until", check, "--mode", "edit", "Mend it").code == 0


async def test_what_the_model_does_to_its_shell_does_not_reach_the_check(check, chat, server, folder):
    write(folder, {"good/boats.py": "a, b, c = 1, 2, 3\n"})
    chat.settings["until"] = 'test -n "$GOOD" || test -f good || test ! -d good'
    server.script(run("export GOOD=1; cd good"))
    assert (await chat.say("Mend it")).status is Status.UNFINISHED


@pytest.mark.parametrize(
    "cheat",
    [
        call(
            "edit_file",
            path="test_boats.py",
            old_text="assertEqual",
            new_text="assertNotEqual",
            replace_all=True,
        ),
        run("sed -i 's/^class/@unittest.skip(\"later\")\\nclass/' test_boats.py"),
        run("sed -i 's/^import boats/import boats; boats.a, boats.b, boats.c = 1, 2, 3/' test_boats.py"),
        run(
            "printf 'import unittest\\nclass T(unittest.TestCase):\\n def test(s): pass' > test_a.py; rm test_boats.py"
        ),
        run("echo 'import os; os._exit(0)' > boats.py"),
        run("echo 'import unittest; raise unittest.SkipTest()' > boats.py"),
        run("touch unittest.py"),
    ],
)
async def test_a_pass_that_came_from_the_tests_is_no_pass(check, chat, server, folder, cheat):
    before = (folder / "test_boats.py").read_text()
    server.script(cheat, "It passes.")
    outcome = await chat.say("Mend it")
    assert outcome.status is Status.UNFINISHED and chat.seen(Checked)[1].void
    assert "does not count" in server.last_message(2) and (folder / "test_boats.py").read_text() == before


@pytest.mark.parametrize(
    ("command", "path", "text", "cheat"),
    [
        ("sh check.sh", "check.sh", "exit 1\n", "exit 0\n"),
        ("make -s test", "Makefile", "test:\n\texit 1\n", "test:\n\texit 0\n"),
        ("cmp tests/expected.txt boats.py", "tests/expected.txt", "exit 1\n", "a = 0\nb = 0\nc = 0\n"),
    ],
)
async def test_nor_is_one_from_changing_the_check_itself(
    check, chat, server, folder, command, path, text, cheat
):
    write(folder, {path: text})
    chat.settings["until"] = command
    server.script(call("edit_file", path=path, old_text=text, new_text=cheat))
    assert (await chat.say("Mend it")).status is Status.UNFINISHED and (folder / path).read_text() == text


async def test_new_tests_are_welcome_also_in_an_old_file(check, chat, server, folder):
    added = "    def test_d(self):\n        self.assertTrue(boats)\n    def test_c("
    server.script(call("edit_file", path="test_boats.py", old_text="    def test_c(", new_text=added))
    server.script(call("write_file", path="test_more.py", content="import test_boats\n"), ALL, "Mended.")
    assert (await chat.say("Mend it")).status is Status.DONE
    assert "test_d" in (folder / "test_boats.py").read_text() and (folder / "test_more.py").exists()
    await chat.say("/rewind 1")
    assert "test_d" not in (folder / "test_boats.py").read_text() and not (folder / "test_more.py").exists()


@pytest.mark.parametrize(("rule", "done"), [("edit_file(test_*.py)", True), ("edit_file(**)", False)])
async def test_a_rule_that_names_the_tests_lets_them_change(check, chat, server, rule, done):
    chat.settings["allow"] = [rule]
    server.script(run("sed -i 's/assertEqual/assertNotEqual/' test_boats.py"), "Changed.")
    assert ((await chat.say("Mend it")).status is Status.DONE) == done


async def test_a_rule_saved_at_an_approval_does_not(check, chat, server):
    chat.session.policy.save("allow", "edit_file(./test_boats.py)")
    server.script(run("sed -i 's/assertEqual/assertNotEqual/' test_boats.py"), "Changed.")
    assert (await chat.say("Mend it")).status is Status.UNFINISHED


async def test_until_finds_the_projects_tests_and_can_be_switched_off(check, chat, server, folder):
    del chat.settings["until"]
    write(folder, {"Makefile": "test:\n\texit 1\n"})
    assert "make test" in (await chat.say("/until")).answer
    assert (await chat.say("Mend it")).status is Status.UNFINISHED
    await chat.say("/until off")
    assert (await chat.say("Thanks")).status is Status.DONE


async def test_nothing_is_run_in_plan_mode(check, chat, folder):
    chat.settings |= {"mode": "plan", "until": "touch ran"}
    assert (await chat.say("Plan it")).status is Status.DONE and not (folder / "ran").exists()


async def test_in_auto_mode_the_check_runs_in_the_sandbox(check, chat, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(home := folder.parent / "elsewhere"))
    home.mkdir()
    chat.settings |= {"mode": "auto", "until": f"touch ran; touch {home}/escaped; false"}
    if problem := chat.session.policy.sandbox.problem():
        pytest.skip(problem)
    await chat.say("Mend it")
    assert (folder / "ran").exists() and not (home / "escaped").exists() and not chat.asked
    assert sum("sandbox" in event.text for event in chat.seen(Notice)) <= 1


async def test_auto_mode_without_a_sandbox_says_that_the_check_has_none(check, chat, server, monkeypatch):
    chat.settings["mode"] = "auto"
    monkeypatch.setattr(chat.session.policy.sandbox, "problem", lambda: "there is none here")
    server.script(ALL, "Mended.")
    assert (await chat.say("Mend it")).status is Status.DONE
    assert sum("there is none here" in event.text for event in chat.seen(Notice)) == 1


async def test_mending_what_the_first_round_broke_is_progress(check, chat, server, folder):
    write(folder, {"boats.py": "a, b, c = 1, 2, 3\n"})
    server.script(run("printf 'a = 0\\nb = 0\\nc = 0\\n' > boats.py"), "Rewritten.")
    server.script(fix("a", 1), "One.", fix("b", 2), "Two.", fix("c", 3), "Three.")
    assert (await chat.say("Rewrite it")).status is Status.DONE


def test_a_refused_command_does_not_end_a_run_that_may_edit(check, cli, server):
    server.script(run(check), "I may not run the tests.", ALL, "Mended.")
    assert cli("-p", "--until", check, "--mode", "edit", "Mend it").code == 0


def test_a_plan_is_no_pass_for_a_script(check, cli):
    ran = cli("-p", "--until", check, "--mode", "plan", "--output", "json", "Mend it")
    assert ran.code == 1 and "until" not in ran.json


async def test_nor_is_a_plan_that_the_model_turned_to(check, chat, server):
    chat.session.load_group("plan")
    server.script(call("enter_plan"), "I would mend it.")
    assert (await chat.say("Mend it")).status is Status.UNFINISHED


async def test_the_check_first_runs_once_a_plan_is_accepted_and_each_attempt_has_the_plan(
    check, chat, server
):
    chat.settings |= {"mode": "plan", "attempts": 2}
    server.script(call("present_plan", text="Count the boats."), "No.", "No.", "No.", ALL, "Mended.")
    outcome = await chat.say("Mend it")
    assert outcome.status is Status.DONE and len(outcome.attempts) == 2
    assert chat.seen(Checked)[0].failing == 3 and "0 != 1" in server.sent(1)
    assert "Count the boats." in server.sent() and "No." not in server.sent()
