import json
import os
from pathlib import Path

from tests.support.scripted import call

TOKEN = "ghp_" + "a1B2" * 9


def stored_text():
    files = [path for path in Path(os.environ["AGENTCLI_HOME"]).rglob("*") if "snapshots" not in path.parts]
    return "".join(path.read_text() for path in files if path.is_file())


def test_secrets_reach_neither_the_model_nor_what_is_stored(cli, server, folder):
    (folder / "deploy.py").write_text(f'token = "{TOKEN}"\n' + "x = 1\n")
    (folder / ".env").write_text("GREETING=private words\n")
    server.script(
        call("run_command", command="cat deploy.py; seq 9999"), call("grep", pattern="token|private"), "Done."
    )
    cli("-p", "Look at deploy.py and .env")
    assert "[masked:" in server.sent(0)
    assert TOKEN not in server.sent(2) + stored_text() and "private words" not in server.sent(2)


def test_a_command_cannot_write_a_mask_over_the_real_value(cli, server, folder):
    server.script(call("run_command", command="echo 'KEY=[masked:0123abcd]' > keys"), "Done.")
    cli("-p", "Go", "--yes")
    assert "masked secret" in server.last_message() and not (folder / "keys").exists()


def test_every_call_lands_in_the_audit_log_and_in_stats(cli, server):
    server.script(
        call("list_files"), call("run_command", command=f"deploy --token {TOKEN}"), call("nonsense"), "Done."
    )
    cli("-p", "Go")
    logs = (Path(os.environ["AGENTCLI_HOME"]) / "audit").glob("*.jsonl")
    records = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    assert [(record["tool"], record["outcome"]) for record in records] == [
        ("list_files", "ok"),
        ("run_command", "refused"),
        ("nonsense", "error"),
    ]
    assert "not approved" in records[1]["decision"] and TOKEN not in json.dumps(records)
    assert "run_command" in cli("-c", "-p", "/stats").out


def test_edits_and_commands_are_rewound_and_redone_across_runs_and_a_compaction(cli, server, folder):
    (folder / "keep.txt").write_bytes(b"mine\r\n")
    server.script(
        call("write_file", path="new/a.txt", content="a\n" * 400),
        call("run_command", command="rm keep.txt"),
        "Done.",
        "",
    )
    assert cli("-p", "Go", "--yes", "--output", "json").json["files_changed"] == ["new/a.txt", "keep.txt"]
    assert "Compacted" in cli("-c", "-p", "/compact").err
    assert cli("-c", "-p", "/rewind 1").code == 0
    assert [(path.name, path.read_bytes()) for path in folder.iterdir()] == [("keep.txt", b"mine\r\n")]
    assert cli("-c", "-p", "/redo").code == 0
    assert [path.name for path in folder.iterdir()] == ["new"]


def test_with_no_snapshot_yes_does_not_let_a_change_through(cli, server, folder):
    home = Path(os.environ["AGENTCLI_HOME"])
    home.mkdir()
    (home / "snapshots").write_text("a file in the way")
    server.script(
        call("write_file", path="a.txt", content="a"), call("run_command", command="touch b"), "Done."
    )
    assert cli("-p", "Go", "--yes").code == 4 and list(folder.iterdir()) == []


async def test_a_change_accepted_without_a_snapshot_is_named_by_a_later_rewind(chat, server):
    chat.session.config.folders.snapshots.write_text("a file in the way")
    server.script(call("write_file", path="a.txt", content="a"), "Done.")
    await chat.say("Go")
    chat.session.config.folders.snapshots.unlink()
    outcome = await chat.say("/rewind 1")
    assert outcome.exit_code == 1 and "no snapshot could be saved" in f"{outcome.answer}{outcome.error}"


def test_the_line_of_a_failure_does_not_lead_in_to_what_is_not_shown(cli, server, folder):
    (folder / "a.txt").write_text("same\nsame\n")
    server.script(call("edit_file", path="a.txt", old_text="sane", new_text="x"), "Done.", "done")
    shown = cli("-p", "Go", "--yes").err
    assert ":\n" in server.last_message(1) and "edit_file" in shown and ":\n" not in shown
