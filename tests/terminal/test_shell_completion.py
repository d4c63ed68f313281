import os
import shlex
import subprocess

import pexpect
import pytest

from tests.support.driving import spawn
from tests.support.programs import need

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
TYPED = [
    ("doc", "doctor"),
    ("--no-sa", "--no-save"),
    ("--mode au", "auto"),
    ("--think me", "medium"),
    ("-C sr", "src"),
]


@pytest.fixture
def script(cli, folder):
    def save(shell):
        (folder / "src").mkdir()
        (folder / "completion").write_text(cli("completion", shell).out)
        return need(shell)

    return save


@pytest.mark.parametrize(
    ("shell", "options", "start"),
    [("bash", ["--norc"], ""), ("zsh", ["-f"], "autoload -U compinit; compinit -u -D; ")],
)
def test_tab_completes_commands_flags_and_values(script, folder, shell, options, start):
    terminal = pexpect.spawn(script(shell), options, cwd=folder, encoding="utf-8", timeout=60)
    terminal.sendline(start + 'source ./completion; agentcli() { echo "got<$*>"; }')
    for typed, whole in TYPED:
        terminal.sendline(f"agentcli {typed}\t")
        terminal.expect(rf"got<[^$>]*{whole}/?>")
    terminal.close()


def test_fish_completes_them_too(script, folder):
    asked = "; ".join(f"complete -C {shlex.quote(f'agentcli {typed}')}" for typed, _ in TYPED)
    command = [script("fish"), "--no-config", "-c", f"source completion; {asked}"]
    offered = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.splitlines()
    assert [line.split("\t")[0].rstrip("/") for line in offered] == [whole for _, whole in TYPED]


def test_another_shell_is_refused(cli):
    ran = cli("completion", "csh")
    assert ran.code == 2 and "bash|zsh|fish" in ran.err


@pytest.mark.parametrize("argv", [["--help"], ["tools"], ["completion", "bash"], ["config"]])
def test_a_closed_pipe_is_quiet(folder, argv):
    process = spawn(*argv, cwd=folder)
    process.stdout.close()
    assert process.stderr.read() == b"" and process.wait() in (0, 141)


def test_the_help_fits_two_screens(folder):
    lines = (
        spawn("--help", cwd=folder, env=os.environ | {"COLUMNS": "80"}).communicate()[0].decode().splitlines()
    )
    assert len(lines) <= 70 and max(map(len, lines)) <= 80
