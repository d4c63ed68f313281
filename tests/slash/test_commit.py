import shlex
import subprocess

import pytest

from agentcli.events import Answer, CallOutput, Status
from agentcli.messages import Note, Opening
from agentcli.slash.commit import CommitStyle, message_from_reply
from tests.support.driving import COMMAND, git
from tests.support.repos import TOKEN, committed, hook, index, message, repository, write
from tests.support.scripted import Say, Served


@pytest.fixture
def repo(folder):
    repository(folder, {"a.py": "a = 1\n", "sub/b.py": "b = 1\n"})
    write(folder, {"a.py": "a = 2\n", "sub/b.py": "b = 2\n"})
    return folder


def test_with_nothing_staged_everything_is_committed(repo, cli, server, monkeypatch):
    write(repo, {"sub/-new é*.txt": "fresh\n"})
    (repo / "a.py").unlink()
    monkeypatch.chdir(repo / "sub")
    server.script("Raise b")
    assert cli("-p", "/commit because of the tide", "--yes").code == 0
    assert (message(repo), committed(repo)) == ("Raise b", ["a.py", "sub/-new é*.txt", "sub/b.py"])
    assert git(repo, "status", "--porcelain") == ""
    assert all(part in server.sent() for part in ("+fresh", "+b = 2", "Start", "because of the tide"))
    assert "tools" not in server.requests[0]
    assert server.requests[0]["reasoning_effort"] == "none"


def test_only_what_is_staged_is_committed(repo, cli, server):
    git(repo, "add", "a.py")
    write(repo, {"a.py": "a = 3\n"})
    server.script("Raise a")
    assert cli("-p", "/commit", "--yes").code == 0
    assert git(repo, "show", "HEAD:a.py") == "a = 2\n"
    assert git(repo, "status", "--porcelain") == " M a.py\n M sub/b.py\n"
    assert "b = 2" not in server.sent()


@pytest.mark.parametrize("staged", [False, True])
def test_a_first_commit_leaves_out_secrets(folder, cli, server, staged):
    git(folder, "init", "-q")
    write(folder, {"app.py": "x = 1\n", ".env": "COLOUR=teal\n", "conf.py": f"key = '{TOKEN}'\n"})
    if staged:
        git(folder, "add", "-A")
    server.script("Add the app")
    ran = cli("-p", "/commit", "--yes")
    assert (ran.code, committed(folder)) == (0, ["app.py"])
    assert ".env" in ran.err and "conf.py" in ran.err
    assert "teal" not in server.sent() and TOKEN not in server.sent()


def test_a_secret_that_is_being_removed_is_masked(folder, cli, server):
    repository(folder, {"conf.py": f"key = '{TOKEN}'\n"})
    write(folder, {"conf.py": "key = None\n"})
    server.script("Drop the key")
    assert cli("-p", "/commit", "--yes").code == 0
    assert "key = None" in server.sent() and TOKEN not in server.sent()


def test_nothing_to_commit_and_bad_input_reach_no_model(folder, cli, server):
    assert "git init" in cli("-p", "/commit").err
    repository(folder, {"a": "a\n"})
    ran = cli("-p", "/commit", "--yes")
    assert (ran.code, "nothing to commit" in ran.err) == (1, True)
    assert cli("-p", "/commit --amend").code == 2
    assert cli("-p", "/commit", "--yes", "--mode", "plan").code == 4
    assert server.requests == []


def test_an_unapproved_commit_changes_nothing(repo, cli, server):
    before = index(repo)
    server.script("Raise both")
    assert cli("-p", "/commit").code == 4
    assert (index(repo), message(repo)) == (before, "Start")


def test_a_failing_hook_is_shown_and_the_index_is_as_it_was(repo, cli, server):
    hook(repo, "pre-commit", "git add -A; echo too ugly; exit 1")
    before = index(repo)
    server.script("Raise both")
    ran = cli("-p", "/commit", "--yes")
    assert (ran.code, index(repo), message(repo)) == (1, before, "Start")
    assert "too ugly" in ran.err and "Raise both" in ran.err


def test_what_a_hook_adds_reaches_the_index(repo, cli, server):
    hook(repo, "pre-commit", "echo made > made.txt; git add made.txt")
    server.script("Raise both")
    assert cli("-p", "/commit", "--yes").code == 0
    assert "made.txt" in committed(repo)
    assert git(repo, "status", "--porcelain") == ""


async def test_stopping_a_hook_leaves_the_index(repo, chat, server):
    hook(repo, "pre-commit", "echo checking; sleep 60")
    before = index(repo)
    server.script("Raise both")
    outcome = await chat.say("/commit", on_event=lambda turn, e: isinstance(e, CallOutput) and turn.cancel())
    assert (outcome.status, index(repo), message(repo)) == (Status.INTERRUPTED, before, "Start")
    assert not (repo / ".git/index.lock").exists()


@pytest.mark.parametrize(("staged", "left"), [(False, " M sub/b.py\n"), (True, "M  sub/b.py\n")])
async def test_the_person_edits_the_message_and_unticks_a_file(repo, chat, server, staged, left):
    if staged:
        git(repo, "add", "-A")
    server.script("Raise both")
    chat.answers = [Answer("yes", message="#12 Raise $(a)", files=("a.py",))]
    assert (await chat.say("/commit")).status is Status.DONE
    assert (chat.asked[0].message, chat.asked[0].files) == ("Raise both", ("a.py", "sub/b.py"))
    assert "Raise both" in chat.asked[0].body and "sub/b.py" in chat.asked[0].body
    assert (message(repo), committed(repo)) == ("#12 Raise $(a)", ["a.py"])
    assert git(repo, "status", "--porcelain") == left
    assert [type(item) for item in chat.session.chat.items] == [Opening, Note]


