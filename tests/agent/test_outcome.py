"""Facts decide whether the work is finished, and each turn that used tools ends with a line of them."""

import pytest

from agentcli.events import Notice, Ran, Status
from tests.support.repos import write
from tests.support.scripted import Say, call

TESTS = """import unittest

from calc import ONE


class T(unittest.TestCase):
    def test_one(self):
        self.assertEqual(ONE, 1)
"""
CHECK = "python3 -B -m unittest -q test_calc"


def edit(old, new, path="calc.py"):
    return call("edit_file", path=path, old_text=old, new_text=new)


def run(command):
    return call("run_command", command=command)


FIX, BREAK, MISS = edit("11", "1"), edit("11", "("), edit("absent", "1")


@pytest.fixture(autouse=True)
def calc(folder):
    write(folder, {"calc.py": "ONE = 11\n", "README.md": "Sums.\n"})


@pytest.fixture
def tested(folder):
    write(folder, {"test_calc.py": TESTS, "Makefile": f"test:\n\t{CHECK}\n"})


def reminders(chat):
    return [notice.text for notice in chat.seen(Notice) if notice.text.startswith("Reminded")]


@pytest.mark.parametrize(
    "breaking",
    [
        BREAK,
        run("echo 'ONE = (' > calc.py"),
        call("write_file", path="new.json", content='{"a": }'),
        call("write_file", path="new.js", content="function ( {"),
    ],
)
async def test_a_turn_that_leaves_a_file_broken_is_sent_back_once_and_unfinished(chat, server, breaking):
    server.script(breaking, "Fertig, alles läuft.", "done")
    outcome = await chat.say("Bitte reparieren")
    assert (outcome.status, outcome.exit_code) == (Status.UNFINISHED, 1) and "syntax error" in outcome.error
    assert "does not parse" in server.last_message() and "does not parse" in outcome.facts
    assert outcome.answer == "Fertig, alles läuft." and len(reminders(chat)) == 1


async def test_a_file_that_is_mended_after_the_reminder_is_fine(chat, server):
    server.script(BREAK, "Done.", edit("(", "1"), "Mended.")
    outcome = await chat.say("Fix it")
    assert (outcome.status, outcome.answer, outcome.problems) == (Status.DONE, "Mended.", ())


@pytest.mark.parametrize("change", [edit("print", "print  ", "old.py"), run("mv old.py older.py")])
async def test_a_file_that_was_broken_before_is_not_held_against_the_turn(chat, server, folder, change):
    write(folder, {"old.py": "print 'two'\n"})
    server.script(change, "Done.")
    assert (await chat.say("Go")).status is Status.DONE and not reminders(chat)


async def test_a_failed_edit_with_nothing_changed_is_unfinished(chat, server):
    server.script(MISS, "Fixed.", "done")
    outcome = await chat.say("Fix it")
    assert outcome.status is Status.UNFINISHED and "The last edit of calc.py failed." in server.last_message()
    assert outcome.facts == "No file changed. The last edit of calc.py failed."


async def test_a_failed_edit_beside_other_work_is_told(chat, server):
    server.script(MISS, edit("Sums", "Maths", "README.md"), "Both are fixed.", "done")
    outcome = await chat.say("Fix them")
    assert (outcome.status, outcome.problems) == (Status.DONE, ("The last edit of calc.py failed.",))


async def test_code_that_nothing_was_run_on_earns_one_reminder_and_runs_nothing(chat, server, tested):
    server.script(FIX, "Fixed.", "done")
    outcome = await chat.say("Fix it")
    assert (outcome.status, outcome.answer) == (Status.DONE, "Fixed.")
    assert outcome.facts == "Changed calc.py. Nothing was run since."
    assert "Nothing was run since calc.py changed. The tests run with `" in server.last_message()


async def test_merely_looking_is_no_check(chat, server, tested):
    server.script(FIX, run("cat calc.py"), "Fixed.", "done")
    assert (await chat.say("Fix it")).checks == () and len(reminders(chat)) == 1


