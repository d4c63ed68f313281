"""What each release stored still opens. `make_saved.py` made the folders, and says what is in them."""

import base64
import hashlib
import json
import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path, PurePosixPath

import pytest

from agentcli.events import CallFinished
from agentcli.model.address import ServerAddress
from agentcli.store.claims import Claims
from agentcli.store.entries import decode, encode
from agentcli.tools.mcp.sign_in import SignIn
from tests.support.driving import git
from tests.support.scripted import Served, call
from tests.support.terminal import UP, Terminal

RELEASES = sorted((Path(__file__).parent / "saved").iterdir())
PROJECT, YARD, HOME = map(PurePosixPath, ("/srv/demo", "/srv/yard", "/srv/home"))
since_0_2 = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda release: release.name)


def key_of(root):
    """Spelt out here: were the product's own to change, it would lose sight of every project's data."""
    return f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): [
            stat.S_IMODE(path.stat().st_mode),
            base64.b64encode(path.read_bytes()).decode(),
        ]
        for path in folder.rglob("*")
        if path.is_file()
    }


def lay_out(files, folder):
    for name, (_, data) in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(base64.b64decode(data))


def relocate(stored, home, folder, yard):
    """Copy a data folder, as if it had been made in `home` for the projects in `folder` and `yard`."""
    keys = {key_of(PROJECT): key_of(folder), key_of(YARD): key_of(yard)}
    moves = {PROJECT: folder, YARD: yard}
    for old, new in keys.items():
        chats = home / "chats" / new
        moves[f"{HOME}/chats/{old}"] = chats
        for chat in stored.glob(f"chats/{old}/*"):
            moves[f"{HOME}/chats/{old}/{chat.name}/journal.jsonl"] = chats / chat.name / "journal.jsonl"
    for path in filter(Path.is_file, stored.rglob("*")):
        data, name = path.read_bytes(), str(path.relative_to(stored))
        for before, after in moves.items() if path.suffix in (".json", ".jsonl", ".toml") else ():
            data = data.replace(json.dumps(str(before)).encode(), json.dumps(str(after)).encode())
        for old, new in keys.items():
            name = name.replace(old, new)
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(data)
    with closing(sqlite3.connect(home / "memory/memories.db")) as database, database:
        database.executemany("UPDATE memories SET project = ?2 WHERE project = ?1", keys.items())


@pytest.fixture
def home():
    return Path(os.environ["AGENTCLI_HOME"]).resolve()


@pytest.fixture
def yard(folder):
    return folder.with_name("yard")


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(autouse=True)
def made(release, home, folder, yard, server):
    made = json.loads((release / "made.json").read_bytes())
    relocate(release / "home", home, folder, yard)
    lay_out(made["files_at_last"], folder)
    lay_out(made.get("yard", {}).get("files_at_last", {}), yard)
    server.models[0] = Served(context=32768, vision=True)
    return made


