"""One chat in one project, with the parts that work on it."""

import asyncio
from dataclasses import replace

from agentcli.agent import instructions, opening
from agentcli.agent.budget import Budget
from agentcli.agent.view import View
from agentcli.connect.link import Link
from agentcli.events import Channel
from agentcli.messages import GroupLoaded, Note, Opening
from agentcli.model.client import Model
from agentcli.model.prompt import Prompt
from agentcli.policy.policy import Policy
from agentcli.settings.layers import Config
from agentcli.store.chat import Chat
from agentcli.tools.dispatcher import Dispatcher
from agentcli.tools.toolbox import CORE, Toolbox
from agentcli.tools.workbench import Workbench
from agentcli.workspace.project import Project


class Session:
    def __init__(
        self,
        config: Config,
        project: Project,
        chat: Chat,
        link: Link,
        toolbox: Toolbox,
        policy: Policy,
        dispatcher: Dispatcher,
    ) -> None:
        self.config = config
        self.project = project
        self.chat = chat
        self.link = link
        self.toolbox = toolbox
        self.policy = policy
        self.dispatcher = dispatcher
        self._view = View()

    @property
    def view(self) -> View:
        self._view = self._view.of(self.chat.branch)
        return self._view

    def prompt(self) -> Prompt:
        """The chat as it would be sent now."""
        view = self.view
        start = view.opening or Opening(opening.SYSTEM, "")
        facts = [Note(start.facts)] if start.facts else []
        return Prompt(start.system, [*facts, *view.messages], self.toolbox.declared(view.groups))

    def budget(self, model: Model) -> Budget:
        return Budget(model.window, model.measure(replace(self.prompt(), messages=[])))

    def workbench(self, model: Model) -> Workbench:
        timeout = self.config.settings.command_timeout
        share = self.budget(model).result
        return Workbench(self.project, share, timeout, self.chat.results, self.view.seen, chat=self)

    def load_group(self, group: str) -> list[str]:
        tools = self.toolbox.group(group).tools
        if group != CORE and group not in self.view.groups:
            self.chat.append(GroupLoaded(group))
        return [tool.name for tool in tools]

    async def open(self, model: Model, channel: Channel) -> None:
        """Give a new chat its opening. An old one keeps its own, so that the server's cache still holds."""
        settings, old = self.config.settings, self.view.opening
        files = instructions.standing(self.project, self.config.folders.config)
        room = Budget(model.window).instructions
        if old is None or self.config.pinned & {"system", "append_system"}:
            given = instructions.gather(files, self.project, {}, room, channel.emit)
            facts = old.facts if old else await asyncio.to_thread(opening.facts, self.project)
            new = Opening(opening.system_prompt(settings, given.text), facts, given.files)
            if new != old:
                self.chat.append(new)
        else:
            self._instruct(
                instructions.gather(files, self.project, self.view.instructions, room, channel.emit)
            )
        for group in self.toolbox.groups if "all" in settings.tools else settings.tools:
            self.load_group(group)

    def instruct_for(self, shown_paths: list[str], model: Model, channel: Channel) -> None:
        """Pass on a subfolder's instructions when the model first meets a file there."""
        files, room = instructions.above(self.project, shown_paths), Budget(model.window).instructions
        self._instruct(instructions.gather(files, self.project, self.view.instructions, room, channel.emit))

    def _instruct(self, given: instructions.Instructions) -> None:
        if given.text:
            self.chat.append(Note(given.text, given.files))
