import pytest

from tests.support.scripted import Say, call

OLD = "".join(f"def f{number}():\n    return {number}\n" for number in range(60))
READ = call("read_file", path="a.py")
SHORT = call("write_file", path="a.py", content="VERSION = 1\n")


async def test_a_few_lines_do_not_replace_a_file_unless_the_model_insists(chat, server, folder):
    (folder / "a.py").write_text(OLD)
    server.script(READ, SHORT, "I could not.")
    await chat.say("Add a version to a.py")
    assert (folder / "a.py").read_text() == OLD and "use edit_file" in server.last_message()
    assert chat.asked == []
    server.script(SHORT, SHORT, "It is a stub now.")
    await chat.say("Only the version should stay")
    assert (folder / "a.py").read_text() == "VERSION = 1\n"


@pytest.mark.parametrize(
    "task", ["Add a --reset option", "Handle empty input", "Add a flag, but do not rewrite the file"]
)
async def test_a_word_in_passing_or_a_call_made_twice_is_not_insisting(chat, server, folder, task):
    (folder / "a.py").write_text(OLD)
    server.script(READ, Say(calls=SHORT.calls * 2), "I could not.")
    await chat.say(task)
    assert (folder / "a.py").read_text() == OLD


@pytest.mark.parametrize(
    ("task", "write", "guards"),
    [
        ("Rewrite a.py as a stub", SHORT, True),
        ("Add a version", SHORT, False),
        ("Add a version", call("write_file", path="a.py", content="VERSION = 1\n", append=True), True),
        ("Add a version", call("write_file", path="a.py", content=OLD[:700] + "\nVERSION = 1\n"), True),
    ],
    ids=["asked for", "guards off", "appended", "much is kept"],
)
async def test_other_writes_go_through_at_once(chat, server, folder, task, write, guards):
    (folder / "a.py").write_text(OLD)
    chat.settings["guards"] = guards
    server.script(READ, write, "Done.")
    await chat.say(task)
    assert "VERSION = 1" in (folder / "a.py").read_text()
