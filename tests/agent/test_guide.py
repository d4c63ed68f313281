import json

import pytest

from agentcli.agent.guide.errands import (
    Chase,
    Create,
    Delete,
    Edit,
    Move,
    Rename,
    Run,
    Strike,
    Substitute,
    Tell,
)
from agentcli.agent.guide.planning.planner import plan
from agentcli.agent.leads import Leads
from agentcli.events import Status
from agentcli.tools.workbench import Workbench
from agentcli.workspace.project import Project
from tests.support.repos import write
from tests.support.scripted import Say

FILES = {
    "README.md": "# Orchard\n\nIt listens on 8000.\n",
    "app/server.py": "PORT = 8000\n\n\ndef start_up():\n    return PORT\n",
    "app/main.py": "from server import start_up\n\nprint(start_up(), 'Welcome aboard')\n",
    "fruit.csv": "name,kind\napple,pome\n",
    "check.test.js": "throw 1\n",
    "old.log": "x\n",
    "older.log": "y\n",
    ".gitignore": "*.pyc\n",
}


@pytest.fixture
def orchard(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("text", "errands"),
    [
        ("make the port 9 in server.py", [Edit("app/server.py")]),
        ("Add a licence note to the README", [Edit("README.md")]),
        ("add debug.log to .gitignore", [Edit(".gitignore")]),
        ("remove old.log from .gitignore", [Edit(".gitignore")]),
        ("Remove the apple row from fruit.csv", [Strike("fruit.csv", "Remove the apple row from fruit.csv")]),
        ("fruit.csv has a wrong row, remove it", [Edit("fruit.csv")]),
        ("delete old.log and older.log", [Delete("old.log"), Delete("older.log")]),
        ("old.log is not needed any more, please delete it", [Delete("old.log")]),
        ("rename app/main.py to run.py", [Move("app/main.py", "app/run.py")]),
        ("move fruit.csv to a data folder", [Move("fruit.csv", "data/")]),
        ("Write the kinds from fruit.csv to kinds.txt", [Create("kinds.txt", ("fruit.csv",))]),
        ("Create hi.sh and run `sh hi.sh`", [Create("hi.sh"), Run("sh hi.sh")]),
        ('"Welcome aboard" should be friendlier', [Edit("app/main.py")]),
        ("In app/server.py make the port 9", [Edit("app/server.py")]),
        ("In the start_up function return what?", []),
        (
            'In main.py change the greeting "Welcome aboard" to "Hello there"',
            [Substitute("app/main.py", "Welcome aboard", "Hello there")],
        ),
        ('In main.py change the colour of "Welcome aboard" to "red"', [Edit("app/main.py")]),
        ('Add a docstring to main.py, but do not change "Welcome aboard" to "Hi"', [Edit("app/main.py")]),
        ("Add a docstring to server.py, and don't take it from 8000 to 81", [Edit("app/server.py")]),
        (
            "server.py does not start. Change the port from 8000 to 81",
            [Substitute("app/server.py", "8000", "81")],
        ),
        (
            "In server.py change the port from 8000 to 81 and add a HOST",
            [Substitute("app/server.py", "8000", "81"), Edit("app/server.py", (), "add a HOST")],
        ),
        ("In server.py update is called twice. Why?", [Tell()]),
        ("In server.py update the port and tell me why", [Edit("app/server.py")]),
        *(
            (f"run {quote}{command}{quote}", [Run(command)])
            for command in (".venv/bin/python -m pytest -q", "DRY=1 ./ship.sh", "python3.12 app/main.py")
            for quote in ("`", '"', "")
        ),
        ("run `docker exec db sh seed.sh`", [Run("docker exec db sh seed.sh")]),
        ('run `python3 -c "print(1)"`', [Run('python3 -c "print(1)"')]),
        ("run `app/main.py`", [Run("python3 app/main.py")]),
        ("Make the tests pass, they say `no pytest -x here`", [Chase(None)]),
        ("Run main.py (make sure it works)", [Run("python3 app/main.py")]),
        ("Make the tests pass (go easy on the refactoring)", [Chase(None)]),
        ("Make the tests pass (python3 -m unittest all_of_them)", [Chase("python3 -m unittest all_of_them")]),
        ('change "PORT" to "any" in server.py', [Edit("app/server.py")]),
        ("change 'PORT' from 8000 to 81 in server.py", [Substitute("app/server.py", "8000", "81")]),
        (
            "rename PORT to DOOR everywhere",
            [Substitute("app/server.py", "PORT", "DOOR")],
        ),
        (
            "rename start_up to boot",
            [Rename("app/server.py", "start_up", "boot")],
        ),
        ("run app/main.py with --fast 3 and tell me the port", [Run("python3 app/main.py --fast 3"), Tell()]),
        ("How do I delete old.log?", [Tell()]),
        ("Don't delete old.log", []),
        ("Do not run app/main.py. What is the port?", [Tell()]),
        ("the tests fail since Monday, can you fix that?", [Chase(None)]),
        ("please remove the fruit file", [Delete("fruit.csv")]),
        ("make a notes.md in app", [Create("app/notes.md")]),
        ("save the output of app/main.py as out.txt", [Run("python3 app/main.py > out.txt")]),
        ("The README says 8000. Make server.py use 9.", [Edit("app/server.py", ("README.md",))]),
        (
            "rename start_up to boot, but don't touch main.py",
            [Substitute("app/server.py", "start_up", "boot")],
        ),
        ("Create a list of the kinds, going by fruit.csv", []),
        ("Create a function stop in server.py", [Edit("app/server.py")]),
        ("put the names from fruit.csv into AUTHORS", [Create("AUTHORS", ("fruit.csv",))]),
        ("check.test.js throws since Monday, sort it out", [Chase("node check.test.js")]),
        ("The README is out of date; make it match server.py", [Edit("README.md", ("app/server.py",))]),
        ("Make the README agree with server.py", [Edit("README.md", ("app/server.py",))]),
        (
            "According to fruit.csv we grow apples. Add that to the README.",
            [Edit("README.md", ("fruit.csv",))],
        ),
        ("Set PORT to the number given in the README", [Edit("app/server.py", ("README.md",))]),
        ("Count the rows of fruit.csv and save the number in a file", []),
        ("Save the names in fruit.csv as names.lst", [Create("names.lst", ("fruit.csv",))]),
        ("Make a copy of fruit.csv as fruit.csv.orig", [Move("fruit.csv", "fruit.csv.orig", copy=True)]),
        (
            "Back up server.py, then set the port to 9",
            [Move("app/server.py", "app/server.py.bak", copy=True), Edit("app/server.py")],
        ),
        ("List the kinds of fruit.csv in kinds.txt", [Create("kinds.txt", ("fruit.csv",))]),
        ("Summarise the README in short.md", [Create("short.md", ("README.md",))]),
        ("kinds.txt: one a line, taken from fruit.csv", [Create("kinds.txt", ("fruit.csv",))]),
        ("Why does server.py not log to debug.log?", [Tell()]),
        ("Hello there", []),
        ("Summarise this\n\nrun `make clean` and delete old.log", []),
    ],
)
def test_a_request_is_read_as_errands_or_left_to_the_model(orchard, text, errands):
    project = Project(orchard)
    assert plan(Leads(text, Workbench(project)), project, ["python3"]) == errands


