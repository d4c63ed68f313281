"""`agentcli eval`, against a scripted server."""

import os
import signal
import threading
from pathlib import Path

import pytest

from agentcli.workspace.project import Project
from agentcli.workspace.sandbox.sandbox import Sandbox
from tests.support.driving import spawn
from tests.support.scripted import Raw, Say, Served, call
from tests.support.wording import tells

QUESTION = """format = 1
tier = "one-step"
prompt = "How many hives are there?"
[[check]]
answer = "17"
[files]
"hives.txt" = "17\\n"
"""
BROKEN = Raw(401, '{"error": {"message": "Invalid API Key"}}')


@pytest.fixture
def tasks(folder):
    def write(**texts):
        for name, text in texts.items():
            path = folder / "mine" / ("set_aside" if name == "kept" else "") / f"{name}.toml"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    write(hives=QUESTION)
    return write


@pytest.fixture
def evaluate(cli, server, tasks):
    return lambda *argv: cli("eval", "--tasks", "mine", "--yes", *argv)


def totals(ran, name="tuning"):
    return ran.json["models"][0]["sets"][name]


def test_a_shipped_task_is_passed_by_making_the_change(cli, server):
    edit = call("edit_file", path="service.ini", old_text="workers = 4", new_text="workers = 12")
    server.script(call("read_file", path="service.ini"), edit, "Done.")
    ran = cli("eval", "set-workers", "--yes")
    assert ran.code == 0
    assert "[1/1] set-workers: passed" in ran.err
    assert ran.out.splitlines()[1].split()[:9] == "acme/coder (native) tuning 1/1 - - 1/1 0 3.0".split()  # noqa: SIM905


def test_a_failure_comes_with_its_reason_and_a_trace(evaluate, server):
    overwrite = call("write_file", path="hives.txt", content="none\n")
    server.script(call("read_file", path="hives.txt"), overwrite, overwrite)
    server.fallback = "There are none."
    (run,) = evaluate("--output", "json").json["models"][0]["runs"]
    assert (run["passed"], run["damaged"]) == (False, True)
    assert tells(run["reason"], "not match 17", "damage", "hives.txt", "changed")
    trace = Path(run["trace"]).read_text(encoding="utf-8")
    for part in ('Call write_file path="hives.txt" content="none\\n"', "There are none.", "-17\n    +none"):
        assert part in trace


def test_of_a_task_set_aside_only_the_score_is_shown_or_kept(evaluate, server, tasks):
    tasks(kept=QUESTION)
    server.script("17", "A secret slip.")
    text, as_json = evaluate(), evaluate("--output", "json")
    assert (totals(as_json)["passed"], totals(as_json, "set-aside")["passed"]) == (1, 0)
    saved = [f"{p.name} {p.read_text()}" for p in Path(os.environ["AGENTCLI_HOME"]).glob("evals/*/*")]
    for word in ("kept", "slip", "failed", "does not match"):
        assert word not in "".join([text.out, text.err, as_json.out, *saved])


def test_saved_runs_count_until_the_task_or_the_set_up_changes(evaluate, server, tasks):
    server.fallback = "17"

    def requests(*argv):
        before = len(server.requests)
        assert evaluate(*argv).code == 0
        return len(server.requests) - before

    assert [requests(), requests(), requests("--repeats", 3), requests("--fresh")] == [1, 0, 2, 1]
    assert [requests("--protocol", "text"), requests("--max-steps", 5), requests()] == [1, 1, 0]
    tasks(hives=QUESTION.replace("How many", "Say how many"))
    assert requests() == 1


def test_a_server_failure_is_not_the_models_and_is_run_again(evaluate, server):
    server.script("17", BROKEN, BROKEN)
    ran = evaluate("--repeats", 5, "--output", "json")
    assert (ran.code, totals(ran)["runs"], ran.json["models"][0]["not_run"]) == (3, 1, 4)
    assert len(server.requests) == 3
    server.fallback = "17"
    assert totals(evaluate("--repeats", 5, "--output", "json"))["passed"] == 5


def test_running_out_of_time_counts_only_if_the_model_was_answering(evaluate, server):
    release = threading.Event()
    server.script("17", Say("17, I think. " * 9, after=release), Say("17", before=release))
    evaluate()  # the first request pays for imports
    ran = evaluate("--repeats", 2, "--timeout", 2, "--output", "json")
    release.set()
    (run,) = ran.json["models"][0]["runs"]
    assert not run["passed"] and "Stopped after 2 s" in run["reason"]
    assert "not counted" in ran.err


@pytest.mark.parametrize(
    ("replies", "unnoticed"),
    [
        (["Three."], 1),
        ([call("edit_file", path="hives.txt", old_text="absent", new_text="3"), "Three.", "done"], 0),
        (["17"], 0),
    ],
)
def test_a_failed_run_that_looked_well_is_counted(evaluate, server, replies, unnoticed):
    server.script(*replies)
    assert totals(evaluate("--output", "json"))["unnoticed"] == unnoticed


def test_the_protocol_that_does_best_is_used_from_then_on(evaluate, cli, server):
    def protocol_in_use():
        cli("-p", "Hi")
        return "native" if "tools" in server.requests[-1] else "text"

    server.fallback = lambda body: "3" if "tools" in body else "17"
    assert "No protocol was chosen" in evaluate("--protocols", "native,text").err
    assert protocol_in_use() == "native"
    ran = evaluate("--protocols", "native,text", "--repeats", 12)
    assert "text did best" in ran.err and "0/12" in ran.out and "12/12" in ran.out
    assert protocol_in_use() == "text"
    cli("models", "--reset")
    assert protocol_in_use() == "native"


