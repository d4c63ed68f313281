"""Builds the parts from the settings. The only file that knows them all."""

import asyncio
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from agentcli.agent.session import Session
from agentcli.agent.turn import Turn, Work
from agentcli.connect.link import Link
from agentcli.errors import UsageError
from agentcli.events import Person
from agentcli.policy.policy import Policy
from agentcli.settings import layers
from agentcli.settings.layers import Config
from agentcli.store import trust
from agentcli.store.audit import Audit
from agentcli.store.chat import Chat
from agentcli.store.chats import Origin, Shelf
from agentcli.tools.dispatcher import Dispatcher
from agentcli.tools.runner import Runner
from agentcli.tools.toolbox import Toolbox
from agentcli.workspace import process
from agentcli.workspace.project import Project
from agentcli.workspace.shell import Shell
from agentcli.workspace.snapshots.recorder import Recorder


class App:
    """One run of the program: a link to a model, and the chat that is open."""

    session: Session
    shelf: Shelf
    _link: Link
    _shell: Shell

    def __init__(self, root: Path, flags: Mapping[str, Any], origin: Origin) -> None:
        self._flags = flags
        self._origin = origin
        self._closing: list[asyncio.Future[None]] = []  # of what earlier chats kept
        self._enter(root)

    def start(self, work: Work, person: Person) -> Turn:
        return Turn(work, person, self._saved_chat)

    def new_chat(self) -> None:
        self._open(self.shelf.start(self._project.root, self._origin))

    def resume(self, chat_id: str) -> None:
        self._open(self.shelf.open(chat_id, self._project.root))

    async def change_folder(self, root: Path) -> None:
        shell, shelf, link = self._shell, self.shelf, self._link
        mode, set_by_hand = self._policy.mode, self._policy.mode != self._config.settings.mode
        self._enter(root)
        if set_by_hand:
            self.session.set_mode(mode)
        shell.close()
        shelf.close()
        if link.adopt(self._config):
            self._link = self.session.link = link
        else:
            await link.close()

    async def close(self) -> None:
        await asyncio.gather(*self._closing, self.session.kept.close())
        self._shell.close()
        self.shelf.close()
        await self._link.close()

    def _enter(self, root: Path) -> None:
        config = layers.load(root, os.environ, self._flags, trust.accepted)
        project = _project(root, config)
        policy = Policy(project, config.settings, config.folders)
        toolbox = _toolbox(config, policy)
        # Whatever can refuse the settings has done so by here, so a failed /cd changes nothing.
        self._config, self._project, self._policy, self._toolbox = config, project, policy, toolbox
        self.shelf = Shelf(config.folders.chats, keep=not config.settings.no_save)
        self._link = Link(config)
        process.withhold(config.settings.api_key)
        self._shell = Shell(root)
        self.new_chat()

    def _open(self, chat: Chat) -> None:
        config, project = self._config, self._project
        recorder = Recorder(project, config.folders.snapshots, chat)
        audit = Audit(config.folders.data, keep_values=not config.settings.no_save)
        runner = Runner(self._policy, self._shell, recorder)
        dispatcher = Dispatcher(
            self._toolbox, self._policy, runner, partial(audit.record, project=project.root, chat=chat.id)
        )
        parts = (self._link, self._toolbox, self._policy, dispatcher, recorder)
        if hasattr(self, "session"):
            self._closing.append(asyncio.ensure_future(self.session.kept.close()))
        self.session = Session(config, project, chat, *parts, interactive=self._origin == "repl")

    def _saved_chat(self) -> str | None:
        chat = self.session.chat
        return chat.id if self.shelf.keep and chat.branch else None


def _project(root: Path, config: Config) -> Project:
    added = tuple(Path(folder) for folder in config.settings.add_dir)
    if missing := [folder for folder in added if not folder.is_dir()]:
        raise UsageError(f"{missing[0]} is not a folder. Check --add-dir.")
    return Project(root, added)


def _toolbox(config: Config, policy: Policy) -> Toolbox:
    toolbox = Toolbox(off=policy.rules.off)
    for name in config.settings.disable:
        toolbox.check_switch(name)
    if unknown := set(config.settings.tools) - {"all", *toolbox.groups}:
        raise UsageError(
            f"There is no tool group named {min(unknown)}. --tools takes: {', '.join(toolbox.groups)}, all."
        )
    return toolbox