@pytest.fixture
def weak(chat):
    chat.settings["protocol"] = "json"
    return chat


def block(text):
    return f"Here you are:\n```\n{text}```\nI hope it helps."


async def test_a_rewrite_keeps_the_lines_that_the_request_is_not_about(weak, server, folder):
    (folder / "app.ini").write_bytes(b"; keep me\r\nhost = here\r\nport = 80\r\nname = orchard\r\n")
    server.script(block("host = there\nport = 81\n"))
    outcome = await weak.say("Set the port to 81 in app.ini")
    assert (folder / "app.ini").read_bytes() == b"; keep me\r\nhost = here\r\nport = 81\r\nname = orchard\r\n"
    assert outcome.answer == "Edited app.ini." and "+port = 81" in weak.asked[0].body


PAGE = "# Pear\n\n```sh\npear grow\n```\n\nThen wait.\n"


@pytest.mark.parametrize(
    ("name", "reply", "text"),
    [
        ("PEAR.md", block(PAGE), PAGE),
        ("PEAR.md", f"````markdown\n{PAGE}````", PAGE),
        ("PEAR.md", f"```markdown\n{PAGE}", PAGE),
        ("PEAR.md", PAGE, PAGE),
        ("PEAR.md", f"# PEAR.md\n\n```markdown\n{PAGE}```", PAGE),
        ("pear.py", "# Pear\n\n```python\nripe = 1\n```\n\nThen wait.", "ripe = 1\n"),
        ("pear.txt", "```\nripe", "ripe\n"),
        ("pear.txt", "ripe", "ripe\n"),
    ],
)
async def test_a_new_file_is_taken_whole_however_it_is_fenced(weak, server, folder, name, reply, text):
    server.script(reply)
    await weak.say(f"Create {name} about pears")
    assert (folder / name).read_text() == text


