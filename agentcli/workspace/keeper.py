"""A small process that ends the jobs if agentcli is killed and cannot.

It is told of each job through a pipe, which the system closes however agentcli ends.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from agentcli.workspace import process
from agentcli.workspace.process_tree import Leader, kill_trees

_GRACE = 1


class Keeper:
    def __init__(self) -> None:
        self._child: process.Child | None = None

    def keep(self, leader: Leader) -> None:
        # A job is worth having even without its keeper.
        with suppress(OSError, process.StartError):
            # From our own folder: `-m` would import whatever it found in the project.
            self._child = self._child or process.spawn(
                [sys.executable, "-m", __name__], cwd=Path(__file__).parents[2], stdin=process.PIPE
            )
            assert self._child.stdin
            self._child.stdin.write(f"{leader.pid} {leader.mark}\n".encode())
            self._child.stdin.flush()

    def dismiss(self) -> None:
        """For when the jobs have been ended in good order."""
        if child := self._child:
            self._child = None
            child.kill()
            with suppress(OSError, subprocess.TimeoutExpired):
                child.communicate(timeout=_GRACE)


class _Orphan:
    """A `Leader` that is another process's child."""

    def __init__(self, pid: str, mark: str) -> None:
        import psutil

        self.pid, self.mark = int(pid), mark
        self._process = None
        with suppress(psutil.Error):
            self._process = psutil.Process(self.pid)

    def poll(self) -> int | None:
        return None if self._process and self._process.is_running() else 0

    def wait(self, timeout: float | None = None) -> int:
        return 0


if __name__ == "__main__":
    kill_trees([_Orphan(*line.split()) for line in sys.stdin], _GRACE)