def test_a_script_that_may_not_run_the_tests_is_not_sent_to_them(cli, server, tested):
    server.script(FIX, "Fixed.")
    ran = cli("-p", "Fix it", "--allow", "edit_file")
    assert (ran.code, ran.out) == (0, "Fixed.\n") and "Changed calc.py. Nothing was run since." in ran.err


@pytest.mark.parametrize(
    ("steps", "facts"),
    [
        ([call("read_file", path="calc.py")], "No file changed."),
        ([FIX, run(CHECK)], f"Changed calc.py. Since then: `{CHECK}` passed."),
        ([MISS, FIX, run(CHECK)], f"Changed calc.py. Since then: `{CHECK}` passed."),
        ([edit("11", "2"), run(CHECK)], f"Changed calc.py. Since then: `{CHECK}` failed."),
        ([run(CHECK), FIX, run(CHECK)], f"Changed calc.py. Since then: `{CHECK}` passed."),
        (
            [FIX, run("make test 2>&1 | tail")],
            "Changed calc.py. Since then: `make test 2>&1 | tail` ran, with its exit code hidden.",
        ),
        ([edit("Sums", "Maths", "README.md")], "Changed README.md. Nothing was run since."),
        ([run("mv README.md A.md")], "Changed A.md. Removed README.md. Nothing was run since."),
        ([FIX, edit("= 1", "= 11")], "No file changed."),
    ],
)
async def test_a_model_that_checks_its_work_costs_no_request_more(chat, server, tested, steps, facts):
    server.script(*steps, "All tests pass!")
    outcome = await chat.say("Fix it")
    assert (outcome.status, outcome.facts, len(server.requests)) == (Status.DONE, facts, len(steps) + 1)


async def test_a_turn_without_tools_has_no_line(chat, server):
    server.script("Hello.")
    assert (await chat.say("Hi")).facts == ""


async def test_the_line_is_there_however_the_turn_ends(chat, server):
    server.script(BREAK, Say(reasoning="Hm."), Say(reasoning="Hm."))
    assert (await chat.say("Fix it")).facts.startswith("Changed calc.py. Nothing was run since. calc.py does")


async def test_with_guards_off_the_facts_are_told_and_decide_nothing(chat, server):
    chat.settings["guards"] = False
    server.script(BREAK, "Done.")
    outcome = await chat.say("Fix it")
    assert outcome.status is Status.DONE and "does not parse" in outcome.facts


def test_json_output_has_the_same_facts(cli, server, tested):
    server.script(edit("ONE, 1", "ONE, 11", "test_calc.py"), run(CHECK), "They pass.")
    result = cli("-p", "Make them pass", "--yes", "--output", "json").json
    assert result["checks"] == [{"command": CHECK, "passed": True}]
    assert result["problems"] == [
        "Existing tests were weakened in test_calc.py: 1 assertion changed or removed."
    ]
    assert result["facts"] == f"Changed test_calc.py. Since then: `{CHECK}` passed. {result['problems'][0]}"


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        (
            edit("    def test_one", "    @unittest.skip('x')\n    def test_one", "test_calc.py"),
            "1 more skipped",
        ),
        (edit("self.assertEqual(ONE, 1)", "pass", "test_calc.py"), "1 assertion changed or removed"),
        (run("rm test_calc.py"), "test_one removed"),
        (run("mv test_calc.py test_sums.py"), None),
        (edit("test_one", "test_unit", "test_calc.py"), None),
        (edit("(ONE, 1)\n", "(ONE, 1)\n        self.assertTrue(ONE)\n", "test_calc.py"), None),
    ],
)
async def test_the_user_is_told_when_existing_tests_ask_for_less(chat, server, tested, change, sign):
    server.script(change, run("python3 -c pass"), "Done.")
    outcome = await chat.say("Make them pass")
    assert sign in outcome.problems[0] if sign else outcome.problems == ()
    assert outcome.checks == (Ran("python3 -c pass", True),)
