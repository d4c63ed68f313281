"""Commands and hooks in real PowerShell. It is slow to start, so each test checks several things."""

from dataclasses import replace
from pathlib import Path

import pytest

from agentcli.events import Status
from agentcli.tools.core.run_command import report
from agentcli.workspace.sandbox.sandbox import Sandbox
from agentcli.workspace.shell import Shell
from tests.support.powershell import program
from tests.support.repos import write
from tests.support.scripted import call

pytestmark = pytest.mark.shell


@pytest.fixture
def shell(folder):
    write(folder, {"sub é/listed.txt": "12345"})
    shell = Shell(folder, program())
    yield shell
    shell.close()


async def run(shell, text):
    return await shell.run(text, timeout=100, on_output=lambda text: None)


async def test_an_unknown_program_loses_no_table_and_stops_nothing(shell):
    done = await run(
        shell,
        "Get-ChildItem | Select-Object Name; nosuchprogram; if (-not $?) { 'went on' }\n"
        "Get-Item sub*/* | Select-Object Length; [pscustomobject]@{ a = 'x' * 300; b = '✓' }; Write-Error boom",
    )
    expected = ["sub é", "nosuchprogram", "went on", " 5", f"{'x' * 300} ✓", "boom"]
    places = [done.output.index(piece) for piece in expected]
    assert (places, done.exit_code) == (sorted(places), 1)
    assert "$__" not in done.output and "\x1b" not in done.output


@pytest.mark.parametrize(("ending", "code"), [("exit 3", 3), ("throw 'bad'", 1), ("if (1) { return }", 0)])
async def test_folder_and_variables_persist_however_it_ends(shell, ending, code):
    shell.environment["GONE"] = "1"
    done = await run(shell, f"cd 'sub é'; $env:KEPT = \"a=é`nb\"; $env:GONE = $null; {ending}; 'too far'")
    assert (done.exit_code, shell.folder.name, shell.environment["KEPT"]) == (code, "sub é", "a=é\nb")
    assert shell.exported() == ["KEPT"]  # not the PATH that PowerShell gives itself
    assert "too far" not in done.output


async def test_a_programs_exit_code_is_the_lines(shell):
    assert (await run(shell, "git nosuchcommand; git -C nowhere status && 'no'")).exit_code == 128


@pytest.mark.parametrize(
    ("text", "advice"), [("cat <<EOF\nx\nEOF", "write_file"), ("export A=1; echo on", "$env:NAME")]
)
async def test_bash_is_answered_with_what_to_write(shell, text, advice):
    told = report(text, await run(shell, text), shell).text
    assert advice in told and "$__" not in told


@pytest.mark.parametrize(
    "event", ["[Console]::In.ReadToEnd()", "($input | ConvertFrom-Json).arguments.command"]
)
async def test_the_setting_reaches_the_prompt_and_hooks(chat, server, folder, event):
    hook = f"if ({event} -match 'made') {{ [Console]::Error.Write('not today'); exit 2 }}"
    chat.settings |= {"shell": program(), "yes": True}
    chat.settings["hooks"] = [{"event": "before_tool", "match": "run_command(New-Item*)", "command": hook}]
    server.script(call("run_command", command="ni made"), "So be it.")
    assert (await chat.say("Go")).status is Status.REFUSED
    assert "not today" in server.last_message() and not (folder / "made").exists()
    assert "PowerShell 7" in chat.session.view.opening.facts


async def test_a_cd_in_the_sandbox_persists(chat, server, folder, monkeypatch):
    # PowerShell may be installed under /tmp, which the sandbox replaces.
    survey, installed = Sandbox.survey, Path(program()).parents[1]
    monkeypatch.setattr(Sandbox, "survey", lambda self: replace(survey(self), visible=[installed]))
    write(folder, {"sub/a.txt": ""})
    chat.settings |= {"shell": program(), "mode": "auto"}
    if problem := chat.session.policy.sandbox.problem():
        pytest.skip(problem)
    server.script(call("run_command", command="cd sub; 'x' > made.txt"), "Done.")
    await chat.say("Go")
    assert (folder / "sub/made.txt").read_text() == "x\n", server.last_message()
    assert chat.session.shell.folder == folder / "sub" and not chat.asked


async def test_a_check_that_does_not_parse_is_refused_before_any_work(chat, server):
    chat.settings |= {"shell": program(), "yes": True, "until": "if (1 {"}
    assert "cannot start" in str(await chat.say("Go"))
    assert not server.requests