def test_a_file_edited_meanwhile_is_not_committed_unseen(repo, cli, server):
    server.script(lambda body: write(repo, {"a.py": "a = 9\n"}) or "Raise both")
    ran = cli("-p", "/commit", "--yes")
    assert (ran.code, message(repo), "a.py changed" in ran.err) == (1, "Start", True)


@pytest.mark.parametrize("start", ["merge --no-commit --no-ff", "cherry-pick"])
def test_a_secret_staged_during_a_merge_stops_the_commit(folder, cli, start):
    repository(folder, {"a.py": "a = 1\n"})
    for branch, text in (("-cside", "a = 2\n"), ("-", "a = 3\n")):
        git(folder, "switch", "-q", branch)
        write(folder, {"a.py": text})
        git(folder, "commit", "-qam", "Change a")
    subprocess.run(["git", *start.split(), "side"], cwd=folder, capture_output=True, check=False)
    write(folder, {"a.py": "a = 5\n", ".env": "COLOUR=teal\n"})
    git(folder, "add", "-A")
    before = git(folder, "rev-parse", "HEAD"), index(folder)
    ran = cli("-p", "/commit", "--yes")
    assert (ran.code, ".env" in ran.err) == (1, True)
    assert (git(folder, "rev-parse", "HEAD"), index(folder)) == before
    git(folder, "restore", "--staged", ".env")
    assert cli("-p", "/commit", "--yes").code == 0
    assert git(folder, "ls-files") == "a.py\n"


def test_a_merge_is_concluded_once_its_conflicts_are_resolved(repo, cli, server):
    git(repo, "switch", "-qc", "side")
    git(repo, "commit", "-qam", "Side")
    git(repo, "switch", "-q", "main")
    write(repo, {"a.py": "a = 5\n"})
    git(repo, "commit", "-qam", "Main")
    subprocess.run(["git", "merge", "side"], cwd=repo, capture_output=True)
    ran = cli("-p", "/commit", "--yes")
    assert (ran.code, "conflicts in a.py" in ran.err) == (1, True)
    git(repo, "add", "a.py")
    assert cli("-p", "/commit", "--yes").code == 0
    assert message(repo) == "Merge branch 'side'"
    assert len(git(repo, "log", "-1", "--format=%P").split()) == 2


@pytest.mark.parametrize("how", [["-a"], [], ["a.py"]])
def test_message_only_works_in_a_real_hook(repo, server, how, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTCLI_HOME", str(tmp_path / "home"))
    write(repo, {"untracked.txt": "not this\n"})
    if not how:
        git(repo, "add", "a.py")
    hook(repo, "prepare-commit-msg", f'{shlex.join(COMMAND)} -C sub -p "/commit --message-only" > "$1"')
    server.script("```\nRaise a\n```")
    git(repo, "commit", "--no-edit", *how)
    assert message(repo) == "Raise a"
    assert "+a = 2" in server.sent() and "not this" not in server.sent()
    assert ("+b = 2" in server.sent()) == (how == ["-a"])
    assert not list((tmp_path / "home").rglob("chat.jsonl"))


def test_a_model_that_only_thinks_gives_way_to_the_facts(repo, cli, server):
    server.fallback = Say(reasoning="Hmm. " * 50, finish="length")
    assert cli("-p", "/commit --message-only").out == "Update a.py, b.py\n"
    assert server.requests[0]["max_tokens"] <= 400


def test_the_weakest_models_get_no_examples_to_copy(repo, cli, server):
    server.models = [Served(id="acme/coder-1.7b")]
    server.script("Raise both")
    assert cli("-p", "/commit --message-only").out == "Raise both\n"
    assert "Start" not in server.sent()


def test_a_large_diff_is_fitted_to_the_window(repo, cli, server):
    server.models = [Served(context=2048)]
    write(repo, {"big.py": "".join(f"value_{n} = {n}\n" for n in range(5000))})
    server.script("Add values")
    assert cli("-p", "/commit --message-only").out == "Add values\n"
    assert "+b = 2" in server.sent() and server.overflows == 0


@pytest.mark.parametrize(
    "reply",
    [
        '"Fix the tide"',
        "Sure! Here is the commit message:\n\n```text\nFix the tide\n```\n\nIt is short.",
        "**Commit message:** `Fix the tide`",
        "Subject: Fix the tide\n\nThis commit message follows the style.",
        "Write the commit message for this diff:\nFix the tide",
        "Fix the tide\nFix the tide\nFix the tide",
    ],
)
def test_wrapping_is_taken_off(reply):
    assert message_from_reply(reply, CommitStyle([])) == "Fix the tide"


@pytest.mark.parametrize(
    "reply", ["", "...", "I cannot see a diff.", "Run this:", '{"name": "x"}', "Old one", "word " * 60]
)
def test_what_is_no_message_is_refused(reply):
    assert message_from_reply(reply, CommitStyle(["Old one"])) == ""


@pytest.mark.parametrize(
    ("subjects", "reply", "expected"),
    [
        (["feat: add a", "fix(b): mend b", "docs: tell"], "Fix the tide.", "fix: fix the tide"),
        (["Add a", "Mend b", "Tell"], "fix: mend the tide", "Mend the tide"),
        (["start"], "Fix the tide\nIt ran backwards.", "Fix the tide\n\nIt ran backwards."),
    ],
)
def test_the_message_follows_the_repository(subjects, reply, expected):
    assert message_from_reply(reply, CommitStyle(subjects)) == expected