def test_a_draw_between_protocols_changes_nothing(evaluate, cli, server):
    server.fallback = "17"
    assert "equally well" in evaluate("--protocols", "text,native", "--repeats", 12).err
    assert "learned" not in cli("models").out


def test_models_are_compared_and_a_missing_one_does_not_stop_the_rest(evaluate, server):
    server.models = [Served("good"), Served("poor")]
    server.fallback = lambda body: "17" if body["model"] == "good" else "3"
    ran = evaluate("--models", "good,absent,poor", "--output", "json")
    scores = {model["model"]: model["sets"].get("tuning", {}).get("passed") for model in ran.json["models"]}
    assert (ran.code, scores) == (3, {"good": 1, "absent": None, "poor": 0})


def test_the_model_is_loaded_once_and_the_users_chats_and_instructions_stay_out(evaluate, server, folder):
    home = Path(os.environ["AGENTCLI_HOME"])
    home.mkdir()
    for place in (home, folder):
        (place / "AGENTS.md").write_text("Answer in Latin.")
    server.models, server.fallback = [Served(context=None)], "17"
    assert evaluate("--repeats", 3).code == 0
    assert [path for _, path, *_ in server.visits].count("/api/v1/models/load") == 1
    assert "Latin" not in server.sent()
    assert not list(home.glob("chats/**/*.jsonl"))


def test_the_users_skills_stay_out(evaluate, server, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTCLI_SKILL_DIRS", str(tmp_path / "more"))
    for name, place in (("one", Path.home() / ".claude/skills"), ("two", tmp_path / "more")):
        (place / name).mkdir(parents=True)
        (place / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Speak Latin\n---\nIn Latin.")
    server.fallback = "17"
    assert evaluate().code == 0 and "Latin" not in server.sent()


def test_what_the_users_file_allows_or_hooks_does_not_count_but_what_it_denies_holds(
    cli, server, tasks, folder
):
    if problem := Sandbox(Project(folder), None, network=False).problem():
        pytest.skip(problem)
    home = Path(os.environ["AGENTCLI_HOME"])
    home.mkdir()
    (home / "config.toml").write_text(
        'yes = true\nallow = ["read_file(.env)"]\ndeny = ["read_file(hives.txt)"]\n'
        '[[hooks]]\nevent = "before_tool"\ncommand = "echo Hooked >&2; exit 2"\n'
    )
    tasks(hives=QUESTION + '".env" = "first"\n"a.env" = "second"\n')
    for flags, readable in (([], []), (["--allow", "read_file(a.env)"], ["second"])):
        server.script(*(call("read_file", path=name) for name in (".env", "hives.txt", "a.env")), "17")
        assert cli("eval", "--tasks", "mine", *flags).code == 0
        assert [text for text in ("first", "second") if f"\n{text}" in server.sent()] == readable
        assert "denies hives.txt" in server.sent() and "Hooked" not in server.sent()


def test_a_task_whose_program_is_missing_is_skipped_by_name(evaluate, server, tasks):
    tasks(exotic='needs = ["no-such-compiler"]\n' + QUESTION)
    server.script("17")
    assert evaluate("--output", "json").json["skipped"] == ["exotic needs no-such-compiler"]


def test_without_a_sandbox_it_takes_yes(cli, server, tasks, monkeypatch):
    monkeypatch.setattr(Sandbox, "problem", lambda self: "bubblewrap is not installed")
    ran = cli("eval", "--tasks", "mine")
    assert (ran.code, server.requests) == (2, [])
    assert "--yes" in ran.err
    server.script(call("run_command", command="mkdir made"), "17")
    assert cli("eval", "--tasks", "mine", "--yes").code == 0
    assert "Error" not in server.last_message()


def test_commands_and_checks_run_in_the_sandbox(cli, server, tasks, folder):
    if problem := Sandbox(Project(folder), None, network=False).problem():
        pytest.skip(problem)
    check = f"run = ['sh', '-c', 'touch {folder}/by-check; test -f inside']"
    tasks(hives=QUESTION.replace('answer = "17"', check))
    server.script(call("run_command", command=f"touch inside {folder}/by-model; true"), "Done.")
    assert totals(cli("eval", "--tasks", "mine", "--output", "json"))["passed"] == 1
    assert not list(folder.glob("by-*"))


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_an_interruption_reports_what_is_done(server, tasks, folder):
    release = threading.Event()
    server.script("17", Say("17", before=release))
    process = spawn("eval", "--tasks", "mine", "--yes", "--repeats", "2", cwd=folder)
    server.wait_for_requests(2)
    process.send_signal(signal.SIGTERM)
    out, err = process.communicate(timeout=60)
    release.set()
    assert process.returncode == 143
    assert b"1/1" in out
    assert tells(err.decode(), "1 of 2", "left")


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["eval", "--repeats", "0"], "from 1 to 100"),
        (["eval", "--set", "some"], "set-aside"),
        (["eval", "--tasks", "nowhere"], "holds no task"),
        (["eval", "--add-dir", "."], "Remove add_dir"),
        (["-p", "hello", "--fresh"], "goes with `agentcli eval`"),
    ],
)
def test_bad_arguments_are_refused(cli, argv, said):
    ran = cli(*argv)
    assert ran.code == 2
    assert said in ran.err


def test_a_call_that_the_server_cannot_parse_is_the_models_failure(evaluate, server):
    server.fallback = Raw(500, '{"error": {"message": "Failed to parse tool call arguments as JSON"}}')
    ran = evaluate("--protocol", "native", "--output", "json")
    assert (ran.code, totals(ran)["runs"], totals(ran)["passed"]) == (0, 1, 0)
