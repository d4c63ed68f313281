"""A shell that seems to stay open: each command is a fresh process, given the last one's state."""

import os
from collections.abc import Callable
from pathlib import Path

from agentcli.errors import ToolError
from agentcli.workspace import process
from agentcli.workspace.process import Child, Finished
from agentcli.workspace.process_tree import MARK, kill_trees
from agentcli.workspace.shell_dialects import find_shell, launch

# Nobody is there to answer, so whatever would ask must go on or fail at once.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "SYSTEMD_PAGER", "AWS_PAGER"), "cat"),
    **dict.fromkeys(("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GH_PROMPT_DISABLED": "1",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # or its output would come late, and after its errors
}
_SET_ANEW = ("_", "SHLVL", "PWD", MARK)
_MAX_STATE_BYTES = 4_000_000


class Shell:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root
        self.environment = process.environment(**_UNATTENDED)
        self.program = find_shell()
        self._children: list[Child] = []

    async def run(
        self,
        text: str,
        *,
        timeout: float,
        on_output: Callable[[str], None],
        wrap: Callable[[list[str]], list[str]] | None = None,
    ) -> Finished:
        """Run a command line. `wrap` may put a sandbox before the shell's own arguments."""
        if self._leave_vanished_folder():
            # It was written for that folder: `rm -r *` must not fall on the project instead.
            raise ToolError(
                "the working folder is gone, so nothing ran. "
                "Commands now run in the project folder: send it again if it belongs there."
            )
        with launch(self.program, text) as start:
            try:
                finished = await process.run(
                    wrap(start.argv) if wrap else start.argv,
                    cwd=self.folder,
                    env=self.environment | start.variables,
                    stdin=start.stdin,
                    timeout=timeout,
                    on_output=on_output,
                    on_start=self._children.append,
                )
            except process.StartError as error:
                raise ToolError(str(error)) from None
            if not finished.timed_out:
                start.state.seek(0)
                self._adopt(os.fsdecode(start.state.read(_MAX_STATE_BYTES)))
        self._leave_vanished_folder()
        return finished

    def close(self) -> None:
        """End whatever commands left running."""
        if self._children:
            kill_trees(self._children)
            self._children.clear()

    def _adopt(self, state: str) -> None:
        """There is no state after `exec` or a kill, and then all stays as it was."""
        folder, written, variables = state.partition("\0")
        if written:
            self.folder = self.root / folder.removesuffix("\n")
        if variables.endswith("\0\0"):
            pairs = (variable.partition("=") for variable in variables.split("\0"))
            self.environment = {name: value for name, _, value in pairs if name and name not in _SET_ANEW}

    def _leave_vanished_folder(self) -> bool:
        if self.folder == self.root or (os.access(self.folder, os.X_OK) and self.folder.is_dir()):
            return False
        self.folder = self.root
        return True
