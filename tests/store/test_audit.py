import os
from concurrent.futures import ThreadPoolExecutor

from agentcli.messages import Call
from agentcli.policy.secrets import mask
from agentcli.store import audit
from agentcli.store.audit import Audit


def record(log, project, **arguments):
    facts = {"chat": "c1", "decision": "allowed", "seconds": 0.25, "outcome": "ok"}
    log.record(Call("run_command", arguments), project=project, mask=mask, **facts)


def test_a_call_is_logged_privately_with_secrets_masked_before_the_cut(tmp_path, folder):
    log, token = Audit(tmp_path), "ghp" + "_" + "a1B2" * 10
    record(log, folder, command=f"{'x' * 480} {token} {'y' * 5000}", timeout=5, more=[token])
    record(log, tmp_path / "other")
    [line] = log.records(folder)
    assert (line["tool"], line["decision"], line["arguments"]["timeout"]) == ("run_command", "allowed", 5)
    assert "a1B2" not in str(line)
    assert len(line["arguments"]["command"]) < 550
    assert os.name == "nt" or [path.stat().st_mode & 0o777 for path in log.folder.iterdir()] == [0o600]


def test_values_can_be_kept_out(tmp_path, folder):
    record(Audit(tmp_path, keep_values=False), folder, command="echo private")
    assert [line["arguments"] for line in Audit(tmp_path).records(folder)] == [{"command": None}]


def test_the_oldest_part_goes_when_the_log_is_full(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(audit, "PART_BYTES", 1)
    for number in range(12):
        record(Audit(tmp_path), folder, number=number)
    assert [line["arguments"]["number"] for line in Audit(tmp_path).records(folder)] == [7, 8, 9, 10, 11]


def test_writers_that_rotate_at_once_lose_nothing(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(audit, "PART_BYTES", 20_000)
    with ThreadPoolExecutor(1 if os.name == "nt" else 4) as pool:
        list(pool.map(lambda number: record(Audit(tmp_path), folder, number=number), range(200)))
    assert sorted(line["arguments"]["number"] for line in Audit(tmp_path).records(folder)) == list(range(200))
    assert len(list(Audit(tmp_path).folder.iterdir())) > 1


def test_a_log_that_cannot_be_written_fails_nothing(tmp_path, folder):
    (tmp_path / "audit").write_text("in the way")
    record(Audit(tmp_path), folder)
    assert list(Audit(tmp_path).records(folder)) == []