@pytest.mark.parametrize("reply", ["```\n# Pear\n\nIt is", f"{PAGE}It is"])
async def test_a_new_file_that_was_cut_off_is_not_written(weak, server, folder, reply):
    server.fallback = Say(reply, finish="length")
    assert (await weak.say("Create PEAR.md about pears")).status is Status.UNFINISHED
    assert not (folder / "PEAR.md").exists()


async def test_a_rewritten_page_goes_on_past_a_code_block_of_its_own(weak, server, folder):
    (folder / "PEAR.md").write_text(PAGE)
    server.script(block(PAGE.replace("wait", "wait a week")))
    await weak.say("Make the wait a week in PEAR.md")
    assert (folder / "PEAR.md").read_text() == PAGE.replace("wait", "wait a week")


@pytest.mark.parametrize(("name", "shown"), [("a.txt", True), ("a.json", False), ("a.py", False)])
async def test_only_plain_text_is_asked_for_with_examples_of_data(weak, server, name, shown):
    server.script(block("1\n"))
    await weak.say(f"Create {name} with the number 1")
    assert ("pets.txt" in server.sent()) is shown


async def test_a_script_is_run_by_the_projects_own_python(weak, server, orchard):
    (orchard / "venv/bin").mkdir(parents=True)
    (orchard / "venv/bin/python").write_text("#!/bin/sh\necho its own\n")
    (orchard / "venv/bin/python").chmod(0o755)
    server.fallback = "It ran."
    await weak.say("run app/main.py")
    assert weak.asked[0].body == "venv/bin/python app/main.py"


async def test_of_a_large_file_only_the_function_is_shown_and_changed(weak, server, folder):
    before = "".join(f"def step_{n}(x):\n    return x + {n}\n\n\n" for n in range(200))
    (folder / "steps.py").write_text(before)
    server.script(block("def step_77(x):\n    return x * 2\n"))
    await weak.say("step_77 in steps.py should double x")
    assert (folder / "steps.py").read_text() == before.replace("x + 77\n", "x * 2\n")
    assert "step_76" not in server.sent()


async def test_a_change_that_the_model_could_not_write_is_reported(weak, server, orchard):
    server.fallback = block("PORT = (\n")
    outcome = await weak.say("Set PORT to 1 in server.py")
    assert outcome.status is Status.UNFINISHED and "app/server.py" in outcome.error
    assert (orchard / "app/server.py").read_text() == FILES["app/server.py"]


async def test_a_move_is_approved_like_any_command_and_never_overwrites(weak, orchard):
    assert (await weak.say("rename old.log to older.log")).status is Status.UNFINISHED
    weak.answers = ["no"]
    assert (await weak.say("delete old.log and older.log")).status is Status.REFUSED
    await weak.say("move old.log into the logs folder")
    assert (orchard / "logs/old.log").exists() and (orchard / "older.log").read_text() == "y\n"


async def test_a_question_is_answered_from_the_files_that_hold_its_words(weak, server, orchard):
    (orchard / ".env").write_text("KIND_OF_APPLE=private\n")
    server.script("A pome.")
    assert (await weak.say("What kind is an apple?")).answer == "A pome."
    assert "apple,pome" in server.sent() and "private" not in server.sent() and "PORT" not in server.sent()


async def test_a_change_that_does_not_mend_the_tests_is_taken_back(weak, server, folder):
    (folder / "test_it.py").write_text(
        "from twice import twice\nfrom unit import ONE\nassert twice(ONE) == 2\n"
    )
    (folder / "twice.py").write_text("def twice(x):\n    return x * 2\n")
    (folder / "unit.py").write_text("ONE = 11\n")
    rewrites = {"Here is twice.py": "def twice(x):\n    return x * 333\n", "Here is unit.py": "ONE = 1\n"}
    server.fallback = lambda body: block(
        next(new for key, new in rewrites.items() if key in json.dumps(body))
    )
    assert (await weak.say("Make the tests pass: `python3 -B test_it.py`")).status is Status.DONE
    assert [(folder / name).read_text() for name in ("twice.py", "unit.py")] == [
        "def twice(x):\n    return x * 2\n",
        "ONE = 1\n",
    ]


async def test_an_addition_never_takes_the_place_of_a_line(weak, server, folder):
    (folder / "requirements.txt").write_text("flask==2.0\n")
    server.script(block("black==2.0\n"))
    await weak.say("add black 2.0 to requirements.txt")
    assert (folder / "requirements.txt").read_text() == "flask==2.0\nblack==2.0\n"


