"""Builds the parts from the settings. The only file that knows them all."""

from pathlib import Path

from agentcli.agent.session import Session
from agentcli.agent.turn import Turn, Work
from agentcli.connect.link import Link
from agentcli.errors import UsageError
from agentcli.events import Person
from agentcli.policy.policy import Policy
from agentcli.settings.layers import Config
from agentcli.store.chat import Chat
from agentcli.store.chats import Origin, Shelf
from agentcli.tools.dispatcher import Dispatcher
from agentcli.tools.toolbox import Toolbox
from agentcli.workspace.project import Project
from agentcli.workspace.shell import Shell


class App:
    """One run of the program: a link to a model, and the chat that is open."""

    def __init__(self, root: Path, config: Config, origin: Origin) -> None:
        self.shelf = Shelf(config.folders.chats, keep=not config.settings.no_save)
        self._config = config
        self._origin = origin
        self._project = _project(root, config)
        self._toolbox = _toolbox(config)
        self._link = Link(config)
        self._shell = Shell(root)
        self.session = self._session(self.shelf.start(root, origin))

    def start(self, work: Work, person: Person) -> Turn:
        return Turn(work, person, self._saved_chat)

    def resume(self, chat_id: str) -> None:
        self.session = self._session(self.shelf.open(chat_id, self._project.root))

    async def close(self) -> None:
        self._shell.close()
        self.shelf.close()
        await self._link.close()

    def _saved_chat(self) -> str | None:
        chat = self.session.chat
        return chat.id if self.shelf.keep and chat.branch else None

    def _session(self, chat: Chat) -> Session:
        policy = Policy(self._project, self._config.settings, self._config.folders)
        dispatcher = Dispatcher(self._toolbox, policy, self._shell)
        return Session(self._config, self._project, chat, self._link, self._toolbox, policy, dispatcher)


def _project(root: Path, config: Config) -> Project:
    added = tuple(Path(folder) for folder in config.settings.add_dir)
    if missing := [folder for folder in added if not folder.is_dir()]:
        raise UsageError(f"{missing[0]} is not a folder. Check --add-dir.")
    return Project(root, added)


def _toolbox(config: Config) -> Toolbox:
    toolbox = Toolbox()
    if unknown := set(config.settings.tools) - {"all", *toolbox.groups}:
        raise UsageError(
            f"There is no tool group named {min(unknown)}. --tools takes: {', '.join(toolbox.groups)}, all."
        )
    return toolbox