def declared(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def test_every_kind_of_entry_is_read_with_all_its_fields(release):
    logs = release.glob("home/chats/**/chat.jsonl")
    records = [json.loads(line) for log in logs for line in log.read_bytes().splitlines()[1:]]
    kinds = {"opening", "user", "assistant", "tool", "note", "compacted", "group", "rewound"}
    assert {record["type"] for record in records} >= kinds
    assert [encode(decode(record)) for record in records] == records


def test_the_chat_is_listed_and_goes_on_from_the_releases_last_request(cli, server, made):
    listed = cli("chats").out
    assert made["chat"] in listed and "Raise the price of tea" in listed
    server.script("Gladly.")
    assert cli("-c", "-p", "Open it", "--output", "json").json["chat"] == made["chat"]
    before, now = made["last_request"], server.requests[0]
    count = len(before["messages"])
    assert now["messages"][:count] == before["messages"]
    assert now["messages"][count]["content"] == "I would open the shop."
    assert "Open it" in now["messages"][-1]["content"]
    assert declared(now) >= declared(before) >= {"manage_file", "delegate"}
    assert "was raised from 3 to 5" in server.sent() and "slogan" not in server.sent()


def test_going_back_past_the_compaction_brings_back_what_it_summarised(cli, server):
    assert cli("-c", "-p", "/rewind 2 chat", "--yes").code == 0
    server.script("Yes.")
    cli("-c", "-p", "Sure?")
    assert '"old_text": "tea 3"' in server.sent() and "Tea costs 5 now." in server.sent()
    assert "was raised from 3 to 5" not in server.sent()


@pytest.mark.posix
def test_rewind_restores_the_exact_bytes_and_modes_and_redo_returns(cli, folder, made):
    for name, (mode, _) in made["files_at_last"].items():  # whatever the umask
        (folder / name).chmod(mode)
        (folder / name).parent.chmod(0o755)
    assert made["files_at_first"] != made["files_at_last"]
    assert cli("-c", "-p", "/rewind 1 files", "--yes").code == 0
    assert files_in(folder) == made["files_at_first"]
    assert cli("-c", "-p", "/redo", "--yes").code == 0
    assert files_in(folder) == made["files_at_last"]


def test_redo_takes_back_the_releases_own_rewind(cli, folder):
    cli("-c", "-p", "/redo", "--yes")
    assert (folder / "slogan.txt").read_bytes() == b"Best tea\n"


def test_the_sub_agents_report_and_steps_are_there(cli):
    assert "Cake costs 4, in menu/prices.txt:2." in cli("-c", "-p", "/agents 1").out
    assert "grep" in cli("-c", "-p", "/agents log 1").out


async def test_recall_finds_a_memory_by_its_stored_vector(chat, server):
    server.models.append(Served("acme/embed", embedding=True, size=80_000_000))
    server.synonyms = {"automobile": "car"}
    server.script(call("recall", query="automobile"), "Red.")
    await chat.say("Go on.")
    assert chat.seen(CallFinished)[-1].result.text.startswith("m1: Our delivery car is red")
    assert server.embedded == ["automobile"]


def test_memories_keep_their_keywords_scope_and_earlier_texts(cli, tmp_path):
    found = cli("-p", "/memory search oven").out
    assert "The oven is new" in found and "car" not in found
    assert "Mondays" not in cli("-p", "/memory").out
    cli("-p", "/memory restore m3")
    cli("-p", "/memory restore m4")
    listed = cli("-p", "/memory").out
    assert "The oven is old" in listed and "The shop shuts on Mondays" in listed
    elsewhere = cli("-p", "/memory", "-C", tmp_path).out
    assert "I prefer small commits" in elsewhere and "oven" not in elsewhere


def test_a_saved_deny_rule_holds(cli, server):
    server.script(call("read_file", path="private/diary.txt"), "I may not.")
    assert cli("-p", "Read on", "--yes").code == 4
    assert "Dear diary" not in server.sent()


def test_a_saved_allow_rule_runs_its_command_and_no_other(cli, server, folder):
    server.script(
        *(call("run_command", command=f"touch {name}.txt") for name in ("allowed", "other")), "Done."
    )
    cli("-p", "Go on")
    assert (folder / "allowed.txt").exists() and not (folder / "other.txt").exists()


async def test_the_project_is_trusted_until_its_settings_change(chat, folder):
    assert chat.session.policy.mode == "edit"
    await chat.close()
    (folder / ".agentcli/config.toml").write_text('mode = "auto"\n')
    assert chat.session.policy.mode == "ask"


def test_the_settings_and_the_saved_profile_apply(cli, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.script("Hello.")
    assert cli("-p", "Hello", "--profile", "shop", "--base-url", server.url).code == 0
    assert server.requests[0]["temperature"] == 0.3 and "Prices are in euros." in server.sent()


def test_what_was_learned_of_a_model_is_used_at_once(cli, serve):
    plain = serve("Hello.", kind="generic", models=[Served("acme/plain")])
    assert cli("-p", "Hello", "--base-url", plain.url).code == 0
    assert "tools" not in plain.requests[0] and "read_file" in plain.sent(0)


def test_stats_count_the_audit_logs_calls(cli):
    rows = [line.split()[:2] for line in cli("-p", "/stats").out.splitlines()]
    assert ["read_file", "4"] in rows and ["edit_file", "1"] in rows


def test_up_brings_back_what_was_typed(folder):
    terminal = Terminal(folder)
    terminal.see("% of ")
    terminal.press(UP * 2)
    terminal.see("/permissions deny read_file(private/**)")
    terminal.child.close(force=True)


@since_0_2
def test_a_chat_with_a_late_group_goes_on_from_the_releases_last_request(cli, server, yard, made):
    server.models[0] = Served("qwen3.5-9b", context=32768)
    server.script(call("use_tool", name="calculate", arguments={"expression": "8*9"}), "It is 72.")
    assert cli("-C", yard, "-c", "-p", "And eight nines?").code == 0
    before, now = made["yard"]["last_request"], server.requests[0]
    count = len(before["messages"])
    assert [(one["role"], one["content"]) for one in now["messages"][:count]] == [
        (one["role"], one["content"]) for one in before["messages"]
    ]
    assert "calculate" not in declared(now) and "72" in server.last_message(1)


@since_0_2
def test_an_earlier_attempt_can_be_brought_back(cli, server, yard):
    assert "2 (kept)" in cli("-C", yard, "-c", "-p", "/attempts").out
    cli("-C", yard, "-c", "-p", "/attempts keep 1", "--yes")
    assert (yard / "boats.py").read_bytes() == b"a = 1\nb = 0\n"
    server.script("Yes.")
    cli("-C", yard, "-c", "-p", "Sure?")
    assert "First." in server.sent() and "Mended." not in server.sent()


@since_0_2
@pytest.mark.posix
def test_a_removed_repository_comes_back(cli, yard, made):
    assert cli("-C", yard, "-c", "-p", "/rewind 1 files", "--yes").code == 0
    contents = {name: data for name, (_, data) in files_in(yard).items()}
    assert contents == {name: data for name, (_, data) in made["yard"]["files_at_first"].items()}
    assert git(yard, "log", "--format=%s") == "Add the boats\n"


@since_0_2
def test_a_model_that_the_release_loaded_is_still_ours_to_unload(home, made):
    claims = Claims(home, ServerAddress.parse(made["yard"]["server"]).canonical)
    assert claims.is_claimed("qwen3.5-9b", 32768) and not claims.is_claimed("qwen3.5-9b", 8192)


@since_0_2
async def test_a_sign_in_is_still_there(chat, home, made):
    sign_in = SignIn("shop", made["sign_in"]["url"], home, chat.session.project)
    assert (await sign_in.auth.get_tokens()).access_token == made["sign_in"]["token"]