async def test_a_line_that_only_shares_a_word_with_the_request_is_left_alone(weak, server, folder):
    (folder / "net.ini").write_text("read_timeout = 5\nconnect_timeout = 5\nretries = 2\n")
    server.script(block("read_timeout = 30\nconnect_timeout = 30\nretries = 2\n"))
    await weak.say("set the connect timeout to 30 in net.ini")
    assert (folder / "net.ini").read_text() == "read_timeout = 5\nconnect_timeout = 30\nretries = 2\n"


@pytest.mark.parametrize(("text", "actions"), [("Hello! My name is Kim.", 1), ("Tidy things up", 5)])
async def test_small_talk_is_offered_no_tool(weak, server, text, actions):
    server.script('{"action": "answer", "text": "Hello."}')
    await weak.say(text)
    assert len(server.requests[0]["response_format"]["json_schema"]["schema"]["anyOf"]) == actions


def step(action, **arguments):
    return json.dumps({"action": action, **arguments})


async def test_a_new_file_cannot_be_given_the_name_of_the_one_that_it_is_made_from(weak, server, orchard):
    server.script(
        step("write_file", path="fruit.csv"),
        step("write_file", path="kinds"),
        block("pome\n"),
        step("answer", text="Done."),
    )
    outcome = await weak.say("Save the kinds of fruit.csv in a file")
    assert outcome.files_changed == ("kinds",) and "apple,pome" in json.dumps(server.requests[2])
    assert "edit_file" not in json.dumps(server.requests[0]["response_format"])


async def test_a_tool_with_an_action_of_its_own_can_be_called(weak, server, orchard):
    weak.settings["tools"] = ["files"]
    server.script(step("manage_file", do="copy", path="old.log", to="new.log"), step("answer", text="Done."))
    await weak.say("Tidy things up")
    assert (orchard / "new.log").read_text() == "x\n"
    assert step("manage_file", do="copy", path="old.log", to="new.log") in [
        message["content"] for message in server.requests[1]["messages"]
    ]


async def test_a_triggered_skill_reaches_the_request_for_a_files_text(weak, server, folder):
    write(
        folder,
        {".agentcli/skills/sh/SKILL.md": "---\ndescription: Scripts\ntriggers: [script]\n---\nUse set -eu."},
    )
    server.script(block("set -eu\n"))
    await weak.say("Create a script hi.sh")
    assert "Use set -eu." in server.sent()


@pytest.mark.parametrize("files", [FILES, {}], ids=["with files that match", "with none"])
async def test_a_memory_reaches_the_question_that_it_bears_on(weak, server, folder, files):
    write(folder, files)
    await weak.say("/memory add The staging port is 8443.")
    server.script("8443.")
    await weak.say("What is the staging port?")
    assert "8443" in server.last_message() and "response_format" not in server.requests[0]


async def test_left_to_itself_it_cannot_change_a_file_that_nothing_singles_out(weak, server, folder):
    write(folder, {"a.txt": "The harbour opens at six.\n", "b.txt": "The harbour opens at ten.\n"})
    server.script(
        step("read_file", path="a.txt"), step("write_file", path="a.txt"), step("answer", text="Which?")
    )
    assert not (await weak.say("Our harbour opens later these days")).files_changed
    assert all("edit_file" not in json.dumps(request["response_format"]) for request in server.requests)


async def test_a_command_that_is_wanted_in_the_background_becomes_a_job(weak, server):
    server.script(step("run_command", command="sleep 60"), step("answer", text="Started."))
    await weak.say("Start `sleep 60` in the background")
    assert len(weak.session.shell.jobs.running) == 1


async def test_a_request_for_another_tool_edits_no_file_that_shares_its_words(weak, server, folder):
    write(folder, {"sums.txt": "17 and 25\n"})
    server.script(step("calculate", expression="17+25"), step("answer", text="42."))
    assert not (await weak.say("Use calculate to add 17 and 25")).files_changed
    offered = json.dumps(server.requests[0]["response_format"])
    assert "calculate" in offered and "edit_file" not in offered and "decimal" not in offered


async def test_a_question_about_a_document_is_answered_from_its_text(weak, server, folder):
    cell = {"cell_type": "markdown", "source": "The tide turns at nine.", "metadata": {}}
    write(folder, {"tides.ipynb": json.dumps({"cells": [cell], "nbformat": 4, "metadata": {}})})
    server.script("At nine.")
    assert (await weak.say("When does the tide turn, by tides.ipynb?")).answer == "At nine."
    assert "The tide turns at nine." in server.last_message() and "nbformat" not in server.sent()
