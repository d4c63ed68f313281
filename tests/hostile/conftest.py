"""The real program in bad surroundings. Every run ends with the same checks: `Surroundings.check`."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pexpect
import psutil
import pytest

from tests.support import terminal
from tests.support.driving import COMMAND, Ran
from tests.support.programs import missing, need

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*"]
_OWNER = "STARTED_BY_THIS_TEST"
_PYTHONS_WORDS = ("Traceback", "Exception ignored", "A bug in", "Unhandled exception", "[Errno")


class Surroundings:
    def __init__(self, folder):
        self.folder = folder
        self.wrapper = []  # what goes before the program's own command line

    def first(self, script):
        """Run shell words in the process that then becomes agentcli."""
        self.wrapper += ["/bin/sh", "-c", f'{script}\nexec "$@"', "sh"]

    def start(self, *argv, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        words = [*self.wrapper, *COMMAND, *argv]
        return subprocess.Popen(words, cwd=self.folder, start_new_session=True, **pipes | options)

    def end(self, process, encoding="utf-8"):
        out, err = ((data or b"").decode(encoding) for data in process.communicate(timeout=60))
        self.check(out + err)
        return Ran(process.returncode, out, err)

    def run(self, *argv, **options):
        return self.end(self.start(*argv, **options))

    def chat(self, *argv, encoding="utf-8", **options):
        spawn = pexpect.spawn
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(terminal, "COMMAND", [*self.wrapper, *COMMAND])
            patch.setattr(
                pexpect, "spawn", lambda *words, **more: spawn(*words, **more | {"encoding": encoding})
            )
            return terminal.Terminal(self.folder, *argv, **options)

    def leave(self, chat):
        """The exit code, once the terminal is seen to be as a shell needs it."""
        import termios

        chat.until(lambda: not chat.child.isalive())
        modes = termios.tcgetattr(chat.child.child_fd)[3]
        code = chat.exit_code()
        assert modes & termios.ECHO and modes & termios.ICANON
        assert not chat.screen.cursor.hidden
        assert chat.raw.rfind("\x1b[?2004h") <= chat.raw.rfind("\x1b[?2004l")  # bracketed paste
        self.check(chat.raw)
        return code

    def hang_up(self, chat):
        """Close the terminal as a closed window does, and give the exit code."""
        with open(os.devnull) as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), chat.child.child_fd)
        chat.child.wait()
        self.check("")
        return chat.child.exitstatus

    def check(self, said):
        assert not [words for words in _PYTHONS_WORDS if words in said], said
        assert self.commands() == []

    def living(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get(_OWNER) == str(self.folder):
                    found.append(process)
        return found

    def commands(self):
        lines = []
        for process in self.living():
            with suppress(psutil.Error):  # it may have ended since
                lines.append(" ".join(process.cmdline()))
        return lines


class Mounts:
    """A mount namespace of our own, so that no real disk is filled."""

    def __init__(self):
        argv = [need("unshare"), "--map-root-user", "--mount", "sh", "-c", "echo; read _"]
        env = {"PATH": os.environ["PATH"]}
        self.holder = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        if not self.holder.stdout.readline():
            missing("a mount namespace")
        self.entry = [need("nsenter"), f"--target={self.holder.pid}", "-U", "-m", "--preserve-credentials"]

    def inside(self, path):
        """The path by which the test reaches what agentcli sees at `path`."""
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def small_disk(self, path):
        self._mount(path, "-t", "tmpfs", "-o", "size=1m", "tmpfs")
        return self.inside(path)

    def read_only(self, path):
        self._mount(path, "--bind", "-o", "ro", path)

    def fill(self, path):
        filler = self.inside(path) / "filler"
        assert os.statvfs(filler.parent).f_blocks < 1000  # never a real disk
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(2_000_000))
        return filler

    def _mount(self, path, *options):
        path.mkdir(exist_ok=True)
        subprocess.run([*self.entry, "mount", *options, path], check=True)


@pytest.fixture
def here(folder, server, monkeypatch):
    server.models[0].ceiling = 8192  # so that no longer window is offered
    monkeypatch.setenv(_OWNER, str(folder))
    surroundings = Surroundings(folder)
    yield surroundings
    for process in surroundings.living():
        with suppress(psutil.Error):
            process.send_signal(signal.SIGKILL)


@pytest.fixture
def mounts(here):
    made = Mounts()
    here.wrapper += made.entry
    here.first(f"cd '{here.folder}'")
    yield made
    made.holder.communicate()


@pytest.fixture
def home():
    return Path(os.environ["AGENTCLI_HOME"])
